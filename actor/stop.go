package actor

import (
	"context"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/queue"
)

// A Drainer is an actor that has something to do before a graceful stop reaches its children.
type Drainer interface {
	// OnDrain is called after [Ref.Stop], when the actor has handled the messages that it had
	// accepted. Its children still take messages, and it will handle those that they send back.
	// It is not called for StopNow, a failure or a restart.
	OnDrain(ctx context.Context)
}

// drain begins a graceful stop. That closes the mailbox, and the turn does the rest (windDown).
func (n *node) drain() {
	messages := n.typed()
	messages.close()
	n.mu.Lock()
	vacant := n.vacant
	n.mu.Unlock()
	if vacant && messages.Len() == 0 {
		n.box.Stop() // which it sees even while it waits to restart
	} else {
		n.box.Wake()
	}
	if vacant {
		n.skipRestartOrder()
	}
}

// drainWithin is drain, but first allows grace for what the actor has left unfinished.
func (n *node) drainWithin(grace time.Duration) {
	n.mu.Lock()
	n.more().graceEnds = time.Now().Add(grace)
	n.mu.Unlock()
	n.drain()
}

// inGrace reports whether a graceful stop is to wait for unfinished work.
func (n *node) inGrace() bool { return n.hasGrace() && n.hasUnfinished() }

// hasGrace reports whether the time that drainWithin allowed is still running.
func (n *node) hasGrace() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rare != nil && !n.abrupt && time.Now().Before(n.rare.graceEnds)
}

// hasUnfinished reports whether the actor has a stash, a callback or a Reply outstanding.
func (n *node) hasUnfinished() bool {
	return n.agenda != nil && n.agenda.hasStash() || n.box.HasPending()
}

// gracePoll is how often inGrace is asked, since nothing tells an actor that its Reply has been given.
const gracePoll = 10 * time.Millisecond

// windDown takes the next step of a graceful stop, when the mailbox is closed and empty.
func (n *node) windDown() {
	if a := n.agenda; a != nil && a.stopping != nil {
		n.typed().awaitMessage(context.Background(), a.stopping)
	} else if n.inGrace() {
		ctx, cancel := context.WithTimeout(context.Background(), gracePoll)
		defer cancel()
		n.typed().awaitMessage(ctx, nil)
	} else if !n.stopNextChild() && n.typed().Len() == 0 { // a child may have reported and gone
		n.box.Stop()
	}
}

// stopNextChild calls OnDrain if that is due, and has the youngest child stop gracefully. It
// reports false if there was neither to do. Once the child has stopped, and so after its last
// message, it is called again.
func (n *node) stopNextChild() (busy bool) {
	if a := n.agenda; a != nil && a.stopping != nil {
		return true
	}
	if hook, ok := n.typed().actor().(Drainer); ok && !n.ensureAgenda().draining && !n.isAbrupt() {
		n.agenda.draining, busy = true, true
		n.box.Guard(func() { hook.OnDrain(n.box.Context()) }, nil)
	}
	child := n.nextToStop()
	if child == nil {
		return busy
	}
	a := n.ensureAgenda()
	a.stopping = child
	if n.isAbrupt() {
		child.abort(nil)
	} else {
		child.drain()
	}
	child.onDone(func() {
		n.typed().push(func() {
			if a.stopping == child {
				a.stopping = nil
				n.stopNextChild()
			}
		}, queue.Continued)
	})
	return true
}

func (n *node) isAbrupt() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.abrupt
}

// nextToStop returns the youngest child, or nil. There will be no new one.
func (n *node) nextToStop() *node {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.between = true; n.youngest != nil || n.rare != nil {
		n.more().awaited = n.youngest
	}
	return n.youngest
}

// awaitMessage implements typed.
func (p *process[M, R]) awaitMessage(ctx context.Context, source deadlock.Source) {
	// However it ends, the turn looks again.
	_ = p.queue.Items.Sleep(ctx, p.box.Caller(), (*anyMessage[M, R])(p), source, deadlock.ForChild, false)
}

type anyMessage[M, R any] process[M, R]

func (g *anyMessage[M, R]) Ready() bool { return g.queue.HasItem() }

// admitReport lets a descendant's message into a mailbox that a graceful stop has closed.
func (p *process[M, R]) admitReport(ctx context.Context, e envelope[M, R]) bool {
	if !p.isAbove(nodeIn(mailbox.Current())) && !p.isAbove(nodeOf(ctx)) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.abrupt || p.sealed {
		return false
	}
	if r := p.more(); !r.reported {
		// Reports could keep the mailbox from ever being empty.
		r.reported = true
		p.push(p.stopDespiteReports, queue.Continued)
	}
	return p.queue.TryPush(e, queue.Continued) == nil
}

func (n *node) stopDespiteReports() {
	if !n.inGrace() {
		n.stopNextChild()
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.more().reported = false // so that the next report asks again
}

// isAbove reports whether other, which may be nil, is a descendant of n.
func (n *node) isAbove(other *node) bool {
	for other != nil {
		if other = other.parent; other == n {
			return true
		}
	}
	return false
}

var errHalted = fmt.Errorf("%w without draining, by StopNow or because of a failure: %w", ErrStopped, context.Canceled)

// abort has the actor stop after the message that it is handling. The first cause is kept.
func (n *node) abort(cause error) {
	for n != nil {
		n.mu.Lock()
		r := n.more()
		if n.abrupt = true; r.cause == nil {
			r.cause = cause
		}
		awaited, restarting := r.awaited, n.vacant || r.lastFail != nil
		n.mu.Unlock()
		n.typed().close()
		n.box.Stop()
		n.box.Halt(errHalted)
		if restarting {
			n.skipRestartOrder()
		}
		n, cause = awaited, nil
	}
}

// abortChildren stops them one at a time, youngest first, without draining.
func (n *node) abortChildren() {
	for child := n.nextToStop(); child != nil; child = n.nextToStop() {
		child.abort(nil)
		await.Outlast(&child.done.Latch, child.milestone())
	}
}
