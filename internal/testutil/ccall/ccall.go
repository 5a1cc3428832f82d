//go:build cgo && ccall

// Package ccall calls Go functions from C, as a C library calls its callbacks. Only tests
// with the build tag ccall use it, so that nothing else needs a C compiler.
package ccall

// #include <stdint.h>
// extern void runHandle(uintptr_t);
// static inline void callBack(uintptr_t handle) { runHandle(handle); }
import "C"

import "runtime/cgo"

// Through calls C, which calls fn.
func Through(fn func()) {
	handle := cgo.NewHandle(fn)
	defer handle.Delete()
	C.callBack(C.uintptr_t(handle))
}

//export runHandle
func runHandle(handle C.uintptr_t) { cgo.Handle(handle).Value().(func())() }
