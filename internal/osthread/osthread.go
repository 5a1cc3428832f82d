// Package osthread starts goroutines that own an OS thread for life, and keeps
// their number below the limits at which the Go runtime aborts the process.
package osthread

import "runtime"

// mainID is the main thread, where the runtime initialises packages.
var mainID = ID()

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
	countRunning(1)
	defer countRunning(-1)
	fn()
}
