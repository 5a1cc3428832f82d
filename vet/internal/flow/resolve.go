package flow

import (
	"slices"

	"golang.org/x/tools/go/analysis/passes/buildssa"
	"golang.org/x/tools/go/ssa"
)

// A Package is the code of the package under analysis.
type Package struct {
	*ssa.Package
	// Funcs holds every function, literal and initialiser in the source.
	Funcs []*ssa.Function

	globalUses map[*ssa.Global][]ssa.Instruction // SSA keeps no referrers for these
	contents   map[ssa.Value]ssa.Value           // remembers Content
}

// NewPackage indexes built.
func NewPackage(built *buildssa.SSA) *Package {
	p := &Package{
		Package:    built.Pkg,
		Funcs:      appendNested(slices.Clone(built.SrcFuncs), built.Pkg.Func("init")),
		globalUses: map[*ssa.Global][]ssa.Instruction{},
		contents:   map[ssa.Value]ssa.Value{},
	}
	var operands []*ssa.Value
	for _, fn := range p.Funcs {
		for instr := range Instructions(fn) {
			operands = instr.Operands(operands[:0])
			for _, operand := range operands {
				if global, ok := (*operand).(*ssa.Global); ok {
					p.globalUses[global] = append(p.globalUses[global], instr)
				}
			}
		}
	}
	return p
}

func appendNested(funcs []*ssa.Function, fn *ssa.Function) []*ssa.Function {
	funcs = append(funcs, fn)
	for _, literal := range fn.AnonFuncs {
		funcs = appendNested(funcs, literal)
	}
	return funcs
}

// Resolve looks through conversions that keep a value as it is, and through
// variables that hold one value all their lives.
func (p *Package) Resolve(v ssa.Value) ssa.Value {
	const limit = 32 // variables can be defined by one another
	for range limit {
		switch x := v.(type) {
		case *ssa.ChangeType:
			v = x.X
		case *ssa.ChangeInterface:
			v = x.X
		default:
			addr := Loaded(v)
			if addr == nil || p.Content(addr) == nil {
				return v
			}
			v = p.Content(addr)
		}
	}
	return v
}

// UseFunc is the name of transfer.Use.
const UseFunc = "github.com/cloister-go/cloister/transfer.Use"

// FuncValue is Resolve for a func value that also looks through transfer.Use, and
// reports whether it did.
func (p *Package) FuncValue(v ssa.Value) (fn ssa.Value, used bool) {
	v = p.Resolve(v)
	if call, ok := v.(*ssa.Call); ok && Name(Callee(call.Common())) == UseFunc {
		return p.Resolve(call.Call.Args[0]), true
	}
	return v, false
}

// Function returns the code of the func value v, or nil if that is not evident.
func (p *Package) Function(v ssa.Value) *ssa.Function {
	v, _ = p.FuncValue(v)
	if closure, ok := v.(*ssa.MakeClosure); ok {
		v = closure.Fn
	}
	fn, _ := v.(*ssa.Function)
	return fn
}

// Unboxed is Resolve that also looks inside an interface value made here.
func (p *Package) Unboxed(v ssa.Value) ssa.Value {
	v = p.Resolve(v)
	if boxed, ok := v.(*ssa.MakeInterface); ok {
		return p.Resolve(boxed.X)
	}
	return v
}

// Content returns the only value that the variable at addr ever holds, or nil.
func (p *Package) Content(addr ssa.Value) ssa.Value {
	v, known := p.contents[addr]
	if !known {
		v = p.findContent(addr)
		p.contents[addr] = v
	}
	return v
}

func (p *Package) findContent(addr ssa.Value) ssa.Value {
	var isInitial func(*ssa.Store) bool
	switch addr := addr.(type) {
	case *ssa.FreeVar:
		return p.Content(Binding(addr))
	case *ssa.Alloc:
		isInitial = func(s *ssa.Store) bool { return s.Block() == addr.Block() }
	case *ssa.Global:
		if addr.Pkg != p.Package || addr.Object() == nil || addr.Object().Exported() {
			return nil
		}
		isInitial = func(s *ssa.Store) bool { return s.Parent() == p.Func("init") }
	default:
		return nil
	}
	switch changes := p.changes(addr); len(changes) {
	case 0:
		return ssa.NewConst(nil, Deref(addr.Type()))
	case 1:
		if store, ok := changes[0].(*ssa.Store); ok && store.Addr == addr && isInitial(store) {
			return store.Val
		}
	}
	return nil
}

// Maker returns the instruction that makes a closure of the literal fn, or nil.
func Maker(fn *ssa.Function) ssa.Instruction {
	if uses := fn.Referrers(); uses != nil {
		for _, use := range *uses {
			if _, ok := use.(*ssa.MakeClosure); ok {
				return use
			}
		}
	}
	return nil
}

// Binding returns the variable of the enclosing function that v stands for, or nil.
func Binding(v *ssa.FreeVar) ssa.Value {
	if closure, ok := Maker(v.Parent()).(*ssa.MakeClosure); ok {
		return closure.Bindings[slices.Index(v.Parent().FreeVars, v)]
	}
	return nil
}

// changes returns the instructions that may change the variable at addr.
func (p *Package) changes(addr ssa.Value) (changes []ssa.Instruction) {
	var uses []ssa.Instruction
	if global, ok := addr.(*ssa.Global); ok {
		uses = p.globalUses[global]
	} else {
		uses = *addr.Referrers()
	}
	for _, use := range uses {
		switch use := use.(type) {
		case *ssa.UnOp:
		case *ssa.FieldAddr, *ssa.IndexAddr:
			changes = append(changes, p.changes(use.(ssa.Value))...)
		case *ssa.MakeClosure:
			if fn := use.Fn.(*ssa.Function); fn.Parent() == nil {
				changes = append(changes, use) // a method value
			} else {
				changes = append(changes, p.changes(fn.FreeVars[slices.Index(use.Bindings, addr)])...)
			}
		default:
			changes = append(changes, use)
		}
	}
	return changes
}
