package deepcopy

import (
	"reflect"
	"slices"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var plans rules.Cache[plan]

// The compiler is set here because plans hold functions that lead back to the cache.
func init() {
	plans.New = func(t reflect.Type) *plan { return &plan{Type: layout.Describe(t), epoch: rules.Epoch()} }
	plans.Build = build
	plans.Finish = func(p *plan) { p.asIs = p.flat || p.IsError && sealed(p) }
}

// build fills in p, once. It recurs only into types that p holds in place.
func build(p *plan) {
	if p.built {
		return
	}
	t := p.Go
	p.built = true
	b := builder{inError: canBeError(t)}
	b.value(t, site{exposed: true, open: true})
	p.ops = slices.Clip(b.ops)
	p.flat = true
	for i := range p.ops {
		switch o := &p.ops[i]; o.kind {
		case opArray:
			p.flat = p.flat && o.elem.flat
			p.nests = p.nests || o.elem.nests
			p.hasMethod = p.hasMethod || o.elem.hasMethod
		case opMethod:
			p.flat, p.nests, p.hasMethod = false, true, true
		case opInterface, opAtomicValue, opSyncMap, opLogValue:
			p.flat, p.nests = false, true
		default:
			p.flat = p.flat && o.assigns()
		}
	}
	if p.raw() {
		p.bulk = layout.CloneBytes
	}
	if t.Kind() == reflect.Map {
		p.key, p.elem = plans.Part(t.Key()), plans.Part(t.Elem())
		p.typed = typedMaps[[2]reflect.Type{t.Key(), t.Elem()}]
	}
}

// A site is where a value sits inside the type being compiled.
type site struct {
	offset uintptr
	path   string
	access rules.Access
	// whole is the type that a rule assigns, if this is a piece of one.
	whole reflect.Type
	// owner is the struct whose only field this is, if any.
	owner     reflect.Type
	ownerPath string
	// Seen as part of an error: exposed says that other packages can reach the
	// value, open that its fields count as the error's own, and embedded that
	// it is an unexported embedded field.
	exposed, open, embedded bool
}

// A builder collects the operations of one plan.
type builder struct {
	ops     []op
	inError bool
}

func (b *builder) add(t reflect.Type, at site, o op) {
	o.offset, o.size, o.typ, o.path, o.exposed = at.offset, t.Size(), t, at.path, at.exposed
	o.access = at.access
	if at.whole != nil {
		o.typ = at.whole
	}
	if n := len(b.ops); n > 0 && o.kind == opBytes {
		if last := &b.ops[n-1]; last.kind == opBytes && last.offset+last.size == o.offset {
			last.size += o.size
			return
		}
	}
	b.ops = append(b.ops, o)
}

// value adds the operations that copy a t.
func (b *builder) value(t reflect.Type, at site) {
	switch rule := rules.Of(rules.Reflect(t)); rule.Treatment {
	case rules.Structural, rules.LockPointer:
		b.structure(t, at, rule)
	case rules.Assigned:
		at.whole = t
		b.assign(t, at)
	case rules.Refused:
		b.add(t, at, op{kind: opRefuse, reason: rule.Reason})
	case rules.RefusedUnlessNil:
		b.add(t, at, op{kind: opRefuseNonNil, reason: rule.Reason})
	case rules.Method:
		b.add(t, at, op{kind: opMethod, self: plans.Part(t), method: copyMethodOf(t)})
	case rules.Moved:
		move := moverOf(t.Elem())
		if at.owner != nil {
			t, at.path = at.owner, at.ownerPath // the error names the wrapper, which users know
		}
		b.add(t, at, op{kind: opMove, move: move})
	case rules.Func:
		b.add(t, at, op{kind: opFunc})
	case rules.Reset:
		b.add(t, at, op{kind: opReset})
	case rules.AtomicScalar:
		if t.Size() == 4 {
			b.add(t, at, op{kind: opAtomic32})
		} else {
			b.add(t, at, op{kind: opAtomic64})
		}
	case rules.AtomicPointer:
		b.add(t, at, op{kind: opAtomicPointer, self: plans.Part(rules.Mentioned(t))})
	case rules.WeakPointer:
		b.add(t, at, op{kind: opWeak, self: plans.Part(rules.Mentioned(t))})
	case rules.AtomicValue:
		b.add(t, at, op{kind: opAtomicValue})
	case rules.SyncMap:
		b.add(t, at, op{kind: opSyncMap})
	case rules.LogValue:
		b.add(t, at, op{kind: opLogValue, elem: plans.Part(logAttrType)})
	}
}

// structure adds the operations that copy a t that no rule covers.
func (b *builder) structure(t reflect.Type, at site, rule rules.Rule) {
	switch t.Kind() {
	case reflect.Struct:
		b.fields(t, at, rule)
	case reflect.Array:
		b.array(t, at)
	case reflect.Pointer:
		b.pointer(t, at)
	case reflect.Slice:
		b.add(t, at, op{kind: opSlice, elem: b.elements(t.Elem())})
	case reflect.Map:
		b.add(t, at, op{kind: opMap, self: plans.Part(t)})
	case reflect.Interface:
		b.add(t, at, op{kind: opInterface})
	default:
		b.assign(t, at)
	}
}

func (b *builder) fields(t reflect.Type, at site, rule rules.Rule) {
	for f := range t.Fields() {
		in := site{offset: at.offset + f.Offset, path: at.path + "." + f.Name, exposed: at.exposed}
		in.access = at.access.Then(rules.AccessTo(t, f))
		if t.NumField() == 1 {
			in.owner, in.ownerPath = t, at.path
		}
		if at.open {
			in.embedded = f.Anonymous && !f.IsExported()
			in.exposed = f.IsExported()
			in.open = f.Type.Kind() == reflect.Struct && (in.embedded || canBeError(f.Type))
		}
		if rule.Resets(rules.Reflect(t), f.Name) {
			b.add(f.Type, in, op{kind: opReset})
		} else {
			b.value(f.Type, in)
		}
	}
}

// elements returns the plan for the elements of a slice. An error's []*E is a
// list of wrapped errors, as its []error would be, and gets a plan of its own.
func (b *builder) elements(t reflect.Type) *plan {
	p := plans.Part(t)
	if !b.inError || t.Kind() != reflect.Pointer || !t.Implements(layout.ErrorType) {
		return p
	}
	if build(p); !p.only(opPointer) {
		return p
	}
	wrapped := &plan{Type: p.Type, ops: slices.Clone(p.ops)}
	wrapped.ops[0].kind = opErrorPointer
	return wrapped
}

func (b *builder) array(t reflect.Type, at site) {
	if t.Len() == 0 {
		return
	}
	elem := plans.Part(t.Elem())
	build(elem)
	if elem.raw() {
		b.assign(t, at)
	} else {
		b.add(t, at, op{kind: opArray, elem: elem, count: t.Len()})
	}
}

func (b *builder) pointer(t reflect.Type, at site) {
	o := op{kind: opPointer, elem: plans.Part(t.Elem()), self: plans.Part(t)}
	o.wraps = t.Implements(layout.ErrorType) || at.embedded
	if b.inError && at.path != "" && t.Implements(layout.ErrorType) {
		o.kind = opErrorPointer
	}
	b.add(t, at, o)
}

// assign adds the operations that assign a t, whatever it holds.
func (b *builder) assign(t reflect.Type, at site) {
	plus := func(offset uintptr) site { return site{offset: at.offset + offset, path: at.path, whole: at.whole} }
	word, length := reflect.TypeFor[*byte](), reflect.TypeFor[int]()
	switch kind := t.Kind(); {
	case t.Size() == 0:
	case layout.PointerFree(t):
		b.add(t, at, op{kind: opBytes})
	case kind == reflect.String:
		b.add(t, at, op{kind: opString})
	case kind == reflect.Struct:
		for f := range t.Fields() {
			b.assign(f.Type, plus(f.Offset))
		}
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			b.assign(t.Elem(), plus(i*t.Elem().Size()))
		}
	case kind == reflect.Slice:
		b.assign(word, at)
		b.assign(length, plus(layout.WordSize))
		b.assign(length, plus(2*layout.WordSize))
	case kind == reflect.Interface:
		b.assign(word, at)
		b.assign(word, plus(layout.WordSize))
	default:
		b.add(t, at, op{kind: opWord})
	}
}

func canBeError(t reflect.Type) bool {
	return t.Implements(layout.ErrorType) || reflect.PointerTo(t).Implements(layout.ErrorType)
}
