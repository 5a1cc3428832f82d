package vet

import (
	"go/types"
	"iter"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// checkResult checks what a task, or the actor that a constructor makes, sends back.
func (c *checker) checkResult(h handoff) {
	signature, ok := h.value.Type().Underlying().(*types.Signature)
	if !ok {
		return
	}
	result, fn := signature.Results().At(0).Type(), c.pkg.Function(h.value)
	switch h.role {
	case task, registered:
		c.checkReturns(h, "result", result, fn)
	case constructor:
		reply := types.Unalias(result).(*types.Named).TypeArgs().At(1)
		var receivers []*ssa.Function
		for success := range successes(fn) {
			receivers = append(receivers, c.receiver(success.Results[0]))
		}
		c.checkReturns(h, "reply", reply, receivers...)
	}
}

// checkReturns checks the type t, and the values of it that fns return.
func (c *checker) checkReturns(h handoff, subject string, t types.Type, fns ...*ssa.Function) {
	refusals := c.judge.Type(t)
	for _, fn := range fns {
		for success := range successes(fn) {
			if refusals == nil {
				if refusals = c.judge.Value(success.Results[0], success); refusals != nil && types.IsInterface(t) {
					t = c.pkg.Unboxed(success.Results[0]).Type()
				}
			}
		}
	}
	c.reportRefusal(h, subject, t, refusals)
}

// receiver returns the code that handles the messages of the actor v, or nil.
func (c *checker) receiver(v ssa.Value) *ssa.Function {
	boxed, ok := c.pkg.Resolve(v).(*ssa.MakeInterface)
	switch {
	case !ok:
		return nil
	case flow.TypeName(boxed.X.Type()) == actorFuncType:
		return c.pkg.Function(boxed.X)
	}
	return flow.Method(c.pkg.Prog, boxed.X.Type(), "Receive")
}

// successes yields the returns of fn, which may be nil, that give a value with a
// nil error or pass on both results of a call. The value beside an error is never sent.
func successes(fn *ssa.Function) iter.Seq[*ssa.Return] {
	return func(yield func(*ssa.Return) bool) {
		if fn == nil {
			return
		}
		for instr := range flow.Instructions(flow.Generic(fn)) {
			if ret, ok := instr.(*ssa.Return); ok && len(ret.Results) == 2 && succeeds(ret) && !yield(ret) {
				return
			}
		}
	}
}

func succeeds(ret *ssa.Return) bool {
	switch err := ret.Results[1].(type) {
	case *ssa.Const:
		return true
	case *ssa.Extract:
		first, ok := ret.Results[0].(*ssa.Extract)
		return ok && first.Tuple == err.Tuple && first.Block() == ret.Block()
	}
	return false
}
