package actor

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// TellAfter copies msg now, and tells it to the actor after d, even if the mailbox is full.
// An actor gets its timers' messages in the order that they come due, and if that is at the
// same time, in the order that they were set.
//
// Once stop has returned the message is not handled, even if it is in the mailbox or the stash.
// A handler that has started goes on. If the Ref is a cluster's and the message is on its way,
// stop waits until the actor's member has heard, or is lost.
//
// The timer also ends with its target. One that an actor sets ends with that actor's instance
// too, so a constructor can set one on every restart. A single message that had come due for
// another actor by then is still handled.
func (r *Ref[M, R]) TellAfter(d time.Duration, msg M) (stop func(), err error) {
	return r.schedule(d, 0, msg)
}

// TellEvery is TellAfter, repeated with a fresh copy each time. Ticks never pile up: those
// that come due while one is still in the mailbox or the stash are skipped. msg cannot hold a
// [Reply] or a future.State.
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
		p = self // as for any message from an actor to itself
	}
	own := setter == &p.node
	timers := p.ensureTimers()
	if timers == nil || p.queue.Closed() && (!own || !p.hasGrace()) {
		return nil, p.stoppedError()
	}
	t := &timer{timers: timers, interval: min(interval, longestDelay), index: -1}
	t.due = park.Now() + min(max(delay, 0), longestDelay)
	if msg, t.receipt, err = p.messages.Copy(msg); err != nil {
		return nil, err
	}
	stop = t.stop
	switch {
	case interval > 0 && t.receipt != nil:
		// %.0w wraps ErrMoved and leaves out its text, whose advice does not fit here.
		err = fmt.Errorf("actor: a repeated message cannot hold a State or a Reply, which can be used only once; use TellAfter%.0w", resolver.ErrMoved)
	case p.target() != nil:
		t.remote, err = p.target().NewTimerMessage(&msg, interval > 0)
		t.send, stop = t.sendRemote, t.stopRemote
	default:
		t.send = func() bool {
			defer p.box.Wake()
			e := envelope[M, R]{msg, noted[R](note{timer: t, receipt: t.receipt})}
			if p.queue.TryPush(e, queue.Overflow) == nil {
				return true
			}
			e.note.late = true // what an actor is given grace to finish may depend on its own timers
			return own && p.hasGrace() && p.queue.TryPush(e, queue.Continued) == nil
		}
	}
	if err != nil {
		t.receipt.Undo()
		return nil, err
	}
	if setter != nil {
		t.setter, t.outlives = setter.box.Context(), !own && interval == 0
		t.unhook = context.AfterFunc(t.setter, t.withdraw)
		if t.remote != nil && interval > 0 {
			setter.ensureAgenda().noteRemoteTicks(t)
		}
	}
	if !timers.add(t) {
		t.release()
	}
	return stop, nil
}

// openTick reports whether a timer's message is to be handled, and sets the next tick.
func (p *process[M, R]) openTick(e *envelope[M, R]) (ok bool) {
	t := e.note.timer
	// Messages after a graceful stop could keep the mailbox from ever being empty. One with a receipt
	// holds a Reply or a State, and so is unfinished work itself.
	needless := e.note.late && t.receipt == nil && !p.hasUnfinished()
	switch e.note.late = false; {
	case t.canceled(), needless:
		t.stop()
		return false
	case t.interval == 0:
		return !t.over.Swap(true)
	case t.stashed == e.note:
		t.stashed = nil
		return true
	}
	t.repeat()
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
// repeats goes back when the actor takes its message or, if the actor is elsewhere, has handled it.
type timer struct {
	timers   *timers // nil if it stands in for one on a cluster's Ref
	send     func() bool
	remote   remoteref.TimerMessage // nil unless the actor is elsewhere
	receipt  *deepcopy.Receipt
	interval time.Duration // 0 if it does not repeat
	stopped  atomic.Bool
	over     atomic.Bool // it has ended, or its only message has been taken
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

// repeat sets the next tick that is still to come.
func (t *timer) repeat() {
	now := park.Now()
	if t.due = now + t.interval - (now-t.due)%t.interval; !t.timers.add(t) {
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
		t.abandon()
	}
}

// release gives up a timer that will send nothing more.
func (t *timer) release() {
	t.over.Store(true)
	t.unhookSetter()
	t.abandon()
}

// abandon gives up the message, and the States and Replies in it.
func (t *timer) abandon() {
	if resolver.Abandon(t.receipt); t.remote != nil {
		t.remote.Recall()
	}
}

func (t *timer) unhookSetter() {
	if t.unhook != nil {
		t.unhook()
	}
}
