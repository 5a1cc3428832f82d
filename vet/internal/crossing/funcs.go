package crossing

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A Capture is a variable that a closure holds, or the receiver of a method value.
type Capture struct {
	Name string
	Type types.Type
	// Inner and Outer stand for it in the closure and in the function that makes
	// that. They are addresses, except for a receiver.
	Inner *ssa.FreeVar
	Outer ssa.Value
	// Mutable says why the closure cannot cross without transfer.Use, and is empty
	// if nothing evident stands in the way.
	Mutable string
	// Copied says that transfer.Use may give the closure a copy that it can change.
	Copied bool
}

// Captures returns what closure holds.
func (j *Judge) Captures(closure *ssa.MakeClosure) []Capture {
	return j.captures(closure, map[ssa.Value]bool{})
}

func (j *Judge) captures(closure *ssa.MakeClosure, seen map[ssa.Value]bool) (captures []Capture) {
	fn := closure.Fn.(*ssa.Function)
	for i, inner := range fn.FreeVars {
		c := Capture{Name: inner.Name(), Type: flow.Deref(inner.Type()), Inner: inner, Outer: closure.Bindings[i]}
		var reference string
		var mutable bool
		switch {
		case fn.Parent() == nil:
			c.Name, c.Type = j.receiverName(closure), inner.Type()
			mutable = j.isMutable(c.Outer, seen)
		case !isLive(inner) || !j.Copied(inner.Type()):
			continue
		default:
			reference, mutable = j.byReference(inner.Pos()), j.holdsMutable(c.Outer, seen)
		}
		_, static := j.content(c).(*ssa.Function)
		c.Copied = reference != "" || j.Copied(c.Type) && !static
		if mutable {
			c.Mutable = "type " + flow.TypeString(c.Type)
		} else if reference != "" {
			c.Mutable = "it " + reference
		}
		captures = append(captures, c)
	}
	return captures
}

// content returns the only value that c ever has, or nil.
func (j *Judge) content(c Capture) ssa.Value {
	if c.Inner.Parent().Parent() == nil {
		return c.Outer
	}
	return j.Package.Content(c.Outer)
}

// receiverName returns the source of the operand of a method value.
func (j *Judge) receiverName(closure *ssa.MakeClosure) string {
	if name, ok := j.Syntax.FindByPos(closure.Pos(), closure.Pos()+1); ok {
		if selector, ok := name.Parent().Node().(*ast.SelectorExpr); ok {
			return types.ExprString(selector.X)
		}
	}
	return "its receiver"
}

// isLive reports whether the compiler captures v. It leaves out a variable that is
// never read or is used only in dead code.
func isLive(v *ssa.FreeVar) bool {
	live := slices.Collect(flow.Instructions(v.Parent()))
	return slices.ContainsFunc(*v.Referrers(), func(use ssa.Instruction) bool {
		load, isLoad := use.(*ssa.UnOp)
		return slices.Contains(live, use) && (!isLoad || len(*load.Referrers()) > 0)
	})
}

// isMutable reports whether v evidently refers to memory that can change. As at run
// time, that depends on the value: a nil slice does not.
func (j *Judge) isMutable(v ssa.Value, seen map[ssa.Value]bool) bool {
	v, used := j.Package.FuncValue(v)
	if used || seen[v] || !j.Copied(v.Type()) {
		return false
	}
	seen[v] = true
	defer delete(seen, v)
	switch v := v.(type) {
	case *ssa.Const:
		return false
	case *ssa.MakeInterface:
		return !isError(v.X.Type()) && j.isMutable(v.X, seen)
	case *ssa.MakeClosure:
		return !j.Trusted(v) && !j.Used(v) && slices.ContainsFunc(j.captures(v, seen), func(c Capture) bool { return c.Mutable != "" })
	}
	switch t := v.Type().Underlying().(type) {
	case *types.Pointer:
		target, named := types.Unalias(t.Elem()).(*types.Named)
		return !named || target.Obj().Pkg() == nil || !rules.Unchanging(target.Obj().Pkg().Path(), target.Obj().Name())
	case *types.Slice, *types.Map:
		return true
	}
	variable, ok := flow.Loaded(v).(*ssa.Alloc)
	return ok && j.holdsMutable(variable, seen)
}

// holdsMutable reports whether the variable at addr, or a part of it, is given a mutable value.
func (j *Judge) holdsMutable(addr ssa.Value, seen map[ssa.Value]bool) bool {
	if inner, ok := addr.(*ssa.FreeVar); ok {
		outer := flow.Binding(inner)
		return outer != nil && j.holdsMutable(outer, seen)
	}
	return j.Copied(flow.Deref(addr.Type())) && slices.ContainsFunc(*addr.Referrers(), func(use ssa.Instruction) bool {
		switch use := use.(type) {
		case *ssa.Store:
			return use.Addr == addr && j.isMutable(use.Val, seen)
		case *ssa.FieldAddr, *ssa.IndexAddr:
			return j.holdsMutable(use.(ssa.Value), seen)
		}
		return false
	})
}

// closure returns the refusal of a closure, if any. used says that it goes through transfer.Use.
func (in *inspection) closure(v *ssa.MakeClosure, used bool) []Refusal {
	if in.Trusted(v) {
		return nil
	}
	captures := in.Captures(v)
	inner := *in
	inner.copying = true
	for _, c := range captures {
		refusals := in.Type(c.Type)
		if content := in.content(c); content != nil && !flow.IsContext(c.Type) {
			refusals = inner.value(content)
		}
		if len(refusals) > 0 {
			refusal := refusals[0]
			if refusal.Captured == "" {
				refusal.Captured = c.Name + refusal.Path
			}
			refusal.Path = ""
			return []Refusal{refusal}
		}
	}
	if used || in.copying || in.Used(v) || !slices.ContainsFunc(captures, func(c Capture) bool { return c.Mutable != "" }) {
		return nil
	}
	return []Refusal{{Type: v.Type(), Closure: v}}
}
