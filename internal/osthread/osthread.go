// Package osthread starts goroutines that own an OS thread for life, and keeps
// their number below the limit at which the Go runtime aborts the process.
package osthread

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
)

// ErrLimit reports that the Go runtime does not allow that many more threads.
var ErrLimit = errors.New("too many OS threads")

// mainID is the main thread, where the runtime initialises packages.
var mainID = ID()

var budget struct {
	sync.Mutex
	reserved int
}

// Reserve sets n threads aside. The caller gives each back with Release.
func Reserve(n int) error {
	budget.Lock()
	defer budget.Unlock()

	// The runtime offers no way to read its limit but to replace it.
	limit := debug.SetMaxThreads(math.MaxInt32)
	debug.SetMaxThreads(limit)

	// The rest of the program needs threads too: to run goroutines, to sit in
	// system calls, and to cover ours while they exit.
	headroom := limit/10 + 2*runtime.GOMAXPROCS(0) + 8
	if free := limit - headroom - budget.reserved; n > free {
		return fmt.Errorf("%w: %d wanted, %d left of the runtime's %d; use fewer, or raise the limit with debug.SetMaxThreads",
			ErrLimit, n, max(free, 0), limit)
	}
	budget.reserved += n
	return nil
}

// Release gives back n reserved threads.
func Release(n int) {
	budget.Lock()
	defer budget.Unlock()
	budget.reserved -= n
}

// Reserved returns how many threads are reserved.
func Reserved() int {
	budget.Lock()
	defer budget.Unlock()
	return budget.reserved
}

// Go runs fn on a thread of its own. The goroutine is never unlocked, so the
// runtime discards the thread, and whatever state fn left on it, when fn ends.
func Go(fn func()) { go pin(fn, nil) }

func pin(fn func(), pinned chan<- struct{}) {
	runtime.LockOSThread()
	if ID() == mainID {
		// The main thread cannot be discarded, and stands for the whole process
		// in /proc. Occupy it until another goroutine has a different one.
		elsewhere := make(chan struct{})
		go pin(fn, elsewhere)
		<-elsewhere
		runtime.UnlockOSThread()
		return
	}
	if pinned != nil {
		close(pinned)
	}
	fn()
}
