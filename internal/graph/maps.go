package graph

import (
	"reflect"
	"unsafe"
)

// mapHeader stands for every map type in the region log, so that a map keeps
// its identity even when it is reached under two type names.
var mapHeader = &plan{size: 1}

// mapValue returns the map m, of plan p, as a reflect.Value.
func mapValue(p *plan, m unsafe.Pointer) reflect.Value {
	return reflect.ValueOf(ifaceWords{typeTag(p.typ), m}.value())
}

// copyMap returns the copy of the map src, whose entries may still be queued.
func (w *walker) copyMap(p *plan, src unsafe.Pointer) unsafe.Pointer {
	if src == nil {
		return nil
	}
	if !w.seen.claim(uintptr(src), uintptr(src)+mapHeader.size) {
		if known := w.regions.find(mapHeader, src, 1); known != nil {
			return known.dst
		}
	}
	var dst unsafe.Pointer
	if p.typed.clone != nil {
		dst = p.typed.clone(src)
	} else {
		dst = reflect.MakeMapWithSize(p.typ, mapValue(p, src).Len()).UnsafePointer()
	}
	w.regions.add(mapHeader, src, dst, 1)
	if p.typed.clone == nil || !p.elem.flat {
		w.schedule(p, dst, src, entries)
	}
	return dst
}

func (w *walker) fillMap(p *plan, dst, src unsafe.Pointer) {
	if p.typed.fill != nil && w.at == nil {
		p.typed.fill(w, p.elem, dst, src)
		return
	}
	c, ok := p.cursors.Get().(*mapCursor)
	if !ok {
		c = &mapCursor{key: newCell(p.key), elem: newCell(p.elem)}
	}
	at, to := w.at, mapValue(p, dst)
	for c.iter.Reset(mapValue(p, src)); c.iter.Next(); {
		c.key.renew()
		c.elem.renew()
		c.key.src.SetIterKey(&c.iter)
		c.elem.src.SetIterValue(&c.iter)
		w.at, w.inKey = at.then(keySelector), true
		key := c.key.copy(w)
		w.at, w.inKey = at.entry(c.key.src), false
		elem := c.elem.copy(w)
		if w.err != nil {
			break
		}
		to.SetMapIndex(key, elem)
	}
	w.at = at
	c.iter.Reset(reflect.Value{})
	c.key.clear()
	c.elem.clear()
	p.cursors.Put(c)
}

// A mapCursor is the scratch space for copying the entries of one map.
type mapCursor struct {
	iter      reflect.MapIter
	key, elem cell
}

// A cell gives a key or an element, which has no address in its map, one to be
// copied from and one to be copied to.
type cell struct {
	plan     *plan
	src, dst reflect.Value
	from, to unsafe.Pointer
}

func newCell(p *plan) cell {
	src, dst := reflect.New(p.typ), reflect.New(p.typ)
	return cell{p, src.Elem(), dst.Elem(), src.UnsafePointer(), dst.UnsafePointer()}
}

// renew moves the cell if a copy method may refer to it: the identity table
// would take what is stored at one address for one object.
func (c *cell) renew() {
	if c.plan.hasMethod {
		*c = newCell(c.plan)
	}
}

func (c *cell) copy(w *walker) reflect.Value {
	if c.plan.flat {
		return c.src
	}
	c.dst.SetZero()
	w.fill(c.plan, c.to, c.from)
	return c.dst
}

func (c *cell) clear() {
	c.renew()
	c.src.SetZero()
	c.dst.SetZero()
}
