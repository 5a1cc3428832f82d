package graph

import (
	"maps"
	"reflect"
	"unsafe"
)

// mapHeader stands for every map type in the region log, so that a map keeps
// its identity even when it is reached under two type names.
var mapHeader = &plan{size: 1}

// typedClones holds the runtime's bulk clone, which rehashes nothing, for
// common key and element types. Only generic code can reach it.
var typedClones = func() map[[2]reflect.Type]func(unsafe.Pointer) unsafe.Pointer {
	table := map[[2]reflect.Type]func(unsafe.Pointer) unsafe.Pointer{}
	addClones[string](table)
	addClones[int](table)
	addClones[int64](table)
	addClones[uint64](table)
	addClone[string, any](table)
	return table
}()

func addClones[K comparable](table map[[2]reflect.Type]func(unsafe.Pointer) unsafe.Pointer) {
	addClone[K, string](table)
	addClone[K, int](table)
	addClone[K, int64](table)
	addClone[K, float64](table)
	addClone[K, bool](table)
	addClone[K, struct{}](table)
}

func addClone[K comparable, V any](table map[[2]reflect.Type]func(unsafe.Pointer) unsafe.Pointer) {
	table[[2]reflect.Type{reflect.TypeFor[K](), reflect.TypeFor[V]()}] = func(src unsafe.Pointer) unsafe.Pointer {
		clone := maps.Clone(mapAt[K, V](src))
		return *(*unsafe.Pointer)(unsafe.Pointer(&clone))
	}
}

func mapAt[K comparable, V any](m unsafe.Pointer) map[K]V { return *(*map[K]V)(unsafe.Pointer(&m)) }

// mapValue returns the map m, of plan p, as a reflect.Value.
func mapValue(p *plan, m unsafe.Pointer) reflect.Value {
	return reflect.ValueOf(ifaceWords{typeTag(p.typ), m}.value())
}

// copyMap returns the copy of the map src, whose entries may still be queued.
func (w *walker) copyMap(p *plan, src unsafe.Pointer) unsafe.Pointer {
	if src == nil {
		return nil
	}
	r := region{plan: mapHeader, src: src, n: 1}
	if !w.seen.claim(r.span()) {
		if known := w.regions.find(r); known != nil {
			return known.dst
		}
	}
	if p.clone != nil {
		r.dst = p.clone(src)
	} else {
		r.dst = reflect.MakeMapWithSize(p.typ, mapValue(p, src).Len()).UnsafePointer()
	}
	w.regions.add(r)
	if p.clone == nil || !p.elem.flat {
		w.schedule(p, r.dst, src, entries)
	}
	return r.dst
}

func (w *walker) fillMap(p *plan, dst, src unsafe.Pointer) {
	if p.clone != nil {
		w.fillObject(mapAt[string, any](dst), mapAt[string, any](src))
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

// fillObject replaces those values of dst, a clone of src, that need a copy.
func (w *walker) fillObject(dst, src map[string]any) {
	at := w.at
	for key, value := range src {
		held := wordsOf(value)
		if held.tag == nil {
			continue
		}
		p := dynamicPlan(anyType, held)
		if p.asIs {
			continue
		}
		if at != nil {
			w.at = at.then(quotedSelector(key))
		}
		if held.data = w.copyHeld(p, held.data); w.err != nil {
			break
		}
		dst[key] = held.value()
	}
	w.at = at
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
