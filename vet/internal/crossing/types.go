// Package crossing predicts what package transfer will refuse.
//
// Few types are refused whatever their value. Most refusals are of references,
// such as channels and file pointers, which cross as long as they are nil. So a
// type alone is judged only by what it holds in place, and the rest is judged
// by the values that the code evidently puts there.
package crossing

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A Refusal is a part of a value that cannot cross.
type Refusal struct {
	Path     string // selectors, as in .Lines[3].Conn
	Type     types.Type
	Why, Fix string
	// Closure is set, in place of Why and Fix, if the part is a function that captures.
	Closure *ssa.Function
}

func refused(t types.Type, rule rules.Rule) []Refusal {
	if rule.Reason == nil {
		return nil
	}
	return []Refusal{{Type: t, Why: rule.Reason.Why, Fix: rule.Reason.Fix(rules.Threads)}}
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
	// Shared reports whether the type was given to transfer.ShareType.
	Shared func(types.Type) bool
	// Trusted reports whether the func value may have been given to transfer.Trust.
	Trusted func(ssa.Value) bool
	// Transfers reports whether the call copies its arguments and leaves them unchanged.
	Transfers func(*ssa.CallCommon) bool
}

// Type returns the refusals that every value of type t meets.
func (j *Judge) Type(t types.Type) []Refusal {
	rule := j.rule(t)
	if rule.Treatment == rules.Refused {
		return refused(t, rule)
	}
	if rule.Treatment != rules.Structural {
		return nil
	}
	if array, ok := t.Underlying().(*types.Array); ok && array.Len() > 0 {
		return under("[0]", j.Type(array.Elem()))
	}
	for _, field := range fields(t) {
		if !rule.Resets(j.describe(t), field.Name()) {
			if refusals := j.Type(field.Type()); refusals != nil {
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
		return refused(t, rule)
	case rule.Treatment != rules.Structural:
	case types.IsInterface(t):
		return refused(t, standIns[flow.TypeName(t)])
	case !isError(t):
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			return j.Type(pointer.Elem())
		}
	}
	return nil
}

// copiesField reports whether the copier reads the named field of the struct t.
func (j *Judge) copiesField(t types.Type, name string) bool {
	rule := j.rule(t)
	return rule.Treatment == rules.Structural && !rule.Resets(j.describe(t), name)
}
