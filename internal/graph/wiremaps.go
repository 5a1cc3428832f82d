package graph

import (
	"reflect"
	"unsafe"
)

// This file writes and reads maps.

var jsonObjectType = reflect.TypeFor[map[string]any]()

func (e *encoder) mapReference(t *wireType, m unsafe.Pointer) {
	if m == nil {
		e.byte(refNil)
		return
	}
	if !e.seen.claim(uintptr(m), uintptr(m)+mapHeader.size) {
		if known := e.regions.find(mapHeader, m, 1); known != nil {
			e.byte(refKnown)
			e.count(*(*int)(known.dst))
			return
		}
	}
	n := mapValue(t.plan, m).Len()
	e.begin(refNew, n)
	e.number(mapHeader, m, 1)
	if n > 0 && e.expect(n*(t.key.min+t.elem.min)) {
		e.follow(t, m, n, true)
	}
}

// entries writes the entries of a map that had n when it was first met.
func (e *encoder) entries(t *wireType, m unsafe.Pointer, n int) {
	if t.isJSONObject() && e.at == nil {
		for key, value := range mapAt[string, any](m) {
			n--
			e.string(key)
			if e.any(value); e.stopped() {
				return
			}
		}
	} else {
		c, at := t.cursor(), e.at
		for c.iter.Reset(mapValue(t.plan, m)); !e.stopped() && c.iter.Next(); n-- {
			c.key.src.SetIterKey(&c.iter)
			c.elem.src.SetIterValue(&c.iter)
			e.at, e.keyDepth = at.then(keySelector), 1
			e.value(t.key, c.key.from)
			e.at, e.keyDepth = at.entry(c.key.src), 0
			e.value(t.elem, c.elem.from)
		}
		e.at = at
		t.releaseCursor(c)
	}
	if n != 0 && !e.stopped() {
		e.refuse(t.typ, &unstableRule)
	}
}

func (t *wireType) isJSONObject() bool {
	return t.typ == jsonObjectType && !t.key.opaque && !t.elem.opaque
}

// cursor borrows scratch space for one entry from the pool that Copy uses.
func (t *wireType) cursor() *mapCursor {
	if c, ok := t.plan.cursors.Get().(*mapCursor); ok {
		return c
	}
	return &mapCursor{key: newCell(t.key.plan), elem: newCell(t.elem.plan)}
}

func (t *wireType) releaseCursor(c *mapCursor) {
	c.iter.Reset(reflect.Value{})
	c.key.clear()
	c.elem.clear()
	t.plan.cursors.Put(c)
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
		d.pay(n, t.key.min+t.elem.min, 2*(t.key.size+t.elem.size))
		d.spend(emptyMapSize + mapGroupSlots*min(uintptr(n), 1)*min(t.key.size+t.elem.size, maxMapSlot))
		m := reflect.MakeMapWithSize(t.typ, n).UnsafePointer()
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
			mapAt[string, any](m)[key] = d.any()
		}
		return
	}
	c, to := t.cursor(), mapValue(t.plan, m)
	for range n {
		c.key.dst.SetZero()
		c.elem.dst.SetZero()
		d.keyDepth = 1
		d.value(t.key, c.key.to)
		d.keyDepth = 0
		d.value(t.elem, c.elem.to)
		to.SetMapIndex(c.key.dst, c.elem.dst)
	}
	t.releaseCursor(c)
}
