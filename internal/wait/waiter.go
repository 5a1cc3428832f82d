package wait

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Waiter is one blocked call. Its Link goes into the list of whatever it
// waits for.
type Waiter struct {
	Link
	token  chan struct{} // holds one wake-up
	state  atomic.Uint32 // awake, asleep or roused
	party  *Party
	sharer Sharer // fixed for the Waiter's life, since a late Wake reads it
}

// A Wake can arrive after its Waiter has been reused. That is a spurious
// wake-up, which every caller allows for.
var waiters = sync.Pool{New: func() any { return newWaiter(nil) }}

const (
	awake uint32 = iota
	asleep
	roused
)

// waking counts the Waiters that have been roused and do not run yet. It is a hint
// to spinners, whose peer is probably among them.
var waking atomic.Int32

func newWaiter(s Sharer) *Waiter {
	w := &Waiter{token: make(chan struct{}, 1), sharer: s}
	w.Waker, w.sharing = w, s != nil
	return w
}

// NewWaiter returns a Waiter for the calling goroutine, which is party or, if
// that is nil, no party.
func NewWaiter(party *Party) *Waiter {
	var w *Waiter
	if party != nil && party.Sharer != nil {
		w = newWaiter(party.Sharer)
	} else {
		w = waiters.Get().(*Waiter)
	}
	w.party = party
	return w
}

// Release recycles a Waiter that is in no list.
func (w *Waiter) Release() {
	if w.sharer == nil {
		w.party = nil
		waiters.Put(w)
	}
}

// Wake ends the current Park, or else the next one.
func (w *Waiter) Wake() {
	if w.state.CompareAndSwap(asleep, roused) {
		waking.Add(1)
	}
	select {
	case w.token <- struct{}{}:
	default:
	}
	if w.sharer != nil {
		w.sharer.Wake()
	}
}

// Park blocks until Wake, unless g is ready. It returns an error if ctx ends,
// or if this wait is chosen to break a cycle. A nil error may be spurious.
func (w *Waiter) Park(ctx context.Context, g Goal, rank Rank) error {
	if g.Ready() {
		return nil
	}
	if err := Reason(ctx); err != nil {
		return err
	}
	if w.party != nil {
		w.party.beginWait(w, g, rank)
	}
	w.Sleep(ctx)
	if w.party != nil {
		if err := w.party.endWait(); err != nil {
			return err
		}
	}
	return Reason(ctx)
}

// Sleep blocks until Wake or the end of ctx.
func (w *Waiter) Sleep(ctx context.Context) {
	refreshProcs()
	done := ctx.Done()
	if w.sharer != nil {
		if done != nil {
			defer context.AfterFunc(ctx, w.Wake)()
		}
		w.sharer.Suspend(w.takeToken)
		return
	}
	w.state.Store(asleep)
	defer func() {
		if w.state.Swap(awake) == roused {
			waking.Add(-1)
		}
	}()
	if done == nil {
		<-w.token
		return
	}
	select {
	case <-w.token:
	case <-done:
	}
}

func (w *Waiter) takeToken() bool {
	select {
	case <-w.token:
		return true
	default:
		return false
	}
}

// For blocks until ctx ends, letting any neighbours on the thread run.
func For(ctx context.Context) {
	w := NewWaiter(Current())
	defer w.Release()
	for ctx.Err() == nil {
		w.Sleep(ctx)
	}
}
