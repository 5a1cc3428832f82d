package crossing

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// Captured returns the variables that a value of fn holds. Like the compiler, it
// leaves out those that are never read or are used only in dead code.
func Captured(fn *ssa.Function) []*ssa.FreeVar {
	if fn.Parent() == nil {
		return fn.FreeVars // the receiver of a method value
	}
	live := slices.Collect(flow.Instructions(fn))
	matters := func(use ssa.Instruction) bool {
		load, isLoad := use.(*ssa.UnOp)
		return slices.Contains(live, use) && (!isLoad || len(*load.Referrers()) > 0)
	}
	return slices.DeleteFunc(slices.Clone(fn.FreeVars), func(v *ssa.FreeVar) bool {
		return !slices.ContainsFunc(*v.Referrers(), matters)
	})
}

// NeedsDictionary reports whether a value of fn holds the type arguments of the
// generic function that makes it, which the copier cannot tell from variables.
func NeedsDictionary(fn *ssa.Function) bool {
	if fn.Parent() != nil {
		return fn.TypeParams().Len() > 0
	}
	return slices.ContainsFunc(fn.TypeArgs(), func(t types.Type) bool {
		_, open := t.(*types.TypeParam)
		return open
	})
}
