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
var typedMaps = map[[2]reflect.Type]typedMap{}

func init() {
	addTypedMaps(copyStringPart)
	addTypedMaps(assign[int])
	addTypedMaps(assign[int64])
	addTypedMaps(assign[uint64])
	addTypedMap(copyStringPart, func(w *walker, p *plan, v any) any {
		if p.flat {
			return v
		}
		return w.copyAny(v)
	})
	addTypedMap(copyStringPart, func(w *walker, p *plan, v []string) (out []string) {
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

func addTypedMaps[K comparable](key partCopier[K]) {
	addTypedMap(key, copyStringPart)
	addTypedMap(key, assign[int])
	addTypedMap(key, assign[int64])
	addTypedMap(key, assign[float64])
	addTypedMap(key, assign[bool])
	addTypedMap(key, assign[struct{}])
}

func addTypedMap[K comparable, V any](key partCopier[K], elem partCopier[V]) {
	word := func(m map[K]V) unsafe.Pointer { return layout.Load(unsafe.Pointer(&m)) }
	typedMaps[[2]reflect.Type{reflect.TypeFor[K](), reflect.TypeFor[V]()}] = typedMap{
		clone: func(src unsafe.Pointer) unsafe.Pointer { return word(maps.Clone(layout.MapAt[K, V](src))) },
		make:  func(src unsafe.Pointer) unsafe.Pointer { return word(make(map[K]V, len(layout.MapAt[K, V](src)))) },
		fill: func(w *walker, p *plan, dst, src unsafe.Pointer) {
			to := layout.MapAt[K, V](dst)
			for k, v := range layout.MapAt[K, V](src) {
				if to[key(w, p.key, k)] = elem(w, p.elem, v); w.Err != nil {
					return
				}
			}
		},
	}
}
