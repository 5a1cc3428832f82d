package actor

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/supervision"
)

// A restartOrder takes siblings through a restart together: they stop youngest first, and
// then start oldest first.
//
// The parent cannot do that, since it may be waiting for one of them. So each member, as it
// finishes its step, hands on to the next, and one that is early waits at its gate. A member
// goes on handling messages until it is its turn to stop, unless it has failed.
//
// The parent's mu guards it.
type restartOrder struct {
	members map[*node]*member
	toStop  []*member // the last is stopping
	toStart []*member // the last is starting, once toStop is empty
	current atomic.Pointer[node]
}

type member struct {
	*node
	cause error
	delay time.Duration

	stopped bool
	skips   bool             // it is to stop for good, and waits for nobody
	left    bool             // it has started again, or stopped for good
	gate    *promise.Outcome // set while it waits
}

// restartSiblings has the siblings that strategy names restart with n, which has failed.
func (n *node) restartSiblings(strategy supervision.Strategy, cause error, delay time.Duration) {
	parent := n.parent
	parent.mu.Lock()
	defer parent.mu.Unlock()
	r := parent.more()
	if r.order == nil {
		r.order = &restartOrder{members: map[*node]*member{}}
	}
	// Those that an earlier failure has left in the order stay there.
	o, included := r.order, true
	o.toStop, o.toStart = nil, nil
	for sibling := parent.youngest; sibling != nil; sibling = sibling.older {
		m := o.members[sibling]
		if included {
			if m == nil {
				m = &member{node: sibling}
				o.members[sibling] = m
			}
			m.cause, m.delay, m.stopped = cause, delay, false
		}
		if m != nil {
			o.toStart = append(o.toStart, m)
		}
		included = included && (sibling != n || strategy == supervision.OneForAll)
	}
	for i := len(o.toStart) - 1; i >= 0; i-- {
		o.toStop = append(o.toStop, o.toStart[i])
	}
	o.advance()
}

// advance lets the next member take its step.
func (o *restartOrder) advance() {
	for ; len(o.toStop) > 0; o.toStop = o.toStop[:len(o.toStop)-1] {
		if m := o.toStop[len(o.toStop)-1]; !m.left && !m.stopped && m.askToStop() {
			o.release(m)
			return
		}
	}
	for ; len(o.toStart) > 0; o.toStart = o.toStart[:len(o.toStart)-1] {
		if m := o.toStart[len(o.toStart)-1]; !m.left {
			o.release(m)
			return
		}
	}
	o.toStop, o.toStart = nil, nil
	o.current.Store(nil)
}

// askToStop reports false if the member has no instance to stop.
func (m *member) askToStop() bool {
	m.mu.Lock()
	if m.stopped = m.vacant; !m.vacant && m.more().lastFail == nil {
		m.rare.lastFail = m.cause
	}
	m.mu.Unlock()
	if !m.stopped {
		m.box.Restart(m.delay)
	}
	return !m.stopped
}

func (o *restartOrder) release(m *member) {
	o.current.Store(m.node)
	m.openGate()
	// Those that are waiting now depend on m, which may be waiting for one of them.
	if caller := m.box.Caller(); caller.WaitingFor() != nil {
		go caller.Recheck()
	}
}

func (m *member) openGate() {
	if m.gate != nil {
		m.gate.Settle(nil)
		m.gate = nil
	}
}

// remove takes out a child that has started again or stopped for good. Nil has no members.
func (o *restartOrder) remove(child *node) {
	if m := o.member(child); m != nil {
		m.left = true
		delete(o.members, child)
		o.advance()
	}
}

func (o *restartOrder) member(child *node) *member {
	if o == nil {
		return nil
	}
	return o.members[child]
}

// Stuck implements deadlock.Source.
func (o *restartOrder) Stuck(s *deadlock.Search) bool {
	current := o.current.Load()
	return current != nil && current.Stuck(s)
}

// inOrder calls fn under the parent's lock, with n's place in its restartOrder or else nils.
func (n *node) inOrder(fn func(*restartOrder, *member)) {
	var o *restartOrder
	if parent := n.parent; parent != nil {
		parent.mu.Lock()
		defer parent.mu.Unlock()
		if parent.rare != nil {
			o = parent.rare.order
		}
	}
	fn(o, o.member(n))
}

// awaitTurnToStop holds an actor that has failed until its younger siblings have stopped. If
// one of them is asking it something, that gets ErrDeadlock.
func (n *node) awaitTurnToStop() {
	var gate *promise.Outcome
	var source deadlock.Source
	n.inOrder(func(o *restartOrder, m *member) {
		if m != nil && !m.stopped && !m.skips && o.current.Load() != n {
			m.gate = new(promise.Outcome)
			gate, source = m.gate, o
		}
	})
	if gate != nil {
		await.Outlast(&gate.Latch, source)
	}
}

// vacate records that an instance has ended for a restart.
func (n *node) vacate() {
	n.inOrder(func(o *restartOrder, m *member) {
		n.mu.Lock()
		n.vacant = true
		n.mu.Unlock()
		if m != nil {
			m.stopped = true
			o.advance()
		}
	})
}

// awaitTurnToStart holds an actor until its older siblings have started, unless they are
// waiting for it. It reports false if the actor has been told to stop meanwhile.
func (n *node) awaitTurnToStart() bool {
	for inCycle := false; ; {
		var gate *promise.Outcome
		var source deadlock.Source
		n.inOrder(func(o *restartOrder, m *member) {
			if m != nil && !m.skips && !inCycle && (len(o.toStop) > 0 || o.current.Load() != n) {
				m.gate = new(promise.Outcome)
				gate, source = m.gate, o
				return
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			n.between, n.deaf, n.vacant = false, false, false
			n.more().restarted++
			n.rare.lastFail = nil
		})
		if gate == nil {
			n.cfg.meters.restarted(n)
			return !n.box.Signaled()
		}
		inCycle = await.Until(context.Background(), &gate.Latch, source, deadlock.ForStop) != nil
	}
}

// passTurnToStart records that the next instance has begun.
func (n *node) passTurnToStart() {
	n.inOrder(func(o *restartOrder, m *member) {
		if m != nil && m.stopped { // or else another failure has it stop again
			o.remove(n)
		}
	})
}

// skipRestartOrder keeps an actor that is to stop for good from waiting for its siblings.
func (n *node) skipRestartOrder() {
	n.inOrder(func(_ *restartOrder, m *member) {
		if m != nil {
			m.skips = true
			m.openGate()
		}
	})
}
