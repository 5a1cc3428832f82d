package park

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
)

// A Goal is what a call waits for.
type Goal interface{ Ready() bool }

// A Waiter is one sleep. Its Link goes into the list of whatever it waits for.
type Waiter struct {
	Link
	// CanHelp is that of deadlock.Wait.
	CanHelp func() bool

	caller *Caller
	state  atomic.Uint32
	cond   sync.Cond     // what it sleeps on, unless a context can end the sleep
	signal chan struct{} // and if one can
	rested bool          // the sleep is over, and so is the Wake that ended it
}

// A Waiter's states. The sleeper and the waker each swap in their own, so the second to come
// knows of the first.
const (
	awake uint32 = iota
	onCond
	onSignal
	woken
)

// Waiters are reused, so they keep no channel: one made in a testing/synctest bubble cannot
// be used outside it.
var waiters = sync.Pool{New: func() any {
	w := new(Waiter)
	w.Waker, w.cond.L = w, (*ticket)(w)
	return w
}}

// ticket stands in for the lock of a Waiter's Cond. Cond.Wait calls Unlock once no Signal
// can be lost, which is the moment to say that the Waiter sleeps.
type ticket Waiter

// Lock orders the Wake before what the sleeper does next, which a Cond leaves to its lock.
func (t *ticket) Lock() { t.state.Load() }

func (t *ticket) Unlock() {
	if !t.state.CompareAndSwap(awake, onCond) {
		t.cond.Signal()
	}
}

// NewWaiter returns a Waiter for the calling goroutine, whose Caller is c or nil.
func NewWaiter(c *Caller) *Waiter {
	w := waiters.Get().(*Waiter)
	w.caller, w.shared = c, !c.MaySpin()
	return w
}

// WokenByList reports whether the sleep was ended by the list, which has then removed the
// Link. It can tell only without a Caller: then nobody else calls Wake.
func (w *Waiter) WokenByList() bool { return w.rested && w.caller == nil }

// Release recycles a Waiter that is in no list, if no Wake can still be on its way.
func (w *Waiter) Release() {
	if w.WokenByList() {
		w.state, w.signal, w.rested = atomic.Uint32{}, nil, false
		waiters.Put(w)
	}
}

func (w *Waiter) isWoken() bool { return w.state.Load() == woken }

// Wake ends the sleep, or prevents it.
func (w *Waiter) Wake() {
	shared := w.shared
	switch w.state.Swap(woken) {
	case onCond:
		w.cond.Signal()
	case onSignal:
		close(w.signal)
	}
	if shared {
		w.caller.Sharer.Wake()
	}
}

// Sleep blocks until Wake, unless goal is ready. It returns an error if ctx has ended, or
// if this wait is chosen to break a cycle through source. Nil may be spurious.
func (w *Waiter) Sleep(ctx context.Context, goal Goal, source deadlock.Source, rank deadlock.Rank) error {
	c := w.caller
	if err := Reason(ctx); err != nil || goal.Ready() {
		return err
	}
	if c == nil {
		w.block(ctx)
		return Reason(ctx)
	}

	suspend := w.shared && c.Sharer.CanSuspend()
	if w.shared && !suspend {
		c.Holder.Store(&c.Node)
		defer c.Holder.Store(nil)
	}
	c.Begin(&deadlock.Wait{Goal: goal, Source: source, Rank: rank, CanHelp: w.CanHelp, Waker: w})
	if suspend {
		w.suspend(ctx)
	} else {
		w.block(ctx)
	}
	verdict := c.End()
	if err := Reason(ctx); err != nil {
		return err
	}
	return verdict
}

func (w *Waiter) suspend(ctx context.Context) {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, w.Wake)()
	}
	w.caller.Sharer.Suspend(w.isWoken)
}

func (w *Waiter) block(ctx context.Context) {
	done := ctx.Done()
	if done == nil {
		w.cond.Wait()
		w.rested = true
		return
	}
	if w.signal = make(chan struct{}); w.state.CompareAndSwap(awake, onSignal) {
		select {
		case <-w.signal:
			w.rested = true
		case <-done:
		}
	}
}
