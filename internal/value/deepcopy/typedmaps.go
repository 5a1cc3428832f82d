package deepcopy

import (
	"maps"
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// A typedMap copies one common kind of map without reflection. clone is the
// runtime's bulk copy, which rehashes nothing, and which only generic code can
// reach. If the entries need more than assignment, make and fill are used instead.
type typedMap struct {
	clone, make func(src unsafe.Pointer) unsafe.Pointer
	fill        func(w *walker, p *plan, dst, src unsafe.Pointer)
}

// typedMaps is indexed by key type and element type. It is filled by init,
// because its functions lead back to the compiler that reads it.
var typedMaps = map[[2]reflect.Type]func() typedMap{}

func init() {
	addTypedMaps("a", copyStringPart)
	addTypedMaps(1, assign[int])
	addTypedMaps(1, assign[int64])
	addTypedMaps(1, assign[uint64])
	addTypedMap("a", copyStringPart, func(w *walker, p *plan, v any) any {
		switch v.(type) {
		case nil, float64, bool:
			return v
		}
		if p.flat {
			return v
		}
		return w.copyAny(v)
	})
	addTypedMap("a", copyStringPart, func(w *walker, p *plan, v []string) (out []string) {
		if p.flat || v == nil {
			return v
		}
		w.fillSlice(p.ops[0].elem, (*layout.Slice)(unsafe.Pointer(&out)), (*layout.Slice)(unsafe.Pointer(&v)))
		return out
	})
}

// A partCopier copies a key or an element, whose plan is p.
type partCopier[T any] func(w *walker, p *plan, v T) T

func assign[T any](_ *walker, _ *plan, v T) T { return v }

func copyStringPart(w *walker, p *plan, s string) string {
	if p.flat {
		return s // strings were given to ShareType
	}
	return w.copyString(s)
}

func addTypedMaps[K comparable](other K, key partCopier[K]) {
	addTypedMap(other, key, copyStringPart)
	addTypedMap(other, key, assign[int])
	addTypedMap(other, key, assign[int64])
	addTypedMap(other, key, assign[float64])
	addTypedMap(other, key, assign[bool])
	addTypedMap(other, key, assign[struct{}])
}

// addTypedMap adds map[K]V. other is any key but the zero one.
func addTypedMap[K comparable, V any](other K, key partCopier[K], elem partCopier[V]) {
	typedMaps[[2]reflect.Type{reflect.TypeFor[K](), reflect.TypeFor[V]()}] = func() typedMap { return newTypedMap(other, key, elem) }
}

func newTypedMap[K comparable, V any](other K, key partCopier[K], elem partCopier[V]) typedMap {
	word := func(m map[K]V) unsafe.Pointer { return layout.Load(unsafe.Pointer(&m)) }
	known := layout.KnowsSmallMaps[K, V](*new(K), other)
	groupOf := func(m unsafe.Pointer) *layout.Group[K, V] {
		if !known {
			return nil
		}
		return layout.GroupOf[K, V](m)
	}
	return typedMap{
		clone: func(src unsafe.Pointer) unsafe.Pointer { return word(maps.Clone(layout.MapAt[K, V](src))) },
		make: func(src unsafe.Pointer) unsafe.Pointer {
			if groupOf(src) != nil {
				return layout.NewSmallMap[K, V](src)
			}
			return word(make(map[K]V, len(layout.MapAt[K, V](src))))
		},
		fill: func(w *walker, p *plan, dst, src unsafe.Pointer) {
			if from, to := groupOf(src), groupOf(dst); from != nil && to != nil {
				started := w.batch.number
				for i := 0; i < layout.SmallMapLen && w.Err == nil; i++ {
					if from.InUse(i) {
						to.Slots[i].Key, to.Slots[i].Elem = key(w, p.key, from.Slots[i].Key), elem(w, p.elem, from.Slots[i].Elem)
					}
				}
				if !w.tree || w.batch.number != started { // the entries may keep much alive
					layout.SeparateGroup[K, V](dst)
				}
				return
			}
			to := layout.MapAt[K, V](dst)
			for k, v := range layout.MapAt[K, V](src) {
				if to[key(w, p.key, k)] = elem(w, p.elem, v); w.Err != nil {
					return
				}
			}
		},
	}
}
