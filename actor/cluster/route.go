package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/transport"
)

// A route is the inside of a Ref: it takes one member's messages to one actor, wherever that is.
//
// It keeps each message until the receiver says what has become of it. A member that no longer
// owns the actor bounces a message, and every one after it on the channel. The route then waits
// until all the earlier ones have been handled before it opens a channel to the new owner. So order
// holds across a move, and only what was certainly not delivered is ever sent again.
type route struct {
	member *Member
	to     actorID
	ref    any // the *actor.Ref, which lives as long as its route

	// window has an item for each message that is not yet handled, up to the size of the actor's
	// mailbox and the one in hand. It is the kind of queue that a mailbox is, so senders wait alike.
	window queue.Queue[struct{}]

	mu      sync.Mutex // guards the rest
	backlog []*message // in order
	sent    int        // how many of those are on the channel
	bounced int        // and how many of these have come back
	ids     idRange

	session      *session // nil unless a channel is open
	channel      uint64
	used         bool      // since the last tick
	stalledSince time.Time // zero unless it is in Member.stalled

	oldestAtTick uint64 // the id of the oldest message on the channel
	// overflowing has waited for room in a cycle, and need not again until a message has been handled.
	overflowing atomic.Pointer[deadlock.Node]

	life    *promise.Outcome                // of the instance that was last watched
	watched atomic.Pointer[promise.Outcome] // life, once its watch is in the backlog
	stopped error                           // set once an exported actor is known to have stopped
}

// enqueue accepts msg, unless it is plain already that nobody can take it. A timer's message then
// becomes a dead letter, unless the route has ended.
func (r *route) enqueue(msg *message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.refusal()
	if err == nil && r.session == nil && !ofTimer(msg.kind) {
		_, err = r.owner(r.member.view.Load())
	}
	if err != nil {
		return err
	}
	if msg.id, r.used = r.ids.next(r.member), true; msg.request != nil {
		msg.request.id = msg.id
	}
	for request := range msg.requests {
		request.route = r
		request.asker.SentAs(request)
	}
	r.backlog = append(r.backlog, msg)
	if msg.kind == recAsk {
		msg.request.follow()
	}
	r.flush()
	return nil
}

// refusal returns nil, or why the route will never take another message. mu is held.
func (r *route) refusal() (err error) {
	switch {
	case r.stopped != nil:
		return r.stopped
	case r.member.draining.Load():
		return r.unavailable(errLeft)
	case len(r.to.id) > maxIDSize:
		return fmt.Errorf("cluster: the id of a %s has %d bytes; use at most %d", r.to.kind, len(r.to.id), maxIDSize)
	case r.session == nil && r.to.exported() || r.member.ctx.Err() != nil:
		_, err = r.owner(r.member.view.Load())
	}
	return err
}

func (r *route) unavailable(why error) error {
	return fmt.Errorf("%w to %s: %w", ErrUnavailable, r.to, why)
}

// owner returns the member to send to, or why there is none.
func (r *route) owner(v *view) (*peer, error) {
	switch p := v.owner(r.to); {
	case r.member.ctx.Err() != nil:
		return nil, r.unavailable(context.Cause(r.member.ctx))
	case p != nil:
		return p, nil
	case r.to.exported():
		return nil, r.unavailable(r.to.stoppedError(ErrMemberLost))
	}
	return nil, r.unavailable(fmt.Errorf("no member runs the kind %q; have one join with it in its Config.Kinds", r.to.kind))
}

// flush sends what it can of the backlog. mu is held.
func (r *route) flush() {
	for r.sent < len(r.backlog) && r.bounced == 0 && (r.session != nil || r.connect()) {
		switch msg := r.backlog[r.sent]; {
		case msg.ctx.Err() != nil:
			r.finish(r.sent, context.Cause(msg.ctx))
		case r.session.post(r.channel, msg):
			r.sent++
		default:
			return // the session is closing, and will call disconnect
		}
	}
}

