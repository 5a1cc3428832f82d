package effects

import (
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// Anything that might take a lock counts as taking one, and only the methods of
// package sync count as giving one back. Both err towards silence.
var (
	lockName   = regexp.MustCompile(`^(?i:(try)?(r?lock|acquire))|Lock$`)
	unlockName = regexp.MustCompile(`(?i)unlock|^release`)
)

// maxHeld ends the count in a loop that locks.
const maxHeld = 8

// unguarded returns the instructions of fn that can have an effect, and that no
// path reaches with a lock held.
func (a *Analysis) unguarded(fn *ssa.Function) []ssa.Instruction {
	held := map[ssa.Instruction]int{}                 // the most locks on any path to it
	entry := slices.Repeat([]int{-1}, len(fn.Blocks)) // the same for each block
	var walk func(b *ssa.BasicBlock, n int)
	walk = func(b *ssa.BasicBlock, n int) {
		if n <= entry[b.Index] {
			return
		}
		entry[b.Index] = n
		for _, instr := range b.Instrs {
			if n > 0 {
				held[instr] = n
			}
			n = min(max(n+a.lockChange(instr), 0), maxHeld)
		}
		for _, next := range flow.Successors(b) {
			walk(next, n)
		}
	}
	walk(fn.Blocks[0], 0)

	// A deferred call runs before an unlock that was deferred earlier, and may run
	// under a lock that was taken later.
	lockedAtExit := false
	var found []ssa.Instruction
	for instr := range flow.Instructions(fn) {
		switch instr.(type) {
		case *ssa.RunDefers:
			lockedAtExit = lockedAtExit || held[instr] > 0
		case *ssa.Store, *ssa.MapUpdate, *ssa.MakeInterface, ssa.CallInstruction:
			if held[instr] == 0 {
				found = append(found, instr)
			}
		}
	}
	return slices.DeleteFunc(found, func(instr ssa.Instruction) bool {
		_, deferred := instr.(*ssa.Defer)
		return deferred && lockedAtExit
	})
}

// lockChange returns 1 if instr may take a lock, and -1 if it gives one back.
func (a *Analysis) lockChange(instr ssa.Instruction) int {
	takes := false
	switch instr := instr.(type) {
	case *ssa.Call:
		callee := flow.Callee(instr.Common())
		if name := flow.Name(callee); strings.HasPrefix(name, "sync.") && strings.HasSuffix(name, "Unlock") {
			return -1
		}
		fn := a.pkg.Function(instr.Call.Value)
		takes = isNamed(callee, lockName) || isAtomic(callee) && strings.Contains(callee.Name(), "Swap") ||
			fn != nil && a.function(fn).Locks
	case *ssa.Send:
		takes = a.isSemaphore(instr.Chan)
	case *ssa.UnOp:
		takes = instr.Op == token.ARROW && a.isSemaphore(instr.X)
	case *ssa.Select:
		takes = slices.ContainsFunc(instr.States, func(s *ssa.SelectState) bool { return a.isSemaphore(s.Chan) })
	}
	if takes {
		return 1
	}
	return 0
}

// isSemaphore reports whether other threads may have the channel too.
func (a *Analysis) isSemaphore(channel ssa.Value) bool { return a.root(channel) != nil }

// keepsLock reports whether fn takes a lock and leaves the unlocking to its caller.
func keepsLock(fn *ssa.Function) bool { return calls(fn, lockName) && !calls(fn, unlockName) }

// calls reports whether fn, or a literal that it runs, calls a function with such a name.
func calls(fn *ssa.Function, name *regexp.Regexp) bool {
	for instr := range flow.Instructions(fn) {
		call, ok := instr.(ssa.CallInstruction)
		if !ok {
			continue
		}
		literal := call.Common().StaticCallee()
		if isNamed(flow.Callee(call.Common()), name) || literal != nil && literal.Parent() == fn && calls(literal, name) {
			return true
		}
	}
	return false
}

func isNamed(fn *types.Func, name *regexp.Regexp) bool {
	return fn != nil && name.MatchString(fn.Name())
}

func isAtomic(fn *types.Func) bool {
	return fn != nil && fn.Pkg() != nil && fn.Pkg().Name() == "atomic"
}
