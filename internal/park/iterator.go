package park

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync/atomic"

	"github.com/petermattis/goid"
)

// makers remembers Maker's answers, which take a microsecond or more to find.
var makers [1024]atomic.Pointer[made]

type made struct{ goroutine, maker int64 }

// Maker returns 0 unless it is called by the body of an iter.Pull iterator. That has a goroutine of
// its own, and Go does not say who is pulling it. The best clue is the id of the goroutine that
// called iter.Pull, which Maker returns.
func Maker() int64 {
	id := goid.Get()
	place := &makers[uint64(id)%uint64(len(makers))]
	m := place.Load()
	if m == nil || m.goroutine != id {
		if m = (&made{goroutine: id}); isCoroutine() {
			m.maker = creator()
		}
		place.Store(m)
	}
	return m.maker
}

// isCoroutine looks at the first function that the goroutine called. Only runtime.goexit is below it.
func isCoroutine() bool {
	for size := 32; ; size *= 8 {
		stack := make([]uintptr, size)
		if n := runtime.Callers(0, stack); n < size {
			return runtime.FuncForPC(stack[n-2]-1).Name() == "runtime.corostart"
		}
	}
}

// creator reads the line "created by F in goroutine N" of the stack trace.
func creator() int64 {
	_, rest, _ := bytes.Cut(debug.Stack(), []byte("\ncreated by "))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	id, _ := strconv.ParseInt(string(line[bytes.LastIndexByte(line, ' ')+1:]), 10, 64)
	return id
}
