package wire

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/standin"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// This file writes and reads what interfaces hold.

// How an interface begins. A number from heldBuiltin up is a type, and its value
// follows: first come builtinTypes, then the types spelled out so far.
const (
	heldNil     = iota
	heldError   // an error record
	heldBox     // the number of an earlier box
	heldNewType // see spellType; and then the value
	heldBuiltin
)

// maxKeyDepth bounds the nesting of interfaces in a map key, which the runtime
// hashes by recursion.
const maxKeyDepth = 100

func (e *encoder) any(v any) { e.held(layout.AnyType, layout.WordsOf(v), nil) }

// held writes what an interface holds. private is as for pointer.
func (e *encoder) held(static reflect.Type, v layout.Interface, private *rules.Variables) {
	if v.Tag == nil {
		e.byte(heldNil)
		return
	}
	t := plans.Held(static, v)
	if t.IsError {
		err := t.Box(v.Data).(error)
		if needsRecord(static, t, e.sent.depth, e.keyDepth) || standin.Is(err) || e.format.isSentinel(err) {
			e.byte(heldError)
			e.errorRecord(err)
			return
		}
	}
	shareable := t.nests && e.keyDepth == 0
	if shareable {
		if known := e.Regions.Find(&t.Type, v.Data, walk.Boxed); known != nil {
			e.byte(heldBox)
			e.count(*(*int)(known.Dst))
			return
		}
	}
	switch e.typeName(t); {
	case !e.expect(t.min):
	case private != nil && t.Go.Kind() == reflect.Pointer && !t.opaque && private.RoleOf(v.Data) != rules.Data:
		e.pointer(t, v.Data, private)
	case t.Direct:
		e.word(t, v.Data)
	case shareable:
		e.number(&t.Type, v.Data, walk.Boxed)
		e.follow(t, v.Data, walk.Single, false)
	case !t.nests:
		e.value(t, v.Data)
	case e.keyDepth > maxKeyDepth:
		e.Refuse(t.Go, &deepKey)
	default: // hashing looks inside boxes, so this one cannot wait in the queue
		e.keyDepth++
		e.value(t, v.Data)
		e.keyDepth--
	}
}

func (e *encoder) typeName(t *wireType) {
	if t.code != 0 {
		e.count(heldBuiltin + t.code - 1)
	} else if i := slices.Index(e.types, t); i >= 0 {
		e.count(heldBuiltin + len(builtinTypes) + i)
	} else {
		e.byte(heldNewType)
		e.spellType(t)
		e.types = append(e.types, t)
	}
}

// typeName reads the rest of a type that began with code.
func (d *decoder) typeName(code int) *wireType {
	if code == heldNewType {
		t := d.spelledType()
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
	if d.builtins[i] == nil || d.builtins[i].epoch != rules.Epoch() {
		d.builtins[i] = plans.Of(builtinTypes[i])
	}
	return d.builtins[i]
}

func (d *decoder) any() any { return d.held(layout.AnyType).Value() }

func (d *decoder) held(static reflect.Type) layout.Interface {
	code := d.count()
	switch code {
	case heldNil:
		return layout.Interface{}
	case heldError:
		err := d.heldError()
		return layout.Interface{Tag: plans.Of(reflect.TypeOf(err)).tagIn(static), Data: layout.WordsOf(err).Data}
	case heldBox:
		number := d.count()
		box := d.objectNumbered(number)
		if box.n != walk.Boxed || d.keyDepth > 0 {
			malformed("an interface refers to something else")
		}
		d.boxes.link(d.box, number, true)
		return layout.Interface{Tag: box.t.tagIn(static), Data: box.data}
	}

	t := d.typeName(code)
	v := layout.Interface{Tag: t.tagIn(static)}
	if t.IsError && needsRecord(static, t, d.received.depth, d.keyDepth) {
		malformed("an error lacks its text")
	}
	if t.Direct {
		v.Data = d.word(t)
		return v
	}
	d.pay(1, t.min, t.Size)
	v.Data = d.heap.New(&t.Type, 1)
	switch {
	case !t.nests:
		d.value(t, v.Data)
	case d.keyDepth == 0:
		d.boxes.link(d.box, len(d.objects), false)
		d.objects = append(d.objects, wireObject{t, v.Data, walk.Boxed})
		d.follow(&wireTask{t: t, data: v.Data, n: 1, number: len(d.objects)})
	case d.keyDepth > maxKeyDepth:
		malformed("a map key is nested too deeply")
	default:
		d.keyDepth++
		d.value(t, v.Data)
		d.keyDepth--
	}
	return v
}

// tagIn returns the first word of an interface of type static that holds a t.
func (t *wireType) tagIn(static reflect.Type) unsafe.Pointer {
	if t.IsInterface {
		malformed("an interface holds an interface")
	}
	if static == layout.AnyType {
		return layout.Tag(t.Go)
	}
	if tag, ok := t.tags.Load(static); ok {
		return tag.(unsafe.Pointer)
	}
	if !t.Go.Implements(static) {
		undecodable("a %v as a %v, which it does not implement here; "+
			"call remote.RegisterType for the same type on both sides", t.Go, static)
	}
	sample := reflect.New(static)
	sample.Elem().Set(reflect.Zero(t.Go))
	tag := layout.Load(sample.UnsafePointer())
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
