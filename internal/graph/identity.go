package graph

import (
	"sync/atomic"
	"unsafe"
)

// FuncID tells func values apart, closures of the same code included, for as long as
// they live. It is 0 for a nil one.
func FuncID(fn any) uintptr { return uintptr(wordsOf(fn).data) }

// AtomicAt returns the first eight bytes of b, which must be aligned, as an atomic
// word. It is for memory that two processes share.
func AtomicAt(b []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer((*[8]byte)(b))) }
