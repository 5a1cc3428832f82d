package graph

import (
	"reflect"
	"slices"
)

var errorType = reflect.TypeFor[error]()

// compile returns the plan of t, with those of all the types that t mentions.
// compileMu must be held.
func compile(t reflect.Type) *plan {
	var c compiler
	root := c.plan(t)
	for built := 0; built < len(c.fresh); {
		c.build(c.fresh[built]) // may queue more
		built++
	}
	for _, p := range c.fresh {
		p.asIs = p.flat || p.isError && sealed(p)
	}
	return root
}

// A compiler builds plans from a queue, so recursive types need no special care.
type compiler struct{ fresh []*plan }

// plan returns the plan of t, which may not be built yet.
func (c *compiler) plan(t reflect.Type) *plan {
	p := compiled[t]
	if p == nil {
		planCount++
		p = &plan{typ: t, size: t.Size(), id: planCount, epoch: epoch.Load()}
		compiled[t] = p
		c.fresh = append(c.fresh, p)
	}
	return p
}

// build fills in p, once. It recurs only into types that p holds in place.
func (c *compiler) build(p *plan) {
	if p.built {
		return
	}
	t := p.typ
	p.built = true
	p.pointerFree = pointerFree(t)
	p.isInterface = t.Kind() == reflect.Interface
	p.isError = !p.isInterface && t.Implements(errorType)
	p.direct = !p.isInterface && !p.pointerFree && p.size == wordSize && wordsOf(reflect.Zero(t).Interface()).data == nil

	b := builder{compiler: c, inError: canBeError(t)}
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
	p.chooseAllocator()
	if t.Kind() == reflect.Map {
		p.key, p.elem = c.plan(t.Key()), c.plan(t.Elem())
		p.typed = typedMaps[[2]reflect.Type{t.Key(), t.Elem()}]
	}
}

// A site is where a value sits inside the type being compiled.
type site struct {
	offset uintptr
	path   string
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
	*compiler
	ops     []op
	inError bool
}

func (b *builder) add(t reflect.Type, at site, o op) {
	o.offset, o.size, o.typ, o.path, o.exposed = at.offset, t.Size(), t, at.path, at.exposed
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
	switch rule := ruleOf(t); rule.Treatment {
	case Structural:
		b.structure(t, at, rule.ResetFields)
	case Immutable, Interned, Shared:
		at.whole = t
		b.assign(t, at)
	case ByHandle:
		b.add(t, at, op{kind: opRefuse, rule: &handleValueRule})
	case Refused:
		b.add(t, at, op{kind: opRefuse, rule: &rule})
	case Reset:
		b.add(t, at, op{kind: opReset})
	case AtomicScalar:
		if t.Size() == 4 {
			b.add(t, at, op{kind: opAtomic32})
		} else {
			b.add(t, at, op{kind: opAtomic64})
		}
	case AtomicPointer:
		b.add(t, at, op{kind: opAtomicPointer, self: b.plan(mentioned(t))})
	case WeakPointer:
		b.add(t, at, op{kind: opWeak, self: b.plan(mentioned(t))})
	case AtomicValue:
		b.add(t, at, op{kind: opAtomicValue})
	case SyncMap:
		b.add(t, at, op{kind: opSyncMap})
	case LogValue:
		b.add(t, at, op{kind: opLogValue, elem: b.plan(logAttrType)})
	}
}

// structure adds the operations that copy a t that no rule covers.
func (b *builder) structure(t reflect.Type, at site, resetFields []string) {
	if method, _ := copyMethodOf(t); method != nil {
		b.add(t, at, op{kind: opMethod, self: b.plan(t), method: method})
		return
	}
	switch t.Kind() {
	case reflect.Struct:
		b.fields(t, at, resetFields)
	case reflect.Array:
		b.array(t, at)
	case reflect.Pointer:
		b.pointer(t, at)
	case reflect.Slice:
		b.add(t, at, op{kind: opSlice, elem: b.elements(t.Elem())})
	case reflect.Map:
		b.add(t, at, op{kind: opMap, self: b.plan(t)})
	case reflect.Interface:
		b.add(t, at, op{kind: opInterface})
	case reflect.Func:
		b.add(t, at, op{kind: opFunc})
	case reflect.Chan:
		b.add(t, at, op{kind: opRefuseNonNil, rule: &channelRule})
	case reflect.UnsafePointer:
		b.add(t, at, op{kind: opRefuseNonNil, rule: &unsafePointerRule})
	default:
		b.assign(t, at)
	}
}

