package osthread

import (
	"iter"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/closure"
)

// LockCounts says how many times a thread is locked to its goroutine. The runtime
// aborts if an iter.Pull iterator is resumed with other counts than it was made with.
type LockCounts struct {
	External uint32 // by runtime.LockOSThread
	Internal uint32 // by the runtime, as during a call from C
}

// Locks returns the counts that the runtime keeps for the caller's thread. They
// change as the thread is locked and unlocked, and only that thread may read them.
// It returns nil if the thread is not locked, or the counts cannot be found.
func Locks() *LockCounts {
	offset := countsOffset()
	if offset < 0 {
		return nil
	}
	c := newCoroutine()
	if c.thread == nil {
		return nil
	}
	return (*LockCounts)(unsafe.Add(c.thread, offset))
}

// A coroutine has the fields of runtime.coro, which iter.Pull makes. That is the
// one place where the runtime gives away the address of a thread's record.
type coroutine struct {
	_, _   uintptr
	thread unsafe.Pointer // nil unless the thread is locked
	counts LockCounts
}

// pullState calls read with the state of a new iterator, if that can be found.
func pullState(read func(unsafe.Pointer)) {
	_, stop := iter.Pull(func(func(struct{}) bool) {})
	defer stop()
	fn := closure.Descriptor(stop)
	if layout, err := closure.Layout(closure.Code(fn)); err == nil {
		for f := range layout.Fields() {
			if f.Type.String() == "*iter.coro" {
				read(*(*unsafe.Pointer)(unsafe.Add(fn, f.Offset)))
			}
		}
	}
}

// newCoroutine may be called once countsOffset has checked the fields.
func newCoroutine() (c coroutine) {
	pullState(func(p unsafe.Pointer) { c = *(*coroutine)(p) })
	return c
}

// countsOffset is the place of the counts in a thread's record, or -1. It locks a
// thread an unlikely number of times, twice over, and sees which word keeps step.
var countsOffset = sync.OnceValue(func() int {
	const (
		times    = 1237
		searched = 1280 // bytes; the record is longer on every system
	)
	lock := func() (counts LockCounts) {
		for range times {
			runtime.LockOSThread()
		}
		pullState(func(p unsafe.Pointer) { counts = *(*LockCounts)(unsafe.Add(p, unsafe.Offsetof(coroutine{}.counts))) })
		return counts
	}
	first := lock()
	defer func() {
		for range 2 * times {
			runtime.UnlockOSThread()
		}
	}()
	found := -1
	var thread unsafe.Pointer
	if first.External >= times {
		thread = newCoroutine().thread
	}
	for offset := 0; thread != nil && offset < searched && found < 0; offset += 4 {
		if countsAt(thread, offset) == first {
			found = offset
		}
	}
	if second := lock(); found < 0 || second.External != first.External+times || countsAt(thread, found) != second {
		return -1
	}
	return found
})

//go:norace
func countsAt(thread unsafe.Pointer, offset int) LockCounts {
	return *(*LockCounts)(unsafe.Add(thread, offset))
}
