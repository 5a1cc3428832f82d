// Package mainthread runs actors on the process's main thread, which Cocoa, GLFW, SDL and other
// libraries insist on.
//
// Importing it locks the main goroutine to that thread. No other package of Cloister's does.
package mainthread

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/osthread"
)

// Packages are initialised on the main thread, and only a lock taken then keeps main there.
func init() { runtime.LockOSThread() }

var (
	mainID  = osthread.ID()
	running atomic.Bool
)

// Run calls fn on another goroutine, with a Group whose one thread is the main thread. Actors get
// there by actor.WithGroup(g). When fn returns, Run stops them as g.Close does, and then returns.
//
// Call it from main, or from TestMain. On any other goroutine, or inside another Run, it panics
// with an error that says so.
func Run(fn func(g *actor.Group)) {
	switch {
	case fn == nil:
		panic(errors.New("mainthread: the function is nil; pass one"))
	case osthread.ID() != mainID:
		panic(errors.New("mainthread: Run was called off the main goroutine; call it from main, or from TestMain"))
	case running.Swap(true):
		panic(errors.New("mainthread: Run was called inside Run; use the Group that the first gave its function"))
	}
	defer running.Store(false)

	thread := mailbox.NewShared()
	group, onExit := mailbox.GroupOn(thread)
	g, returned := group.(*actor.Group), make(chan struct{})
	go func() {
		defer func() {
			if v := recover(); v != nil {
				panic(v) // the program ends now, whatever its actors are doing
			}
			_ = g.Close(context.Background()) // nothing ends that wait
			close(returned)
		}()
		fn(g)
	}()
	thread.Serve()
	onExit()
	<-returned
}
