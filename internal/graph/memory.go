package graph

import (
	"reflect"
	"unsafe"
)

// nowhere is the target of every copied reference to zero bytes. Keeping the
// original address would keep the sender's enclosing object alive.
var nowhere = unsafe.Pointer(new(struct{}))

// cloneBytes copies pointer-free memory. The allocator aligns a block at least
// as strictly as any type of that size requires.
func cloneBytes(src unsafe.Pointer, size uintptr) unsafe.Pointer {
	if size == 0 {
		return nowhere
	}
	from := unsafe.Slice((*byte)(src), size)
	to := make([]byte, len(from))
	copy(to, from)
	return unsafe.Pointer(unsafe.SliceData(to))
}

func cloneStrings(src unsafe.Pointer, size uintptr) unsafe.Pointer {
	from := unsafe.Slice((*string)(src), size/unsafe.Sizeof(""))
	to := make([]string, len(from))
	copy(to, from)
	return unsafe.Pointer(unsafe.SliceData(to))
}

// copyBytes copies pointer-free memory, with no call for the usual sizes.
func copyBytes(dst, src unsafe.Pointer, size uintptr) {
	switch size {
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	case 16:
		*(*[16]byte)(dst) = *(*[16]byte)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
	}
}

func loadWord(p unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(p) }

func storeWord(p, word unsafe.Pointer) { *(*unsafe.Pointer)(p) = word }

// chooseAllocator finds the cheapest way to get memory for p's values. The
// garbage collector cares only where the pointers are, so any type with the same
// layout will do, and one known at compile time avoids reflection. bulk, if set,
// allocates and copies in one step.
func (p *plan) chooseAllocator() {
	switch kind := p.typ.Kind(); {
	case p.pointerFree:
		p.make = func(n int) unsafe.Pointer { return makeRun[byte](n * int(p.size)) }
		if p.flat {
			p.bulk = cloneBytes
		}
	case kind == reflect.String:
		p.make = makeRun[string]
		if p.flat {
			p.bulk = cloneStrings
		}
	case kind == reflect.Slice:
		p.make = makeRun[sliceWords]
	case kind == reflect.Interface:
		p.make = makeRun[any]
	case p.size == wordSize:
		p.make = makeRun[unsafe.Pointer]
	default:
		p.slicePointer = typeTag(reflect.PointerTo(reflect.SliceOf(p.typ)))
	}
}

// allocate returns n zeroed values of p's type.
func (w *walker) allocate(p *plan, n int) unsafe.Pointer {
	if p.make != nil {
		return p.make(n)
	}
	if n == 1 {
		return reflect.New(p.typ).UnsafePointer()
	}
	// Growing a slice that we already have spares the header that
	// reflect.MakeSlice would allocate.
	reflect.ValueOf(ifaceWords{p.slicePointer, unsafe.Pointer(&w.header)}.value()).Elem().Grow(n)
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
