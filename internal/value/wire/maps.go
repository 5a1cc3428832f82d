package wire

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// This file writes and reads maps.

var jsonObjectType = reflect.TypeFor[map[string]any]()

func (e *encoder) mapReference(t *wireType, m unsafe.Pointer) {
	if m == nil {
		e.byte(refNil)
		return
	}
	if known := e.KnownMap(m); known != nil {
		e.byte(refKnown)
		e.count(*(*int)(known.Dst))
		return
	}
	n := t.Map(m).Len()
	e.begin(refNew, n)
	e.number(walk.MapHeader, m, 1)
	if n > 0 && e.expect(n*(t.key.min+t.elem.min)) {
		e.follow(t, m, n, true)
	}
}

// entries writes the entries of a map that had n when it was first met.
func (e *encoder) entries(t *wireType, m unsafe.Pointer, n int) {
	if t.isJSONObject() && e.At == nil {
		for key, value := range layout.MapAt[string, any](m) {
			n--
			e.string(key)
			if e.any(value); e.stopped() {
				return
			}
		}
	} else {
		c, at := t.cursors.Get(t.Go), e.At
		for c.Iter.Reset(t.Map(m)); !e.stopped() && c.Iter.Next(); n-- {
			c.Read()
			e.At, e.keyDepth = at.Key(), 1
			e.value(t.key, c.Key.From)
			e.At, e.keyDepth = at.Entry(c.Key.Src), 0
			e.value(t.elem, c.Elem.From)
		}
		e.At = at
		t.cursors.Put(c)
	}
	if n != 0 && !e.stopped() {
		e.Refuse(t.Go, &walk.Unstable)
	}
}

func (t *wireType) isJSONObject() bool {
	return t.Go == jsonObjectType && !t.key.opaque && !t.elem.opaque
}

// mapObject is the n of a wireObject that is a map.
const mapObject = -1

// Roughly what the runtime allocates for a small map.
const (
	emptyMapSize  = 48
	mapGroupSlots = 8
	maxMapSlot    = 256
)

func (d *decoder) mapReference(t *wireType) unsafe.Pointer {
	switch d.byte() {
	case refNil:
		return nil
	case refKnown:
		if known := d.objectNumbered(d.count()); known.n == mapObject && known.t.viewableAs(t) {
			return known.data
		}
	case refNew:
		n := d.count()
		if t.key.min == 0 && n > 1 {
			break
		}
		d.pay(n, t.key.min+t.elem.min, 2*(t.key.Size+t.elem.Size))
		d.spend(emptyMapSize + mapGroupSlots*min(uintptr(n), 1)*min(t.key.Size+t.elem.Size, maxMapSlot))
		m := reflect.MakeMapWithSize(t.Go, n).UnsafePointer()
		d.objects = append(d.objects, wireObject{t, m, mapObject})
		if n > 0 {
			d.follow(&wireTask{t: t, data: m, n: n, isMap: true})
		}
		return m
	}
	malformed("a map is invalid")
	return nil
}

func (d *decoder) entries(t *wireType, m unsafe.Pointer, n int) {
	if t.isJSONObject() {
		for range n {
			key := d.string()
			layout.MapAt[string, any](m)[key] = d.any()
		}
		return
	}
	c, to := t.cursors.Get(t.Go), t.Map(m)
	for range n {
		c.Key.Dst.SetZero()
		c.Elem.Dst.SetZero()
		d.keyDepth = 1
		d.value(t.key, c.Key.To)
		d.keyDepth = 0
		d.value(t.elem, c.Elem.To)
		to.SetMapIndex(c.Key.Dst, c.Elem.Dst)
	}
	t.cursors.Put(c)
}
