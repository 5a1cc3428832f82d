package walk

import (
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// A Root holds the two ends of a transfer on the heap, where their addresses are
// stable. A State keeps recent ones for reuse.
type Root[T any] struct{ Src, Dst T }

// TakeRoot borrows a zero Root for a T, whose layout is t. If the walk panics the
// Root is not given back, and so cannot keep the value alive.
func TakeRoot[T any](s *State, t *layout.Type) *Root[T] {
	slot := &s.roots[t.ID%uint32(len(s.roots))]
	r, ok := (*slot).(*Root[T])
	if !ok {
		r = new(Root[T])
	}
	*slot = nil
	return r
}

// Return zeroes r and gives it back.
func (r *Root[T]) Return(s *State, t *layout.Type) {
	*r = Root[T]{}
	s.roots[t.ID%uint32(len(s.roots))] = r
}

// keptBytes bounds each scratch table that is kept between transfers, so that one
// huge value pins no memory.
const keptBytes = 1 << 20

// Recycle empties s for reuse, or drops it if it has grown too large to keep.
// Elements past its length must hold no pointers.
func Recycle[T any](s []T) []T {
	var elem T
	if uintptr(cap(s))*unsafe.Sizeof(elem) > keptBytes {
		return nil
	}
	clear(s)
	return s[:0]
}

// RecycleMap is Recycle for maps, whose cost to clear follows their peak size.
func RecycleMap[K comparable, V any](m map[K]V) map[K]V {
	if len(m) > 64 {
		return nil
	}
	clear(m)
	return m
}

// Put stores into a map that is made on first use.
func Put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}
