package layout

import (
	"reflect"
	"unsafe"
)

// SmallMapLen is the most entries that the runtime keeps in one group of slots.
const SmallMapLen = 8

// A small map is one that has never had more than SmallMapLen entries. Where an
// entry sits depends only on its key's value, so a copy can be made slot by slot,
// with no hashing and in one allocation. The layout is private to the runtime: use
// what is in this file only if [KnowsSmallMaps] is true.

type mapHeader[K comparable, V any] struct {
	before [2]uint64 // opaque, and free of pointers
	group  *Group[K, V]
	tables int // zero while the map is small
	after  [2]uint64
}

// A Group holds the entries of a small map.
type Group[K comparable, V any] struct {
	control [SmallMapLen]uint8 // for each slot, bits of its key's hash, or emptySlot
	Slots   [SmallMapLen]struct {
		Key  K
		Elem V
	}
}

const emptySlot = 0x80

// InUse reports whether the i'th slot holds an entry.
func (g *Group[K, V]) InUse(i int) bool { return g.control[i]&emptySlot == 0 }

// GroupOf returns the group of the map m, or nil if it is not small or has none yet.
func GroupOf[K comparable, V any](m unsafe.Pointer) *Group[K, V] {
	if h := (*mapHeader[K, V])(m); h.tables == 0 {
		return h.group
	}
	return nil
}

// NewSmallMap returns a map like src, which has a group, with slots that are still
// zero. The caller must give each that is in use a key equal to the one in src.
func NewSmallMap[K comparable, V any](src unsafe.Pointer) unsafe.Pointer {
	from, m := (*mapHeader[K, V])(src), new(struct {
		header mapHeader[K, V]
		group  Group[K, V]
	})
	m.header = mapHeader[K, V]{before: from.before, group: &m.group, after: from.after}
	m.group.control = from.group.control
	return unsafe.Pointer(m)
}

// SeparateGroup moves the group of m, which came from [NewSmallMap], out of m's own
// allocation. There it would keep its entries alive even once m has outgrown it.
func SeparateGroup[K comparable, V any](m unsafe.Pointer) {
	h := (*mapHeader[K, V])(m)
	joined := h.group
	h.group, *joined = new(*joined), Group[K, V]{}
}

// KnowsSmallMaps reports whether the runtime lays a small map[K]V out as expected.
// It compares that with the runtime's own types, and with where an iterator finds
// the entries of a sample that has the two given keys.
func KnowsSmallMaps[K comparable, V any](a, b K) bool {
	sample := map[K]V{}
	sample[a], sample[b] = *new(V), *new(V)
	delete(sample, a)
	iter := reflect.ValueOf(sample).MapRange()
	iter.Next()
	state := reflect.ValueOf(iter).Elem().FieldByName("hiter")
	if state.Kind() != reflect.Struct {
		return false
	}
	header, key, elem := state.FieldByName("m"), state.FieldByName("key"), state.FieldByName("elem")
	if header.Kind() != reflect.Pointer || !isMapHeader(header.Type().Elem()) ||
		key.Kind() != reflect.UnsafePointer || elem.Kind() != reflect.UnsafePointer {
		return false
	}
	g := GroupOf[K, V](header.UnsafePointer())
	return g != nil && !g.InUse(0) && g.InUse(1) && !g.InUse(2) &&
		key.UnsafePointer() == unsafe.Pointer(&g.Slots[1].Key) && elem.UnsafePointer() == unsafe.Pointer(&g.Slots[1].Elem)
}

func isMapHeader(t reflect.Type) bool {
	var h mapHeader[int, int]
	if t.Kind() != reflect.Struct || t.Size() != unsafe.Sizeof(h) {
		return false
	}
	for f := range t.Fields() {
		if PointerFree(f.Type) == (f.Offset == unsafe.Offsetof(h.group)) || (f.Name == "dirLen") != (f.Offset == unsafe.Offsetof(h.tables)) {
			return false
		}
	}
	return true
}
