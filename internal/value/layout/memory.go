package layout

import (
	"reflect"
	"unsafe"
)

// Nowhere is the target of every copied reference to zero bytes. Keeping the
// original address would keep the sender's enclosing object alive.
var Nowhere = unsafe.Pointer(new(struct{}))

// CloneBytes copies pointer-free memory. The allocator aligns a block at least
// as strictly as any type of that size requires.
func CloneBytes(src unsafe.Pointer, size uintptr) unsafe.Pointer {
	if size == 0 {
		return Nowhere
	}
	from := unsafe.Slice((*byte)(src), size)
	to := make([]byte, len(from))
	copy(to, from)
	return unsafe.Pointer(unsafe.SliceData(to))
}

// CopyBytes copies pointer-free memory, with no call for the usual sizes.
func CopyBytes(dst, src unsafe.Pointer, size uintptr) {
	switch size {
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	case 16:
		*(*[16]byte)(dst) = *(*[16]byte)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
	}
}

// chooseAllocator finds the cheapest way to get memory for t's values. The
// garbage collector cares only where the pointers are, so any type with the same
// layout will do, and one known at compile time avoids reflection.
func (t *Type) chooseAllocator() {
	switch kind, size := t.Go.Kind(), int(t.Size); {
	case t.PointerFree:
		t.make = func(n int) unsafe.Pointer { return makeRun[byte](n * size) }
	case kind == reflect.String:
		t.make = makeRun[string]
	case kind == reflect.Slice:
		t.make = makeRun[Slice]
	case kind == reflect.Interface:
		t.make = makeRun[any]
	case t.Size == WordSize:
		t.make = makeRun[unsafe.Pointer]
	default:
		t.slicePointer = Tag(reflect.PointerTo(reflect.SliceOf(t.Go)))
	}
}

func makeRun[T any](n int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(make([]T, n))) }

// An Allocator makes zeroed values. It is for one goroutine at a time.
type Allocator struct{ header Slice }

// New returns n zeroed values of type t.
func (a *Allocator) New(t *Type, n int) unsafe.Pointer {
	if t.make != nil {
		return t.make(n)
	}
	if n == 1 {
		return reflect.New(t.Go).UnsafePointer()
	}
	// Growing a slice that we already have spares the header that
	// reflect.MakeSlice would allocate.
	reflect.ValueOf(Interface{t.slicePointer, unsafe.Pointer(&a.header)}.Value()).Elem().Grow(n)
	data := a.header.Data
	a.header = Slice{}
	return data
}
