// Package flow answers the questions about SSA values that the checks have in
// common. Where the code leaves an answer open, it gives none.
package flow

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// Callee returns the declared function or method that call names, without type
// arguments, or nil. For a call through an interface it is the abstract method.
func Callee(call *ssa.CallCommon) *types.Func {
	if call.IsInvoke() {
		return call.Method
	}
	if fn := call.StaticCallee(); fn != nil {
		if object, ok := fn.Object().(*types.Func); ok {
			return object.Origin()
		}
	}
	return nil
}

// Name returns "path.Func" or "path.Type.Method", or "" for nil.
func Name(fn *types.Func) string {
	if fn == nil || fn.Pkg() == nil {
		return ""
	}
	if recv := fn.Signature().Recv(); recv != nil {
		return TypeName(Deref(recv.Type())) + "." + fn.Name()
	}
	return fn.Pkg().Path() + "." + fn.Name()
}

// TypeName returns "path.Type", without type arguments, or "" if t has no such name.
func TypeName(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

// TypeString returns t as it is written in another package.
func TypeString(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// ErrorType is the predeclared type error.
var ErrorType = types.Universe.Lookup("error").Type()

// IsContext reports whether t is context.Context.
func IsContext(t types.Type) bool { return TypeName(t) == "context.Context" }

// Within reports whether path, made of selectors such as .Lines[3], is outer or a part of it.
func Within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Deref returns what t points to, or t if it is not a pointer.
func Deref(t types.Type) types.Type {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// Builtin returns the name of the built-in function that call names, or "".
func Builtin(call *ssa.CallCommon) string {
	if builtin, ok := call.Value.(*ssa.Builtin); ok {
		return builtin.Name()
	}
	return ""
}

// Loaded returns the address that v is loaded from, or nil.
func Loaded(v ssa.Value) ssa.Value {
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		return load.X
	}
	return nil
}

// Generic returns the function that fn is an instance of, or else fn.
func Generic(fn *ssa.Function) *ssa.Function {
	if origin := fn.Origin(); origin != nil {
		return origin
	}
	return fn
}

// Method returns the method of the concrete type t with the given [types.Id], or nil.
func Method(prog *ssa.Program, t types.Type, id string) *ssa.Function {
	for selection := range prog.MethodSets.MethodSet(t).Methods() {
		if selection.Obj().Id() != id {
			continue
		}
		if fn := prog.MethodValue(selection); fn != nil || len(selection.Index()) > 1 {
			return fn
		}
		return prog.FuncValue(selection.Obj().(*types.Func).Origin()) // t mentions type parameters
	}
	return nil
}

// Precedes reports whether a has always run by the time b first does.
func Precedes(a, b ssa.Instruction) bool {
	if a.Block() != b.Block() {
		return a.Parent() == b.Parent() && a.Block().Dominates(b.Block())
	}
	return slices.Index(a.Block().Instrs, a) < slices.Index(a.Block().Instrs, b)
}

// Reaches reports whether to can run after from, with no barrier between them.
func Reaches(from, to ssa.Instruction, isBarrier func(ssa.Instruction) bool) bool {
	seen := map[*ssa.BasicBlock]bool{}
	var search func(b *ssa.BasicBlock, start int) bool
	search = func(b *ssa.BasicBlock, start int) bool {
		for _, instr := range b.Instrs[start:] {
			if instr == to || isBarrier(instr) {
				return instr == to
			}
		}
		return slices.ContainsFunc(Successors(b), func(next *ssa.BasicBlock) bool {
			visited := seen[next]
			seen[next] = true
			return !visited && search(next, 0)
		})
	}
	return search(from.Block(), slices.Index(from.Block().Instrs, from)+1)
}

// Pos returns the place of instr in the source. One that is implicit there gets the
// place of the next in its block that is not, or else of its function.
func Pos(instr ssa.Instruction) token.Pos {
	instrs := instr.Block().Instrs
	for _, next := range instrs[slices.Index(instrs, instr):] {
		if next.Pos().IsValid() {
			return next.Pos()
		}
	}
	return instr.Parent().Pos()
}

// Where returns the file name and line of pos.
func Where(fset *token.FileSet, pos token.Pos) string {
	at := fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(at.Filename), at.Line)
}

// Successors returns the blocks that can follow b, given constant conditions.
func Successors(b *ssa.BasicBlock) []*ssa.BasicBlock {
	if branch, ok := b.Instrs[len(b.Instrs)-1].(*ssa.If); ok {
		if c, ok := branch.Cond.(*ssa.Const); ok && c.Value != nil {
			if constant.BoolVal(c.Value) {
				return b.Succs[:1]
			}
			return b.Succs[1:]
		}
	}
	return b.Succs
}

// Instructions yields those of fn that no constant condition rules out.
func Instructions(fn *ssa.Function) iter.Seq[ssa.Instruction] {
	return func(yield func(ssa.Instruction) bool) {
		live := make([]bool, len(fn.Blocks))
		var mark func(*ssa.BasicBlock)
		mark = func(b *ssa.BasicBlock) {
			if !live[b.Index] {
				live[b.Index] = true
				for _, next := range Successors(b) {
					mark(next)
				}
			}
		}
		for _, b := range fn.Blocks {
			if b.Index == 0 {
				mark(b)
			}
			for _, instr := range b.Instrs {
				if live[b.Index] && !yield(instr) {
					return
				}
			}
		}
	}
}
