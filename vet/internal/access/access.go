// Package access lists what code does with the memory that one variable reaches.
//
// It starts at the variable and follows each reference that is derived from it,
// into the closures and functions of the same package. Locks make no difference
// here: a write to a copy is lost with or without one.
package access

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A Kind says what an access does.
type Kind uint8

// The kinds of access.
const (
	Read Kind = iota
	Write
	Unknown // code that is out of sight gets a reference, and may do either
)

// An Access is one use of a part of the variable.
type Access struct {
	Kind Kind
	Path string // selectors, as in .Lines[].Total; following a pointer adds none
	Pos  token.Pos
}

// Overlaps reports whether one of the two parts contains the other.
func (a Access) Overlaps(b Access) bool {
	return flow.Within(a.Path, b.Path) || flow.Within(b.Path, a.Path)
}

// A Finder finds accesses.
type Finder struct {
	// Copied reports whether a transfer copies memory that a value of the type
	// refers to. Other values are not followed.
	Copied func(types.Type) bool
	// Writes reports whether a function of another package is known to write
	// through the argument at the index.
	Writes func(fn *ssa.Function, arg int) bool
}

// Inside returns what the function that has the free variable v does with it.
func (f Finder) Inside(v *ssa.FreeVar) []Access {
	w := walk{Finder: f, seen: map[ssa.Value]bool{}, counts: func(Kind, ssa.Instruction) bool { return true }}
	w.follow(ref{Value: v})
	return w.found
}

// After returns what a function does with a variable that closure captures, once
// the call sent has sent the closure. binding is the variable's entry in closure.
func (f Finder) After(binding ssa.Value, closure *ssa.MakeClosure, sent ssa.Instruction) []Access {
	if addr := flow.Loaded(binding); addr != nil { // the receiver of a method value
		binding = addr
	}
	// The call may be in a literal, such as the body of a loop over an iterator.
	// Then what follows the literal comes after it too.
	points := map[*ssa.Function]ssa.Instruction{}
	for at := sent; at != nil; at = flow.Maker(at.Parent()) {
		points[at.Parent()] = at
	}
	for v, ok := binding.(*ssa.FreeVar); ok; v, ok = binding.(*ssa.FreeVar) {
		binding = flow.Binding(v)
	}
	if binding == nil || binding.Referrers() == nil {
		return nil
	}
	// The variable is a new one after its declaration, and as good as new once assigned.
	renews := func(instr ssa.Instruction) bool {
		store, isStore := instr.(*ssa.Store)
		declaration, _ := instr.(ssa.Value)
		return declaration == binding || isStore && store.Addr == binding
	}
	w := walk{Finder: f, seen: map[ssa.Value]bool{}, skip: closure, open: points}
	w.counts = func(kind Kind, use ssa.Instruction) bool {
		point, enclosing := points[use.Parent()]
		// What happens before the next send may well be the filling of a buffer.
		return !enclosing || use != sent && flow.Reaches(point, use, renews) && (kind != Unknown || !flow.Reaches(use, point, renews))
	}
	w.follow(ref{Value: binding})
	return w.found
}

type walk struct {
	Finder
	counts func(Kind, ssa.Instruction) bool  // whether an access there is of interest
	skip   *ssa.MakeClosure                  // is never entered
	open   map[*ssa.Function]ssa.Instruction // closures that are entered wherever they are made
	seen   map[ssa.Value]bool
	found  []Access
}

// A ref is the address of the part at path, or the value of that part.
type ref struct {
	ssa.Value
	path   string
	local  bool      // it is the address of a shallow copy of the part
	caller *callSite // where the function that has it returns to, if that was followed
}

type callSite struct {
	call   ssa.CallInstruction
	caller *callSite
}

func (w *walk) add(kind Kind, path string, at ssa.Instruction) {
	if w.counts(kind, at) {
		w.found = append(w.found, Access{kind, path, flow.Pos(at)})
	}
}

func (w *walk) follow(r ref) {
	if w.seen[r.Value] {
		return
	}
	w.seen[r.Value] = true
	for _, use := range *r.Referrers() {
		w.visit(r, use)
	}
}

// load follows v, which is the value of a part of r.
func (w *walk) load(r ref, selector string, v ssa.Value) {
	if w.Copied(v.Type()) {
		w.follow(ref{v, r.path + selector, false, r.caller})
	} else {
		w.add(Read, r.path+selector, v.(ssa.Instruction))
	}
}

