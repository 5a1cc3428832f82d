package effects

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// maxCallbacks bounds how many callbacks deep one call is followed.
const maxCallbacks = 4

// A site is an instruction of f that runs with no lock held.
type site struct {
	*Analysis
	f     *function
	instr ssa.Instruction
}

func (s site) visit() {
	switch instr := s.instr.(type) {
	case *ssa.Store:
		// Whether a lazy store happens depends on the argument, which may be complete already.
		if _, onParam := s.root(instr.Addr).(*ssa.Parameter); !onParam || !isLazy(instr) {
			s.write(instr.Addr, Effect{})
		}
	case *ssa.MapUpdate:
		s.write(instr.Map, Effect{})
	case *ssa.MakeInterface:
		for _, method := range s.Driven(instr.Type()) {
			s.call(instr, method, nil, nil, 0)
		}
	case ssa.CallInstruction:
		s.visitCall(instr.Common())
	}
}

func (s site) visitCall(call *ssa.CallCommon) {
	switch flow.Builtin(call) {
	case "":
	case "clear", "copy", "delete":
		s.write(call.Args[0], Effect{})
		return
	case "append":
		if isEmptied(call.Args[0]) {
			s.write(call.Args[0], Effect{})
		}
		return
	default:
		return
	}
	method := ""
	if call.IsInvoke() {
		method = call.Method.Id()
	}
	s.call(call.Value, method, call.Args, nil, 0)

	// An iterator that the standard library or Cloister made holds no lock around the loop body.
	if made, ok := call.Value.(*ssa.Call); ok && len(call.Args) == 1 {
		maker, body := flow.Callee(made.Common()), s.pkg.Function(call.Args[0])
		if maker != nil && maker.Pkg() != nil && s.Quiet(maker.Pkg()) && body != nil && body.Synthetic != "" {
			s.call(body, "", nil, nil, 0)
		}
	}
}

// isLazy reports whether store is that of "if p.f == nil { p.f = … }".
func isLazy(store *ssa.Store) bool {
	field, ok := store.Addr.(*ssa.FieldAddr)
	before := store.Block().Idom()
	if !ok || before == nil {
		return false
	}
	branch, ok := before.Instrs[len(before.Instrs)-1].(*ssa.If)
	if !ok {
		return false
	}
	test, ok := branch.Cond.(*ssa.BinOp)
	if !ok {
		return false
	}
	tested, ok := flow.Loaded(test.X).(*ssa.FieldAddr)
	against, isConst := test.Y.(*ssa.Const)
	return ok && isConst && against.IsNil() && tested.X == field.X && tested.Field == field.Field
}

// isEmptied reports whether v is x[:0], so that appending overwrites x.
func isEmptied(v ssa.Value) bool {
	slice, ok := v.(*ssa.Slice)
	if !ok || slice.Max != nil {
		return false
	}
	high, ok := slice.High.(*ssa.Const)
	return ok && high.Int64() == 0
}

// call takes on the effects of calling the func v, or a method of the interface
// v, by the given way. Arguments past the end of args are unknown.
func (s site) call(v ssa.Value, method string, args []ssa.Value, way []string, depth int) {
	v = s.pkg.Resolve(v)
	if param, ok := v.(*ssa.Parameter); ok {
		s.addOnParam(param, Effect{Calls: true, Method: method, Way: way})
		return
	}
	fn := s.pkg.Function(v)
	if boxed, ok := v.(*ssa.MakeInterface); ok && method != "" {
		fn, args = flow.Method(s.pkg.Prog, boxed.X.Type(), method), append([]ssa.Value{boxed.X}, args...)
	}
	if fn == nil || depth > maxCallbacks {
		return
	}
	callee := s.function(fn)
	for _, e := range callee.Effects {
		if way != nil {
			e.Way = slices.Concat(way, e.Way)
		}
		switch {
		case e.InContext && slices.ContainsFunc(args, s.hasOwnValues):
		case e.Variable != "":
			s.add(s.f, s.instr, e)
		case e.param != nil && callee.code.Blocks != nil && e.param.Parent() != callee.code:
			s.addOnParam(e.param, Effect{Calls: e.Calls, Method: e.Method})
		case e.Param >= len(args):
		case e.Calls:
			s.call(args[e.Param], e.Method, nil, e.Way, depth+1)
		default:
			s.write(args[e.Param], Effect{Way: e.Way})
		}
	}
}

