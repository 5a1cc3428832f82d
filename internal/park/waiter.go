package park

import (
	"context"
	"sync"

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

	mu     sync.Mutex // guards the rest
	cond   sync.Cond
	woken  bool
	signal chan struct{} // closed by Wake; made only if a context can end the sleep
}

// Waiters are reused, so they keep no channel: one made in a testing/synctest bubble
// cannot be used outside it.
var waiters = sync.Pool{New: func() any {
	w := new(Waiter)
	w.Waker, w.cond.L = w, &w.mu
	return w
}}

// NewWaiter returns a Waiter for the calling goroutine, whose Caller is c or nil.
func NewWaiter(c *Caller) *Waiter {
	w := waiters.Get().(*Waiter)
	w.caller, w.shared = c, !c.MaySpin()
	return w
}

// Release recycles a Waiter that is in no list, if no Wake can still be on its way.
// One comes from the list, and for a Caller any number from elsewhere.
func (w *Waiter) Release() {
	if w.caller == nil && w.isWoken() {
		w.woken, w.signal = false, nil
		waiters.Put(w)
	}
}

func (w *Waiter) isWoken() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.woken
}

// Wake ends the sleep, or prevents it.
func (w *Waiter) Wake() {
	shared := w.shared
	w.mu.Lock()
	if w.signal == nil {
		w.cond.Signal()
	} else if !w.woken {
		close(w.signal)
	}
	w.woken = true
	w.mu.Unlock()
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
	w.mu.Lock()
	for done == nil && !w.woken {
		w.cond.Wait()
	}
	if w.woken {
		w.mu.Unlock()
		return
	}
	signal := make(chan struct{})
	w.signal = signal
	w.mu.Unlock()
	select {
	case <-signal:
	case <-done:
	}
}
