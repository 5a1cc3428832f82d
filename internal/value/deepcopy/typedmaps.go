package deepcopy

import (
	"maps"
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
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
		m := maps.Clone(layout.MapAt[K, V](src))
		return layout.Load(unsafe.Pointer(&m))
	}
	typedMaps[[2]reflect.Type{reflect.TypeFor[K](), reflect.TypeFor[V]()}] = typedMap{clone, fill}
}

func fillJSONObject(w *walker, _ *plan, dst, src unsafe.Pointer) {
	for key, value := range layout.MapAt[string, any](src) {
		switch value.(type) {
		case nil, string, float64, bool:
			continue
		}
		held := layout.WordsOf(value)
		if out := w.copyInterface(layout.AnyType, held); w.Err != nil {
			return
		} else if out != held {
			layout.MapAt[string, any](dst)[key] = out.Value()
		}
	}
}

func fillHeader(w *walker, elem *plan, dst, src unsafe.Pointer) {
	for key, values := range layout.MapAt[string, []string](src) {
		if values != nil {
			var out []string
			w.fillSlice(elem.ops[0].elem, (*layout.Slice)(unsafe.Pointer(&out)), (*layout.Slice)(unsafe.Pointer(&values)))
			layout.MapAt[string, []string](dst)[key] = out
		}
	}
}
