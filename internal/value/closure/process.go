package closure

import (
	"runtime"
	"runtime/debug"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
)

// process is the running program as a [site.Program].
type process struct{}

func (process) Code(addr uintptr, n int) []byte {
	// A linker's stubs lie just outside a module's Go code, so there is no telling
	// in advance what can be read.
	code := unsafe.Slice((*byte)(image.Pointer(addr)), n)
	if n == 0 || !readable(func() { touch(code) }) {
		return nil
	}
	return code
}

//go:noinline
func touch(b []byte) byte { return b[0] + b[len(b)-1] }

func (process) Word(addr uintptr) (word uintptr) {
	if addr%unsafe.Sizeof(word) == 0 && image.IsConstant(addr) {
		readable(func() { word = *(*uintptr)(image.Pointer(addr)) })
	}
	return word
}

func (process) FuncName(addr uintptr) string {
	if f := runtime.FuncForPC(addr); f != nil && f.Entry() == addr {
		return f.Name()
	}
	return ""
}

// readable calls read, and reports whether all the memory that it read was there.
func readable(read func()) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			if _, isFault := r.(interface{ Addr() uintptr }); !isFault {
				panic(r)
			}
		}
	}()
	read()
	return true
}
