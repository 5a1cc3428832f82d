// Package pinned runs Proto.Actor actors on locked OS threads. A [Cell] is one
// actor's mailbox, and a [Thread] serves one cell or many. One-shot threads,
// pool workers and typed actors are all cells, each with its own [Tenant].
package pinned

import (
	"context"
	"math"
	"runtime/pprof"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// A Thread gives turns to its cells on one OS thread. Only that thread touches
// its fields, ready apart.
type Thread struct {
	ready  queue.Queue[*Cell] // cells that want a turn, each at most once
	seat   wait.Seat
	shared bool
	onExit func()
	idle   wait.Spinner

	labels  context.Context              // the profiler labels in force
	used    bool                         // user code has run here
	replace bool                         // the cell is to go on with a fresh OS thread
	exiting *supervision.RemoteException // the Goexit that is unwinding this stack
	dead    []*fiber                     // see fiber.run
}

func newThread(onExit func()) *Thread {
	t := &Thread{onExit: onExit}
	t.ready.Init(math.MaxInt, nil)
	return t
}

// StartShared starts a thread for many cells, which the caller has reserved with
// osthread.Reserve. It calls onExit as it ends, after Close.
func StartShared(onExit func()) *Thread {
	t := newThread(onExit)
	t.shared = true
	osthread.Go(t.main)
	return t
}

// Close ends a thread whose cells have all stopped.
func (t *Thread) Close() { t.ready.Close() }

func (t *Thread) main() {
	t.seat.Take()
	t.serve()
}

// serve is the thread's loop.
//
// User code can call runtime.Goexit, which nothing cancels, and the thread would
// die with the goroutine. But locals must be closed on it, and neighbours depend
// on it, so the loop carries on inside the deferred call. The frames below are
// freed when the thread ends: for a thread of its own, at the restart.
func (t *Thread) serve() {
	finished := false
	defer func() {
		if finished {
			return
		}
		if bug := recover(); bug != nil {
			panic(bug) // user code's panics never get this far
		}
		t.exiting = nil
		t.serve()
	}()
	for !t.replace {
		c := t.next()
		if c == nil {
			break
		}
		if c.fiber != nil {
			t.resume(c)
		} else {
			c.turn()
		}
	}
	finished = true
	t.leave()
}

// next waits for a cell that wants a turn, and returns nil after Close. It does
// not spin: the last cell has, as it went idle.
func (t *Thread) next() (c *Cell) {
	for !t.ready.TryPop(&c) {
		if t.ready.Closed() {
			return nil
		}
		t.ready.AwaitItem()
	}
	return c
}

// enter makes c the party that runs here.
func (t *Thread) enter(c *Cell) {
	t.seat.Party = &c.party
	if t.labels != c.labels {
		t.labels = c.labels
		pprof.SetGoroutineLabels(c.labels)
	}
}

func (t *Thread) leave() {
	t.seat.Vacate()
	if t.replace {
		t.replace, t.used, t.labels = false, false, nil
		osthread.Go(t.main)
		return
	}
	osthread.Release(1)
	defer t.onExit()
	for _, f := range t.dead {
		defer f.stop()
	}
}
