package effects

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// isContextValue reports whether v takes a map or slice from a context that came
// from elsewhere. Contexts are not copied, so all their users have that same one.
func (a *Analysis) isContextValue(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.TypeAssert:
		call, ok := a.pkg.Resolve(v.X).(*ssa.Call)
		return ok && isMapOrSlice(v.AssertedType) &&
			flow.Name(flow.Callee(call.Common())) == "context.Context.Value" && !a.hasOwnValues(call.Call.Value)
	case *ssa.Call:
		fn := v.Call.StaticCallee()
		return fn != nil && isMapOrSlice(firstResult(v)) && a.function(fn).Getter && !slices.ContainsFunc(v.Call.Args, a.hasOwnValues)
	}
	return false
}

// isGetter reports whether fn can return a context value.
func (a *Analysis) isGetter(fn *ssa.Function) bool {
	for instr := range flow.Instructions(fn) {
		if ret, ok := instr.(*ssa.Return); ok && len(ret.Results) > 0 && isMapOrSlice(ret.Results[0].Type()) &&
			a.isContextValue(a.root(ret.Results[0])) {
			return true
		}
	}
	return false
}

// hasOwnValues reports whether v is a context to which the function that has it
// may have added values. Those are its own to change.
func (a *Analysis) hasOwnValues(v ssa.Value) bool {
	if !flow.IsContext(v.Type()) {
		return false
	}
	made := a.pkg.Resolve(v)
	if result, ok := made.(*ssa.Extract); ok {
		made = result.Tuple
	}
	switch made := made.(type) {
	case *ssa.Parameter:
		return false
	case *ssa.Call:
		if made.Parent() != v.Parent() {
			return false // it is captured
		}
		if maker := flow.Callee(made.Common()); maker != nil && maker.Pkg() != nil && maker.Pkg().Path() == "context" && maker.Name() != "WithValue" {
			return slices.ContainsFunc(made.Call.Args, a.hasOwnValues)
		}
	}
	return true
}

// firstResult returns the type of v, or of the first of its results.
func firstResult(v ssa.Value) types.Type {
	if results, ok := v.Type().(*types.Tuple); ok && results.Len() > 0 {
		return results.At(0).Type()
	}
	return v.Type()
}

func isMapOrSlice(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Map, *types.Slice:
		return true
	}
	return false
}
