package graph

import (
	"maps"
	"reflect"
	"unsafe"
)

// A typedMap copies one common kind of map without reflection. clone is the
// runtime's bulk copy, which rehashes nothing, and which only generic code can
// reach. If the elements are not flat, fill then replaces them.
type typedMap struct {
	clone func(src unsafe.Pointer) unsafe.Pointer
	fill  func(w *walker, elem *plan, dst, src unsafe.Pointer)
}

// typedMaps is indexed by key type and element type. It is filled by init,
// because its functions lead back to the compiler that reads it.
var typedMaps = map[[2]reflect.Type]typedMap{}

func init() {
	addFlatMaps[string]()
	addFlatMaps[int]()
	addFlatMaps[int64]()
	addFlatMaps[uint64]()
	addTypedMap[string, any](fillJSONObject)
	addTypedMap[string, []string](fillHeader)
}

func addFlatMaps[K comparable]() {
	addTypedMap[K, string](nil)
	addTypedMap[K, int](nil)
	addTypedMap[K, int64](nil)
	addTypedMap[K, float64](nil)
	addTypedMap[K, bool](nil)
	addTypedMap[K, struct{}](nil)
}

func addTypedMap[K comparable, V any](fill func(w *walker, elem *plan, dst, src unsafe.Pointer)) {
	clone := func(src unsafe.Pointer) unsafe.Pointer {
		m := maps.Clone(mapAt[K, V](src))
		return loadWord(unsafe.Pointer(&m))
	}
	typedMaps[[2]reflect.Type{reflect.TypeFor[K](), reflect.TypeFor[V]()}] = typedMap{clone, fill}
}

func mapAt[K comparable, V any](m unsafe.Pointer) map[K]V { return *(*map[K]V)(unsafe.Pointer(&m)) }

func fillJSONObject(w *walker, _ *plan, dst, src unsafe.Pointer) {
	for key, value := range mapAt[string, any](src) {
		switch value.(type) {
		case nil, string, float64, bool:
			continue
		}
		held := wordsOf(value)
		if out := w.copyInterface(anyType, held); w.err != nil {
			return
		} else if out != held {
			mapAt[string, any](dst)[key] = out.value()
		}
	}
}

func fillHeader(w *walker, elem *plan, dst, src unsafe.Pointer) {
	for key, values := range mapAt[string, []string](src) {
		if values != nil {
			var out []string
			w.fillSlice(elem.ops[0].elem, (*sliceWords)(unsafe.Pointer(&out)), (*sliceWords)(unsafe.Pointer(&values)))
			mapAt[string, []string](dst)[key] = out
		}
	}
}