// loadResult is load for the result at the index, if v has several.
func (w *walk) loadResult(r ref, selector string, v ssa.Value, index int) {
	if _, several := v.Type().(*types.Tuple); !several {
		w.load(r, selector, v)
		return
	}
	for _, use := range *v.Referrers() {
		if result, ok := use.(*ssa.Extract); ok && result.Index == index {
			w.load(r, selector, result)
		}
	}
}

func (w *walk) visit(r ref, use ssa.Instruction) {
	switch use := use.(type) {
	case *ssa.FieldAddr:
		w.follow(ref{use, r.path + fieldName(flow.Deref(use.X.Type()), use.Field), r.local, r.caller})
	case *ssa.IndexAddr:
		w.follow(ref{use, r.path + "[]", r.local, r.caller})
	case *ssa.Slice, *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.Range:
		w.follow(ref{use.(ssa.Value), r.path, r.local, r.caller})
	case *ssa.UnOp:
		w.load(r, "", use)
	case *ssa.Field:
		w.load(r, fieldName(use.X.Type(), use.Field), use)
	case *ssa.Index:
		w.load(r, "[]", use)
	case *ssa.TypeAssert:
		w.loadResult(r, "", use, 0)
	case *ssa.Lookup:
		w.add(Read, r.path+"[]"+keys, use)
		w.loadResult(r, "[]", use, 0)
	case *ssa.Next:
		w.add(Read, r.path+"[]"+keys, use)
		w.loadResult(r, "[]"+keys, use, 1)
		w.loadResult(r, "[]", use, 2)
	case *ssa.BinOp, *ssa.Convert:
		if comparison, ok := use.(*ssa.BinOp); ok && isConstant(comparison.Y) {
			r.path += header
		}
		w.add(Read, r.path, use)
	case *ssa.Store:
		w.store(r, use)
	case *ssa.MapUpdate:
		if use.Map == r.Value {
			w.add(Write, r.path+"[]", use)
		} else {
			w.add(Unknown, r.path, use)
		}
	case *ssa.MakeClosure:
		fn := use.Fn.(*ssa.Function)
		if _, open := w.open[fn]; use != w.skip && (open || w.counts(Unknown, use)) {
			w.follow(ref{fn.FreeVars[slices.Index(use.Bindings, r.Value)], r.path, r.local, nil})
		}
	case *ssa.Return:
		if r.caller == nil {
			w.add(Read, r.path, use)
		} else if result := r.caller.call.Value(); result != nil {
			w.loadResult(ref{path: r.path, caller: r.caller.caller}, "", result, slices.Index(use.Results, r.Value))
		}
	case ssa.CallInstruction:
		w.call(r, use)
	default:
		w.add(Unknown, r.path, use)
	}
}

// Parts that have no selector in Go.
const (
	header = ".<header>" // a slice's length, or whether a reference is nil
	keys   = ".<key>"    // the keys of a map
)

func (w *walk) store(r ref, store *ssa.Store) {
	if store.Addr == r.Value {
		if !r.local {
			w.add(Write, r.path, store)
		}
		return
	}
	if variable, ok := store.Addr.(*ssa.Alloc); ok {
		w.follow(ref{variable, r.path, true, r.caller})
	} else if call := variadicCall(store.Addr); call != nil && isReader(flow.Callee(call.Common())) {
		w.add(Read, r.path, call)
	} else {
		w.add(Unknown, r.path, store)
	}
}

// variadicCall returns the call that has the variadic argument at addr, or nil.
func variadicCall(addr ssa.Value) ssa.CallInstruction {
	element, ok := addr.(*ssa.IndexAddr)
	if !ok {
		return nil
	}
	if array, ok := element.X.(*ssa.Alloc); ok && array.Comment == "varargs" {
		for _, use := range *array.Referrers() {
			if slice, ok := use.(*ssa.Slice); ok && len(*slice.Referrers()) == 1 {
				call, _ := (*slice.Referrers())[0].(ssa.CallInstruction)
				return call
			}
		}
	}
	return nil
}

func isConstant(v ssa.Value) bool {
	_, ok := v.(*ssa.Const)
	return ok
}

func fieldName(t types.Type, index int) string {
	if s, ok := t.Underlying().(*types.Struct); ok {
		return "." + s.Field(index).Name()
	}
	return "" // t is a type parameter
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
