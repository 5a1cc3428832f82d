package crossing

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// anyIndex selects an element whose place is not known.
const anyIndex = "[...]"

// Value returns the refusals that v meets when the instruction at sends it.
func (j *Judge) Value(v ssa.Value, at ssa.Instruction) []Refusal {
	return (&inspection{Judge: j, sent: at, joined: at, seen: map[ssa.Value]bool{}}).value(v)
}

// Items is Value for a slice, map or sequence whose items, of type item, are
// sent one by one. The paths start at an item.
func (j *Judge) Items(v ssa.Value, item types.Type, at ssa.Instruction) []Refusal {
	if refusals := j.Type(item); refusals != nil {
		return refusals
	}
	switch j.Package.Resolve(v).(type) {
	case *ssa.Const, *ssa.Slice, *ssa.MakeMap: // the items are in view
	default:
		if refusals := j.unlessNil(item); refusals != nil {
			return refusals
		}
	}
	if _, isSequence := v.Type().Underlying().(*types.Signature); isSequence {
		return nil
	}
	refusals := j.Value(v, at)
	for i := range refusals {
		_, refusals[i].Path, _ = strings.Cut(refusals[i].Path, "]")
	}
	return refusals
}

// An inspection follows the parts of one value that is sent.
type inspection struct {
	*Judge
	sent ssa.Instruction
	// joined is where the part in hand became part of the value: sent, or an append.
	joined ssa.Instruction
	seen   map[ssa.Value]bool
	// copying is set among the captures of a closure, whose own verdict covers the closures there.
	copying bool
}

func (in *inspection) value(v ssa.Value) []Refusal {
	t := v.Type()
	if refusals := in.Type(t); refusals != nil {
		return refusals
	}
	if !slices.Contains([]rules.Treatment{rules.Structural, rules.RefusedUnlessNil, rules.Func}, in.rule(t).Treatment) {
		return nil
	}
	v, used := in.Package.FuncValue(v)
	if in.seen[v] {
		return nil
	}
	in.seen[v] = true

	if boxed, ok := v.(*ssa.MakeInterface); ok {
		if isError(boxed.X.Type()) {
			return nil
		}
		return in.value(boxed.X)
	}
	// Only nil could cross here, so code that supplies anything else is mistaken.
	if refusals := in.unlessNil(t); refusals != nil && !in.mayBeNil(v, map[ssa.Value]bool{}) {
		return refusals
	}

	switch v := v.(type) {
	case *ssa.MakeClosure:
		return in.closure(v, used)
	case *ssa.UnOp:
		if variable, ok := flow.Loaded(v).(*ssa.Alloc); ok {
			return in.memory(variable, v, v)
		}
	case *ssa.Alloc:
		if !isError(t) && in.rule(flow.Deref(t)).Treatment == rules.Structural {
			return in.memory(v, in.joined, in.sent)
		}
	case *ssa.MakeMap:
		return in.memory(v, in.joined, in.sent)
	case *ssa.Slice:
		if array, ok := v.X.(*ssa.Alloc); ok && isWhole(v) {
			return in.memory(array, in.joined, in.sent)
		}
	case *ssa.Call:
		if flow.Builtin(v.Common()) == "append" {
			return (&inspection{in.Judge, in.sent, v, in.seen, in.copying}).gathered(v, v.Call.Args)
		}
	case *ssa.Phi:
		if _, ok := t.Underlying().(*types.Slice); ok {
			return in.gathered(v, v.Edges)
		}
	}
	return nil
}

// gathered returns the refusals of a slice that takes its elements from parts.
func (in *inspection) gathered(slice ssa.Value, parts []ssa.Value) (refusals []Refusal) {
	if u := in.usage(slice, in.sent); u.escapes || len(u.writes) > 0 {
		return nil
	}
	for _, part := range parts {
		for _, refusal := range in.value(part) {
			_, rest, _ := strings.Cut(refusal.Path, "]")
			refusal.Path = anyIndex + rest
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}

// mayBeNil reports whether the function in view can leave v nil.
func (in *inspection) mayBeNil(v ssa.Value, seen map[ssa.Value]bool) bool {
	v = in.Package.Resolve(v)
	if seen[v] {
		return false
	}
	seen[v] = true
	switch v := v.(type) {
	case *ssa.Const:
		return true
	case *ssa.Phi:
		return slices.ContainsFunc(v.Edges, func(edge ssa.Value) bool { return in.mayBeNil(edge, seen) })
	case *ssa.MakeInterface:
		return true // one of several, and so not necessarily what the interface usually holds
	}
	for addr := flow.Loaded(v); ; {
		switch a := addr.(type) {
		case *ssa.FieldAddr:
			addr = a.X
		case *ssa.Alloc, *ssa.FreeVar:
			return true
		default:
			return false
		}
	}
}

func isWhole(slice *ssa.Slice) bool { return slice.Low == nil && slice.High == nil }