// connect opens a channel, and reports whether it could. If not, the backlog waits in
// Member.stalled, or has failed. mu is held.
func (r *route) connect() bool {
	m := r.member
	if r.stalledSince.IsZero() {
		r.stalledSince = time.Now()
		m.stalled.Store(r, true) // first, so that no change goes unseen
	}
	v := m.view.Load()
	p, err := r.owner(v)
	if err == nil {
		// A member with another view would only bounce the messages.
		if s := p.session.Load(); s != nil && (r.to.exported() || p.view.Load() == v.hash) {
			r.session, r.channel = s.open(r)
		}
		if r.session == nil {
			if time.Since(r.stalledSince) < m.cfg.patience() {
				return false
			}
			err = r.unavailable(fmt.Errorf("its member, %s, has been out of reach or step for %v", p.address, m.cfg.patience()))
		}
	}
	for err != nil && len(r.backlog) > 0 {
		r.finish(0, err)
	}
	r.stalledSince = time.Time{}
	m.stalled.Delete(r)
	return err == nil
}

func (m *Member) retryStalled() {
	for key := range m.stalled.Range {
		r := key.(*route)
		r.mu.Lock()
		r.flush()
		r.mu.Unlock()
	}
}

// finish takes a message off the backlog, and fails it unless err is nil. mu is held.
func (r *route) finish(i int, err error) {
	msg := r.backlog[i]
	if i == 0 {
		r.backlog[0], r.backlog = nil, r.backlog[1:]
	} else {
		r.backlog = slices.Delete(r.backlog, i, i+1)
	}
	if i < r.sent {
		r.sent--
	}
	if msg.kind == recTell || msg.kind == recAsk {
		r.window.TryPop(new(struct{}))
	}
	if r.overflowing.Load() != nil {
		r.overflowing.Store(nil)
	}
	if err != nil {
		msg.fail(r, err)
	} else {
		msg.release()
	}
}

// acknowledge takes the receiver's word on messages, and reports whether that made sense.
func (r *route) acknowledge(s *session, kind transport.Kind, f *transport.Fields) bool {
	id, count := f.Number(), uint64(1)
	var err error
	switch kind {
	case recHandled:
		count = f.Number()
	case recDropped:
		err = parseError(f.Rest)
	default:
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := slices.BinarySearchFunc(r.backlog[:r.sent], id, (*message).compareID)
	for ; count > 0; id, count = id+1, count-1 {
		switch {
		case r.session != s || i >= r.sent || r.backlog[i].id != id || r.backlog[i].bounced:
			return false
		case kind == recBounced:
			r.backlog[i].takeBack()
			r.bounced++
		default:
			r.noteStopped(err)
			r.finish(i, err)
		}
	}
	if r.bounced > 0 && r.bounced == r.sent {
		r.closeChannel()
		r.flush()
	}
	return true
}

// closeChannel is called when all that remains on the channel has bounced. mu is held.
func (r *route) closeChannel() {
	r.session.closeChannel(r.channel)
	for _, msg := range r.backlog[:r.sent] {
		msg.bounced = false
	}
	r.session, r.sent, r.bounced = nil, 0, 0
}

// disconnect follows the end of s. The messages on it fail with lost, unless they are known to
// be undelivered.
func (r *route) disconnect(s *session, lost error, undelivered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session != s {
		return
	}
	for i := 0; i < r.sent; {
		if msg := r.backlog[i]; msg.bounced || undelivered {
			msg.takeBack()
			i++
		} else {
			r.finish(i, lost)
		}
	}
	r.closeChannel()
	r.flush()
}

// closeIfIdle lets go of a route that has not been used for a tick.
func (r *route) closeIfIdle(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == s && !r.used && len(r.backlog) == 0 {
		r.closeChannel()
		r.backlog = nil
		r.window.Trim()
	}
	r.used = false
}

// busy reports whether a message is under way, other than a request that has its outcome already.
func (r *route) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.backlog, func(m *message) bool { return m.request == nil || !m.request.settled.Load() })
}