// write takes on a write to the memory that v refers to.
func (s site) write(v ssa.Value, e Effect) {
	switch root := s.root(v).(type) {
	case *ssa.Global:
		if object := root.Object(); object != nil && !s.Quiet(object.Pkg()) {
			e.Variable, e.Path = object.Pkg().Name()+"."+object.Name(), object.Pkg().Path()
			s.add(s.f, s.instr, e)
		}
	case *ssa.Parameter:
		// The way ends at the function that is given the variable.
		s.addOnParam(root, Effect{})
	case *ssa.TypeAssert, *ssa.Call:
		if root.Parent() != s.f.code && s.f.code.Synthetic == "" {
			return // a closure captures it, and may have a copy
		}
		e.Variable, e.InContext = flow.TypeString(firstResult(root)), true
		s.add(s.f, s.instr, e)
	}
}

func (s site) addOnParam(param *ssa.Parameter, e Effect) {
	e.param, e.Param = param, slices.Index(param.Parent().Params, param)
	s.add(s.f, s.instr, e)
}

// root returns the package variable, parameter or context value that v is certainly
// reached from, or nil.
func (a *Analysis) root(v ssa.Value) ssa.Value {
	var root ssa.Value
	seen := map[ssa.Value]bool{}
	for todo := []ssa.Value{v}; len(todo) > 0; {
		v, todo = todo[0], todo[1:]
		if seen[v] {
			continue
		}
		seen[v] = true
		if a.Shared(v.Type()) {
			return nil
		}
		_, isGlobal := v.(*ssa.Global)
		_, isParam := v.(*ssa.Parameter)
		switch {
		case isGlobal, isParam, a.isContextValue(v):
			if root != nil {
				return nil
			}
			root = v
		default:
			sources := a.sources(v)
			if sources == nil {
				return nil
			}
			todo = append(todo, sources...)
		}
	}
	return root
}

// sources returns the values that v is a part of, or is found through.
func (a *Analysis) sources(v ssa.Value) []ssa.Value {
	switch v := v.(type) {
	case *ssa.Phi:
		return v.Edges
	case *ssa.IndexAddr:
		if isTicket(v.Index) {
			return nil
		}
		return []ssa.Value{v.X}
	case *ssa.UnOp:
		if v.Op != token.MUL {
			return nil
		}
		switch v.X.(type) {
		case *ssa.Alloc, *ssa.FreeVar:
			if content := a.pkg.Content(v.X); content != nil {
				return []ssa.Value{content}
			}
			return nil
		}
		return []ssa.Value{v.X}
	case *ssa.ChangeInterface, *ssa.ChangeType, *ssa.Extract, *ssa.Field, *ssa.FieldAddr, *ssa.Index,
		*ssa.Lookup, *ssa.MakeInterface, *ssa.Next, *ssa.Range, *ssa.Slice, *ssa.TypeAssert:
		return []ssa.Value{*v.(ssa.Instruction).Operands(nil)[0]}
	}
	return nil
}

// isTicket reports whether index comes from an atomic operation, which is how
// threads claim slots of their own.
func isTicket(index ssa.Value) bool {
	switch v := index.(type) {
	case *ssa.BinOp:
		return isTicket(v.X) || isTicket(v.Y)
	case *ssa.Convert:
		return isTicket(v.X)
	case *ssa.Call:
		return isAtomic(flow.Callee(v.Common()))
	}
	return false
}
