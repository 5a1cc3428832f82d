// Package layout knows how Go lays values out in memory: the words of an
// interface and of a slice, where a type has pointers, and how to allocate one.
// It knows nothing about what may cross between threads.
package layout

import (
	"reflect"
	"sync/atomic"
	"unsafe"
)

// WordSize is the size of a pointer.
const WordSize = unsafe.Sizeof(uintptr(0))

// An Interface is the two words of an interface value. Tag is a type descriptor
// or a method table. Data is the value itself if its type is [Type.Direct], and
// otherwise points to a box: a copy of the value that never changes.
type Interface struct{ Tag, Data unsafe.Pointer }

// A Slice is the three words of a slice.
type Slice struct {
	Data     unsafe.Pointer
	Len, Cap int
}

// WordsOf returns the words of v.
func WordsOf(v any) Interface { return *(*Interface)(unsafe.Pointer(&v)) }

// Value is the inverse of [WordsOf]. Tag must be a type descriptor.
func (w Interface) Value() any { return *(*any)(unsafe.Pointer(&w)) }

// Type returns the dynamic type of w, a non-nil interface of type static.
func (w Interface) Type(static reflect.Type) reflect.Type {
	return reflect.NewAt(static, unsafe.Pointer(&w)).Elem().Elem().Type()
}

// Tag returns the first word of an empty interface that holds a t.
func Tag(t reflect.Type) unsafe.Pointer { return (*Interface)(unsafe.Pointer(&t)).Data }

// Load returns the pointer stored at p.
func Load(p unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(p) }

// Store stores a pointer at p, through the garbage collector's write barrier.
func Store(p, word unsafe.Pointer) { *(*unsafe.Pointer)(p) = word }

// Scatter spreads the bits of an address over the low half of the result.
func Scatter(x uintptr) uintptr { return uintptr(uint64(x) * 0x9E3779B97F4A7C15 >> 32) }

// FuncID tells func values apart, closures of the same code included, for as long as
// they live. It is 0 for a nil one.
func FuncID(fn any) uintptr { return uintptr(WordsOf(fn).Data) }

// AtomicAt returns the first eight bytes of b, which must be aligned, as an atomic
// word. It is for memory that two processes share.
func AtomicAt(b []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer((*[8]byte)(b))) }

// A LogValue is the words of a slog.Value, whose constructors look inside their
// arguments and so cannot be given parts that are still being filled.
type LogValue struct {
	Number uint64
	Held   Interface
}
