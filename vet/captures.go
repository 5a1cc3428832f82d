package vet

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/access"
	"github.com/cloister-go/cloister/vet/internal/crossing"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// checkCapture reports code that will be refused for what it captures.
func (c *checker) checkCapture(h handoff) {
	if h.role == registered {
		c.checkRegistered(h)
		return
	}
	for _, refusal := range c.judge.Value(h.value, h.instr) {
		switch text, onlyReads := c.describeCapture(refusal); {
		case c.mayBeShared(refusal):
		case onlyReads:
			c.report(h, "capture", fmt.Sprint(h.role, " ", text), c.fixWithUse(h)...)
		default:
			c.report(h, "capture", fmt.Sprint(h.role, " ", text))
		}
	}
}

// checkRegistered reports a task for nodes that captures what can change.
// Each process keeps the function that it registered, so transfer.Use does not apply.
func (c *checker) checkRegistered(h handoff) {
	v, _ := c.pkg.FuncValue(h.value)
	if closure, ok := v.(*ssa.MakeClosure); ok && !c.trusted[closure] {
		if names := c.mutableCaptures(closure); names != "" {
			c.report(h, "capture", "task captures "+names+", which cannot follow it to another process; pass the data as the argument")
		}
	}
}

// mutableCaptures lists the captures that keep closure from crossing by itself.
func (c *checker) mutableCaptures(closure *ssa.MakeClosure) string {
	var names []string
	for _, capture := range c.judge.Captures(closure) {
		if capture.Mutable != "" {
			names = append(names, capture.Name+" ("+capture.Mutable+")")
		}
	}
	return strings.Join(names, ", ")
}

// describeCapture explains the refusal of a closure. The advice depends on what
// the closure does, since transfer.Use would lose its writes without a word.
func (c *checker) describeCapture(refusal crossing.Refusal) (text string, onlyReads bool) {
	if refusal.Closure == nil {
		return fmt.Sprintf("captures %s, which cannot be copied %s", refusal.Captured, refusal.Explain()), false
	}
	write := ""
	onlyReads = true
	for _, capture := range c.judge.Captures(refusal.Closure) {
		for _, a := range c.accesses(capture) {
			onlyReads = onlyReads && a.Kind == access.Read
			if a.Kind == access.Write && write == "" {
				write = capture.Name + " (" + flow.Where(c.pass.Fset, a.Pos) + ")"
			}
		}
	}
	advice := "send a copy with transfer.Use, or share what is safe for concurrent use with transfer.Trust"
	switch {
	case onlyReads:
		advice = "it only reads, so send a copy with transfer.Use"
	case write != "":
		advice = "it writes " + write + ", which transfer.Use would do to a copy; " + keepTheWrite
	}
	return "captures " + c.mutableCaptures(refusal.Closure) + ", which both threads would share; " + advice, onlyReads
}

const keepTheWrite = "return the new value instead, or synchronise it and share it with transfer.Trust"

// accesses returns what a closure does with its copy of a capture.
func (c *checker) accesses(capture crossing.Capture) []access.Access {
	if !capture.Copied {
		return nil
	}
	return c.finder.Inside(capture.Inner)
}

// checkLostWrites reports each capture that a closure changes in its own copy, if
// the sender goes on to read that part of the original.
func (c *checker) checkLostWrites(h handoff) {
	v, used := c.pkg.FuncValue(h.value)
	closure, ok := v.(*ssa.MakeClosure)
	if !ok || !used && !c.used[closure] {
		return
	}
	subject := h.role.String()
	if !isCode(h.value.Type()) {
		subject = "function"
	}
	for _, capture := range c.judge.Captures(closure) {
		reads := slices.DeleteFunc(c.finder.After(capture.Outer, closure, h.instr), func(a access.Access) bool { return a.Kind == access.Write })
		for _, write := range c.accesses(capture) {
			if i := slices.IndexFunc(reads, write.Overlaps); write.Kind == access.Write && i >= 0 {
				c.report(h, "lostwrite", fmt.Sprintf("%s writes its own copy of %s (%s), so the read at %s will not see the change; %s",
					subject, capture.Name, flow.Where(c.pass.Fset, write.Pos), flow.Where(c.pass.Fset, reads[i].Pos), keepTheWrite))
				break
			}
		}
	}
}
