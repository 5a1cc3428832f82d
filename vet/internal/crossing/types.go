// Package crossing predicts what package transfer will refuse.
//
// Few types are refused whatever their value. Most refusals are of references,
// such as channels and file pointers, which cross as long as they are nil. So a
// type alone is judged only by what it holds in place, and the rest is judged
// by the values that the code evidently puts there.
package crossing

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A Refusal is a part of a value that cannot cross.
type Refusal struct {
	Path   string // selectors, as in .Lines[3].Conn
	Type   types.Type
	Reason *rules.Reason
	// Owner, unless nil, is the library type whose private field hides the part.
	Owner types.Type
	// Captured is set if the part is a closure, and Type and Reason are about this
	// variable that it captures, or part of one.
	Captured string
	// Closure is set, in place of Reason, if the part is a closure that needs transfer.Use.
	Closure *ssa.MakeClosure
}

// Explain gives the type, the reason and the way out, as a transfer.Error does.
func (r Refusal) Explain() string {
	fix := r.Reason.Fix(rules.Threads)
	if r.Owner != nil && !r.Reason.OfWhole {
		fix = rules.PrivateFix(flow.TypeString(r.Owner), rules.Threads)
	}
	return "(type " + flow.TypeString(r.Type) + "): " + r.Reason.Why + "; " + fix
}

// IsFunc reports whether the part is a function.
func (r Refusal) IsFunc() bool { return r.Closure != nil || r.Captured != "" }

func refused(t types.Type, reason *rules.Reason) []Refusal {
	if reason == nil {
		return nil
	}
	return []Refusal{{Type: t, Reason: reason}}
}

// under puts selector in front of each path.
func under(selector string, refusals []Refusal) []Refusal {
	for i := range refusals {
		refusals[i].Path = selector + refusals[i].Path
	}
	return refusals
}

// A Judge judges the transfers of one package.
type Judge struct {
	Package *flow.Package
	Syntax  inspector.Cursor
	Info    *types.Info
	Sizes   types.Sizes
	// Own reports whether the package is the program's own, rather than a library's.
	Own func(*types.Package) bool
	// Shared reports whether the type was given to transfer.ShareType.
	Shared func(types.Type) bool
	// Trusted reports whether the func value may have been given to transfer.Trust.
	Trusted func(ssa.Value) bool
	// Used reports whether the func value is given to transfer.Use.
	Used func(ssa.Value) bool
	// Transfers reports whether the call copies its arguments and leaves them unchanged.
	Transfers func(*ssa.CallCommon) bool
}

// Type returns the refusals that every value of type t meets.
func (j *Judge) Type(t types.Type) []Refusal {
	switch rule := j.rule(t); rule.Treatment {
	case rules.Refused:
		return refused(t, rule.Reason)
	case rules.Structural:
		if array, ok := t.Underlying().(*types.Array); ok && array.Len() > 0 {
			return under("[0]", j.Type(array.Elem()))
		}
		for _, field := range fields(t) {
			if refusals := j.Type(field.Type()); refusals != nil && !rule.Resets(j.source(t), field.Name()) {
				if !field.Exported() && !j.Own(field.Pkg()) {
					refusals[0].Owner = t
				}
				return under("."+field.Name(), refusals)
			}
		}
	}
	return nil
}

// unlessNil returns the refusals that every value of type t but nil meets.
func (j *Judge) unlessNil(t types.Type) []Refusal {
	switch rule := j.rule(t); {
	case rule.Treatment == rules.RefusedUnlessNil:
		return refused(t, rule.Reason)
	case rule.Treatment != rules.Structural:
		return nil
	case isPointer(t) && !isError(t):
		return j.Type(flow.Deref(t))
	}
	return refused(t, standIns[flow.TypeName(t)].Reason)
}

// copiesField reports whether the copier reads the named field of the struct t.
func (j *Judge) copiesField(t types.Type, name string) bool {
	rule := j.rule(t)
	return rule.Treatment == rules.Structural && !rule.Resets(j.source(t), name)
}

// Copied reports whether a value of type t can refer to memory that a transfer copies.
func (j *Judge) Copied(t types.Type) bool {
	switch j.rule(t).Treatment {
	case rules.Assigned, rules.LockPointer, rules.Reset, rules.AtomicScalar:
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return false
	case *types.Pointer:
		return isOpen(u.Elem()) || j.Sizes.Sizeof(u.Elem()) > 0
	case *types.Array:
		return j.Copied(u.Elem())
	case *types.Struct:
		return slices.ContainsFunc(fields(t), func(f *types.Var) bool { return j.Copied(f.Type()) })
	}
	return !flow.IsContext(t)
}
