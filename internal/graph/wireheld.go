package graph

import (
	"reflect"
	"slices"
	"unsafe"
)

// This file writes and reads what interfaces hold.

// How an interface begins. A number from heldBuiltin up is a type, and its value
// follows: first come builtinTypes, then the types spelled out so far.
const (
	heldNil     = iota
	heldError   // an error record
	heldBox     // the number of an earlier box
	heldNewType // a name and a fingerprint, and then the value
	heldBuiltin
)

// maxKeyDepth bounds the nesting of interfaces in a map key, which the runtime
// hashes by recursion.
const maxKeyDepth = 100

func (e *encoder) any(v any) { e.held(anyType, wordsOf(v)) }

func (e *encoder) held(static reflect.Type, v ifaceWords) {
	if v.tag == nil {
		e.byte(heldNil)
		return
	}
	t := e.typeOf(dynamicPlan(static, v))
	if t.plan.isError {
		err := ifaceWords{typeTag(t.typ), v.data}.value().(error)
		if needsRecord(static, t, e.sent.depth, e.keyDepth) || isStandIn(err) || sentinels.nameOf(err) != "" {
			e.byte(heldError)
			e.errorRecord(err)
			return
		}
	}
	shareable := t.nests && e.keyDepth == 0
	if shareable {
		if known := e.regions.find(t.plan, v.data, boxed); known != nil {
			e.byte(heldBox)
			e.count(*(*int)(known.dst))
			return
		}
	}
	switch e.typeName(t); {
	case !e.expect(t.min):
	case t.plan.direct:
		e.word(t, v.data)
	case shareable:
		e.number(t.plan, v.data, boxed)
		e.follow(t, v.data, single, false)
	case !t.nests:
		e.value(t, v.data)
	case e.keyDepth > maxKeyDepth:
		e.refuse(t.typ, &wireDeepKeyRule)
	default: // hashing looks inside boxes, so this one cannot wait in the queue
		e.keyDepth++
		e.value(t, v.data)
		e.keyDepth--
	}
}

func (e *encoder) typeName(t *wireType) {
	if t.code != 0 {
		e.count(heldBuiltin + t.code - 1)
	} else if i := slices.Index(e.types, t); i >= 0 {
		e.count(heldBuiltin + len(builtinTypes) + i)
	} else {
		fingerprint := t.fingerprint()
		e.byte(heldNewType)
		e.string(t.typ.String())
		e.buf = append(e.buf, fingerprint[:]...)
		e.types = append(e.types, t)
	}
}

// typeName reads the rest of a type that began with code.
func (d *decoder) typeName(code int) *wireType {
	if code == heldNewType {
		name := d.bytes()
		t := knownTypes.find(name, [16]byte(d.take(16)))
		d.types = append(d.types, t)
		return t
	}
	i := code - heldBuiltin
	if i < 0 || i >= len(builtinTypes)+len(d.types) {
		malformed("a type number is invalid")
	}
	if i >= len(builtinTypes) {
		return d.types[i-len(builtinTypes)]
	}
	if d.builtins == nil {
		d.builtins = make([]*wireType, len(builtinTypes))
	}
	if d.builtins[i] == nil || d.builtins[i].plan.epoch != epoch.Load() {
		d.builtins[i] = wireTypeOf(builtinTypes[i])
	}
	return d.builtins[i]
}

func (d *decoder) any() any { return d.held(anyType).value() }

func (d *decoder) held(static reflect.Type) ifaceWords {
	code := d.count()
	switch code {
	case heldNil:
		return ifaceWords{}
	case heldError:
		err := d.heldError()
		return ifaceWords{wireTypeOf(reflect.TypeOf(err)).tagIn(static), wordsOf(err).data}
	case heldBox:
		number := d.count()
		box := d.objectNumbered(number)
		if box.n != boxed || d.keyDepth > 0 {
			malformed("an interface refers to something else")
		}
		d.boxes.link(d.box, number, true)
		return ifaceWords{box.t.tagIn(static), box.data}
	}

	t := d.typeName(code)
	v := ifaceWords{tag: t.tagIn(static)}
	if t.plan.isError && needsRecord(static, t, d.received.depth, d.keyDepth) {
		malformed("an error lacks its text")
	}
	if t.plan.direct {
		v.data = d.word(t)
		return v
	}
	d.pay(1, t.min, t.size)
	v.data = d.heap.allocate(t.plan, 1)
	switch {
	case !t.nests:
		d.value(t, v.data)
	case d.keyDepth == 0:
		d.boxes.link(d.box, len(d.objects), false)
		d.objects = append(d.objects, wireObject{t, v.data, boxed})
		d.follow(&wireTask{t: t, data: v.data, n: 1, number: len(d.objects)})
	case d.keyDepth > maxKeyDepth:
		malformed("a map key is nested too deeply")
	default:
		d.keyDepth++
		d.value(t, v.data)
		d.keyDepth--
	}
	return v
}

// tagIn returns the first word of an interface of type static that holds a t.
func (t *wireType) tagIn(static reflect.Type) unsafe.Pointer {
	if t.plan.isInterface {
		malformed("an interface holds an interface")
	}
	if static == anyType {
		return typeTag(t.typ)
	}
	if tag, ok := t.tags.Load(static); ok {
		return tag.(unsafe.Pointer)
	}
	if !t.typ.Implements(static) {
		undecodable("a %v as a %v, which it does not implement here; "+
			"call remote.RegisterType for the same type on both sides", t.typ, static)
	}
	sample := reflect.New(static)
	sample.Elem().Set(reflect.Zero(t.typ))
	tag := loadWord(sample.UnsafePointer())
	t.tags.Store(static, tag)
	return tag
}

// A boxGraph records which boxes hold which. No Go program can make a box that
// holds itself, and comparing one would overflow the stack.
type boxGraph struct {
	links  []boxLink
	shared bool // a box holds an earlier one, which a cycle needs
}

type boxLink struct{ outer, inner int }

// link notes that the box numbered outer-1, if there is one, holds box inner.
func (g *boxGraph) link(outer, inner int, earlier bool) {
	if outer != 0 {
		g.links = append(g.links, boxLink{outer - 1, inner})
		g.shared = g.shared || earlier
	}
}

// cyclic removes boxes that nothing holds, and reports whether any remain.
func (g *boxGraph) cyclic(objects int) bool {
	if !g.shared {
		return false
	}
	holders, first, next := make([]int, objects), make([]int, objects), make([]int, len(g.links))
	for i, l := range g.links {
		holders[l.inner]++
		next[i], first[l.outer] = first[l.outer], i+1
	}
	var free []int
	for box, n := range holders {
		if n == 0 && first[box] != 0 {
			free = append(free, box)
		}
	}
	left := len(g.links)
	for len(free) > 0 {
		box := free[len(free)-1]
		free = free[:len(free)-1]
		for i := first[box]; i != 0; i = next[i-1] {
			inner := g.links[i-1].inner
			left--
			if holders[inner]--; holders[inner] == 0 {
				free = append(free, inner)
			}
		}
	}
	return left > 0
}
