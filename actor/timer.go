package actor

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// TellAfter copies msg now, and tells it to the actor after d, even if the mailbox is full.
// An actor gets its timers' messages in the order that they come due, and if that is at the
// same time, in the order that they were set.
//
// Once stop has been called the message is not handled, even if it is in the mailbox or the stash.
// The timer also ends with its target. One that an actor sets ends with that actor's instance
// too, so a constructor can set one on every restart.
//
// If the Ref is a cluster's, and the caller is not that actor, a message that is due is sent
// as by Tell. Then stop does not take it back, and ticks are not skipped.
func (r *Ref[M, R]) TellAfter(d time.Duration, msg M) (stop func(), err error) {
	return r.schedule(d, 0, msg)
}

// TellEvery is TellAfter, repeated with a fresh copy each time. Ticks never pile up: those
// that come due while one is still in the mailbox or the stash are skipped.
func (r *Ref[M, R]) TellEvery(interval time.Duration, msg M) (stop func(), err error) {
	if interval <= 0 {
		return nil, fmt.Errorf("actor: interval of %v; use a positive one", interval)
	}
	return r.schedule(interval, interval, msg)
}

// longestDelay keeps sums of times from overflowing.
const longestDelay = 100 * 365 * 24 * time.Hour

func (r *Ref[M, R]) schedule(delay, interval time.Duration, msg M) (stop func(), err error) {
	if !r.valid() {
		return nil, errNoRef
	}
	p, setter := &r.process, nodeIn(mailbox.Current())
	if self := p.localSelf(); self != nil {
		p = self // whose mailbox a stop can reach
	}
	own := setter == &p.node
	timers := p.ensureTimers()
	if timers == nil || p.queue.Closed() && (!own || !p.hasGrace()) {
		return nil, p.stoppedError()
	}
	msg, receipt, err := p.messages.Copy(msg)
	if err != nil {
		return nil, err
	}
	if interval > 0 && receipt != nil {
		receipt.Undo()
		return nil, fmt.Errorf("actor: a repeated message cannot hold a State or a Reply: %w", resolver.ErrMoved)
	}

	t := &timer{timers: timers, interval: min(interval, longestDelay), receipt: receipt, index: -1}
	t.due = park.Now() + min(max(delay, 0), longestDelay)
	t.send = func() bool {
		defer p.box.Wake()
		e := envelope[M, R]{msg, noted[R](note{timer: t, receipt: receipt})}
		// What an actor is given grace to finish may depend on its own timers.
		return p.queue.TryPush(e, queue.Overflow) == nil || own && p.hasGrace() && p.queue.TryPush(e, queue.Continued) == nil
	}
	if setter != nil {
		t.setter, t.outlives = setter.box.Context(), !own && interval == 0
		t.unhook = context.AfterFunc(t.setter, t.withdraw)
	}
	if !timers.add(t) {
		t.release()
	}
	return t.stop, nil
}

// openTick reports whether a timer's message is to be handled, and sets the next tick.
func (p *process[M, R]) openTick(e *envelope[M, R]) (ok bool) {
	t := e.note.timer
	switch {
	case t.canceled():
		t.stop()
		return false
	case t.interval == 0:
		return !t.over.Swap(true)
	case t.stashed == e.note:
		t.stashed = nil
		return true
	}
	now := park.Now()
	if t.due = now + t.interval - (now-t.due)%t.interval; !t.timers.add(t) {
		t.release()
	}
	if t.stashed != nil {
		return false
	}
	p.box.Guard(func() {
		var err error
		if e.msg, _, err = p.messages.Recopy(e.msg); err != nil {
			p.unheard(err)
		}
		ok = err == nil
	}, p.box.Fail)
	return ok
}

// A timer is in its target's timers until it is due, and then in the mailbox. One that
// repeats goes back when the actor takes its message.
type timer struct {
	timers   *timers
	send     func() bool
	receipt  *deepcopy.Receipt
	interval time.Duration // 0 if it does not repeat
	stopped  atomic.Bool
	over     atomic.Bool // it has been stopped, or its only message has been taken
	stashed  *note       // of its tick in the target's stash; it belongs to the target's turn

	setter   context.Context // of the instance that set it, or nil
	unhook   func() bool     // stops watching setter
	outlives bool            // once sent, it is like any message from the setter

	// These are guarded by timers.mu while the timer is there.
	due    time.Duration
	serial uint64
	index  int // in the heap, or -1
}

func (t *timer) setterEnded() bool { return t.setter != nil && t.setter.Err() != nil }

// canceled reports whether a message that has been sent is to be ignored.
func (t *timer) canceled() bool { return t.stopped.Load() || !t.outlives && t.setterEnded() }

func (t *timer) stop() {
	if t.stopped.Store(true); !t.over.Swap(true) {
		t.timers.remove(t)
		t.release()
	}
}

// stash says that the message with the given note has been taken and put aside, so it can still be stopped.
func (t *timer) stash(n *note) {
	if t.interval > 0 {
		t.stashed = n
	} else if t.over.Store(false); t.stopped.Load() {
		t.stop()
	}
}

// withdraw ends a timer that is not due yet.
func (t *timer) withdraw() {
	if t.timers.remove(t) {
		resolver.Abandon(t.receipt)
	}
}

// release gives up a timer that will send nothing more.
func (t *timer) release() {
	t.unhookSetter()
	resolver.Abandon(t.receipt)
}

func (t *timer) unhookSetter() {
	if t.unhook != nil {
		t.unhook()
	}
}
