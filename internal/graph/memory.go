package graph

import (
	"reflect"
	"unsafe"
)

// nowhere is the target of every copied reference to zero bytes. Keeping the
// original address would keep the sender's enclosing object alive.
var nowhere = unsafe.Pointer(new(struct{}))

func bytesAt(p unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(p), size) }

// cloneBytes copies pointer-free memory. The allocator aligns a block at least
// as strictly as any type of that size requires.
func cloneBytes(src unsafe.Pointer, size uintptr) unsafe.Pointer {
	if size == 0 {
		return nowhere
	}
	from := bytesAt(src, size)
	to := make([]byte, len(from))
	copy(to, from)
	return unsafe.Pointer(unsafe.SliceData(to))
}

// allocate returns n zeroed values of p's type.
func (w *walker) allocate(p *plan, n int) unsafe.Pointer {
	switch {
	case p.pointerFree:
		return makeRun[byte](n * int(p.size))
	case p.size == wordSize:
		return makeRun[unsafe.Pointer](n)
	case p.isInterface:
		return makeRun[any](n)
	case n == 1:
		return reflect.New(p.typ).UnsafePointer()
	}
	// Growing a slice that we already have spares the header that
	// reflect.MakeSlice would allocate.
	reflect.NewAt(p.sliceType, unsafe.Pointer(&w.header)).Elem().Grow(n)
	data := w.header.data
	w.header = sliceWords{}
	return data
}

func makeRun[T any](n int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(make([]T, n))) }

func setZero(p *plan, v unsafe.Pointer) { reflect.NewAt(p.typ, v).Elem().SetZero() }

// element returns the address of the i'th value of p's type after base.
func (p *plan) element(base unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(base, uintptr(i)*p.size)
}

// keptBytes bounds each scratch table that a walker keeps between transfers,
// so that one huge copy pins no memory.
const keptBytes = 1 << 20

// recycle empties s for reuse, or drops it if it has grown too large to keep.
// Elements past its length must hold no pointers.
func recycle[T any](s []T) []T {
	var elem T
	if uintptr(cap(s))*unsafe.Sizeof(elem) > keptBytes {
		return nil
	}
	clear(s)
	return s[:0]
}

// recycleMap is recycle for maps, whose cost to clear follows their peak size.
func recycleMap[K comparable, V any](m map[K]V) map[K]V {
	if len(m) > 64 {
		return nil
	}
	clear(m)
	return m
}

// put stores into a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}
