package deepcopy

import (
	"reflect"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var plans rules.Cache[plan]

var timeType = reflect.TypeFor[time.Time]()

// The compiler is set here because plans hold functions that lead back to the cache.
func init() {
	plans.New, plans.Build = newPlan, build
	plans.Finish = func(p *plan) {
		if p.IsError {
			p.judgeErrors()
		}
	}
}

func newPlan(t reflect.Type) *plan {
	findConstants()
	return &plan{Type: layout.Describe(t), epoch: rules.Epoch(), library: rules.VariablesFor(t)}
}

// build fills in p, once. It recurs only into types that p holds in place.
func build(p *plan) {
	if !p.built {
		buildAt(p, site{})
	}
}

func buildAt(p *plan, at site) {
	p.built = true
	var b builder
	b.value(p.Go, at)
	p.ops = slices.Clip(b.ops)
	p.flat, p.plain, p.settled = true, true, true
	lone := true
	for i := range p.ops {
		o := &p.ops[i]
		p.flat, p.plain = p.flat && o.assigns(), p.plain && o.plain()
		p.settled = p.settled && (o.kind <= opString || o.kind == opArray && o.elem.settled)
		switch o.kind {
		case opString, opPrivateString:
			p.strings = append(p.strings, o.offset)
		case opWord:
			p.pins = p.pins || o.typ != timeType
		case opArray:
			p.pins = p.pins || o.elem.pins
			p.nests = p.nests || o.elem.nests
			p.hasMethod = p.hasMethod || o.elem.hasMethod
			lone = lone && o.elem.flat
		case opMethod:
			p.nests, p.hasMethod = true, true
		case opInterface, opPrivateInterface, opAtomicValue, opSyncMap, opLogValue:
			p.nests = true
		default:
		}
	}
	if !p.plain || !lone || len(p.strings) > maxLoneStrings {
		p.strings = nil
	}
	p.isString = p.only(opString)
	if p.asIs = p.flat; p.raw() {
		p.bulk = layout.CloneBytes
	}
	if p.Go.Kind() == reflect.Map {
		p.buildEntries(site{})
	}
}

// buildEntries fills in what only the plan of a map has.
func (p *plan) buildEntries(at site) {
	t := p.Go
	if typed := typedMaps[[2]reflect.Type{t.Key(), t.Elem()}]; typed != nil {
		p.typed, at = typed(), site{}
	}
	p.key, p.elem = partAt(t.Key(), at), partAt(t.Elem(), at)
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
}

// A builder collects the operations of one plan.
type builder struct{ ops []op }

func (b *builder) add(t reflect.Type, at site, o op) {
	o.offset, o.size, o.typ, o.path = at.offset, t.Size(), t, at.path
	o.nilable = o.kind >= opPointer && o.kind <= opPrivateInterface
	o.access, o.variables = at.access, at.access.Variables()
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
	case rules.Structural:
		b.structure(t, at, rule)
	case rules.LockPointer:
		b.add(t, at, op{kind: opLock, elem: plans.Part(t.Elem())})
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
	library := at.access.Variables()
	choose := func(private bool, privateKind, kind opKind) opKind {
		if private {
			return privateKind
		}
		return kind
	}
	switch t.Kind() {
	case reflect.Struct:
		b.fields(t, at, rule)
	case reflect.Array:
		b.array(t, at)
	case reflect.Pointer:
		o := op{kind: choose(library != nil, opPrivatePointer, opPointer), elem: plans.Part(t.Elem()), self: plans.Part(t)}
		if t.Implements(layout.ErrorType) {
			o.kind = opErrorPointer
		}
		b.add(t, at, o)
	case reflect.Slice:
		b.add(t, at, op{kind: choose(at.access.KeepsCapacity(), opPrivateSlice, opSlice), elem: partAt(t.Elem(), at)})
	case reflect.Map:
		self := plans.Part(t)
		if library != nil {
			self = newPlan(t)
			self.buildEntries(at)
		}
		b.add(t, at, op{kind: opMap, self: self})
	case reflect.Interface:
		b.add(t, at, op{kind: choose(library != nil, opPrivateInterface, opInterface)})
	case reflect.String:
		b.add(t, at, op{kind: choose(library != nil && !library.IsStd(), opPrivateString, opString)})
	default:
		b.assign(t, at)
	}
}

func (b *builder) fields(t reflect.Type, at site, rule rules.Rule) {
	for f := range t.Fields() {
		in := site{offset: at.offset + f.Offset, path: at.path + "." + f.Name}
		in.access = at.access.Then(rules.AccessTo(t, f))
		if t.NumField() == 1 {
			in.owner, in.ownerPath = t, at.path
		}
		if rule.Resets(rules.Reflect(t), f.Name) {
			b.add(f.Type, in, op{kind: opReset})
		} else {
			b.value(f.Type, in)
		}
	}
}

// partAt returns the plan for the elements or keys of a slice, array or map. Those of a
// library's private one are as private as it is, and get a plan of their own.
func partAt(elem reflect.Type, at site) *plan {
	isReference := elem.Kind() == reflect.Interface || elem.Name() == "" && (elem.Kind() == reflect.Pointer || elem.Kind() == reflect.Slice)
	if !isReference || at.access.Variables() == nil {
		return plans.Part(elem)
	}
	p := newPlan(elem)
	buildAt(p, site{access: at.access})
	return p
}

func (b *builder) array(t reflect.Type, at site) {
	if t.Len() == 0 {
		return
	}
	elem := partAt(t.Elem(), at)
	build(elem)
	if elem.raw() {
		b.assign(t, at)
	} else {
		b.add(t, at, op{kind: opArray, elem: elem, count: t.Len()})
	}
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
		b.assign(word, at)
		b.assign(length, plus(layout.WordSize))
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