func (b *builder) fields(t reflect.Type, at site, resetFields []string) {
	for f := range t.Fields() {
		in := site{offset: at.offset + f.Offset, path: at.path + "." + f.Name, exposed: at.exposed}
		if t.NumField() == 1 {
			in.owner, in.ownerPath = t, at.path
		}
		if at.open {
			in.embedded = f.Anonymous && !f.IsExported()
			in.exposed = f.IsExported()
			in.open = f.Type.Kind() == reflect.Struct && (in.embedded || canBeError(f.Type))
		}
		if slices.Contains(resetFields, f.Name) || isSizeCache(t, f) {
			b.add(f.Type, in, op{kind: opReset})
		} else {
			b.value(f.Type, in)
		}
	}
}

// isSizeCache reports whether f is the field in which a generated protobuf
// message remembers its size. Marshalling, which counts as a read, writes to it.
func isSizeCache(t reflect.Type, f reflect.StructField) bool {
	first := t.Field(0).Type
	return f.Name == "sizeCache" && first.Name() == "MessageState" && first.PkgPath() == protobufPath+"/internal/impl"
}

// elements returns the plan for the elements of a slice. An error's []*E is a
// list of wrapped errors, as its []error would be, and gets a plan of its own.
func (b *builder) elements(t reflect.Type) *plan {
	p := b.plan(t)
	if !b.inError || t.Kind() != reflect.Pointer || !t.Implements(errorType) {
		return p
	}
	if b.build(p); !p.only(opPointer) {
		return p
	}
	wrapped := &plan{typ: t, size: p.size, ops: slices.Clone(p.ops), make: p.make}
	wrapped.ops[0].kind = opErrorPointer
	return wrapped
}

func (b *builder) array(t reflect.Type, at site) {
	if t.Len() == 0 {
		return
	}
	elem := b.plan(t.Elem())
	b.build(elem)
	if elem.raw() {
		b.assign(t, at)
	} else {
		b.add(t, at, op{kind: opArray, elem: elem, count: t.Len()})
	}
}

func (b *builder) pointer(t reflect.Type, at site) {
	target := t.Elem()
	if move := movers[target]; move != nil {
		if at.owner != nil {
			t, at.path = at.owner, at.ownerPath
		}
		b.add(t, at, op{kind: opMove, move: move})
		return
	}
	switch rule := ruleOf(target); {
	case rule.Treatment == Interned, rule.Treatment == ByHandle:
		b.add(t, at, op{kind: opWord})
	case rule.Treatment == Refused:
		b.add(t, at, op{kind: opRefuseNonNil, rule: &rule})
	case IsCType(target.Name()):
		b.add(t, at, op{kind: opRefuseNonNil, rule: &cPointerRule})
	default:
		o := op{kind: opPointer, elem: b.plan(target), self: b.plan(t)}
		o.wraps = t.Implements(errorType) || at.embedded
		if b.inError && at.path != "" && t.Implements(errorType) {
			o.kind = opErrorPointer
		}
		b.add(t, at, o)
	}
}

// assign adds the operations that assign a t, whatever it holds.
func (b *builder) assign(t reflect.Type, at site) {
	plus := func(offset uintptr) site { return site{offset: at.offset + offset, path: at.path, whole: at.whole} }
	word, length := reflect.TypeFor[*byte](), reflect.TypeFor[int]()
	switch kind := t.Kind(); {
	case t.Size() == 0:
	case pointerFree(t):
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
		b.assign(length, plus(wordSize))
		b.assign(length, plus(2*wordSize))
	case kind == reflect.Interface:
		b.assign(word, at)
		b.assign(word, plus(wordSize))
	default:
		b.add(t, at, op{kind: opWord})
	}
}

func pointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !pointerFree(f.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return t.Len() == 0 || pointerFree(t.Elem())
	default:
		return t.Kind() <= reflect.Complex128
	}
}

func canBeError(t reflect.Type) bool {
	return t.Implements(errorType) || reflect.PointerTo(t).Implements(errorType)
}

// mentioned returns the *T of an atomic.Pointer[T] or a weak.Pointer[T]. Both
// begin with a field of type [0]*T.
func mentioned(t reflect.Type) reflect.Type { return t.Field(0).Type.Elem() }
