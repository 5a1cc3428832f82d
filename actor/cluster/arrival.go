package cluster

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
)

// A channel is the receiving end of a route.
type channel struct {
	number      uint64
	to          actorID
	messageType reflect.Type    // nil if no such actor is here
	err         error           // what each message gets
	exported    remoteref.Actor // nil for a Kind's actor
	slot        *slot           // where the last message went; the reader's own
	bouncing    atomic.Bool
}

// openChannel finds the actor that a peer names. Only a kind that this member runs, or an actor
// whose Ref it has sent, can be found.
func (m *Member) openChannel(number uint64, to actorID, types string) *channel {
	c := &channel{number: number, to: to}
	var refType reflect.Type
	if k := m.kinds[to.kind]; k != nil {
		refType = k.refType
	} else if c.exported = m.exports.find(to); c.exported != nil {
		refType = reflect.TypeOf(c.exported.Ref())
	} else if to.exported() {
		c.err = to.stoppedError(nil)
		return c
	} else {
		c.err = fmt.Errorf("%w: %s does not run the kind %q", ErrUnavailable, m.Address(), to.kind)
		return c
	}
	if c.messageType = remoteref.TypesOf(refType)[0]; types != fingerprint(refType) {
		c.err = fmt.Errorf("%w: on %s, %s is a %v, and the sender has other message or reply types or defines them differently; "+
			"build both with one definition", ErrTypeMismatch, m.Address(), to, refType)
	}
	return c
}

// An arrival is a message that has come on a channel. It is acknowledged once: by Handled,
// Stashed, refuse or bounce.
type arrival struct {
	remoteref.Incoming
	kind    transport.Kind
	stashed bool // it is a timer's, and its sender has been told that it is in the stash
	id      uint64
	session *session
	channel *channel
	asker   *remoteAsker   // nil for a Tell
	replies []*remoteAsker // of the Replies in the value
}

// arrivals has those of Tells that have been handled. Nothing may use one once an actor has it.
var arrivals = sync.Pool{New: func() any { return new(arrival) }}

func (s *session) receive(kind transport.Kind, c *channel, body []byte) error {
	f := transport.Fields{Rest: body}
	a := arrivals.Get().(*arrival)
	a.kind, a.id, a.session, a.channel = kind, f.Number(), s, c
	ctx, deadline, value, err := transport.ParseContext(f.Rest)
	if err != nil || c == nil {
		return transport.ErrProtocol
	}
	if a.Context, a.Sender = ctx, a; kind != recTell {
		a.asker = &remoteAsker{session: s, channel: c, id: a.id, handler: &a.Context, deadline: deadline, kind: kind}
		a.Context, a.asker.cancel = context.WithCancelCause(ctx)
		if a.OfTimer = ofTimer(kind); !a.OfTimer {
			a.Asker = a.asker
		}
	}
	if !s.admit(a) {
		return nil // the goodbye will say that it was not delivered
	}

	if err = c.err; err == nil && forHandler(kind) {
		err = a.decode(value)
	}
	switch {
	case c.to.exported() && s.member.draining.Load():
		a.refuse(fmt.Errorf("%w to %s: %w", ErrUnavailable, c.to, c.to.stoppedError(ErrMemberLost)))
	case c.to.exported() && c.exported == nil && !forHandler(kind):
		a.answerStopped(nil)
	case err != nil:
		a.refuse(err)
	case c.exported == nil:
		s.member.deliver(a)
	case !a.offer(c.exported):
		a.refuse(c.to.stoppedError(c.exported.Done().Err()))
	}
	return nil
}

// admit counts a message, and reports false if the session takes no more.
func (s *session) admit(a *arrival) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.muted || s.leaving {
		return false
	}
	if s.unhandled++; a.asker != nil {
		s.askers[a.id] = a.asker
	}
	return true
}

func (a *arrival) decode(data []byte) error {
	a.Value = reflect.New(a.channel.messageType).Interface()
	replies, err := a.session.decode(data, a.Value, a.channel)
	if a.replies, a.HasReplies = replies, len(replies) > 0; err != nil {
		return fmt.Errorf("cluster: the message to %s on %s: %w", a.channel.to, a.session.member.Address(), err)
	}
	return nil
}

// offer gives the message to an actor, and reports false if that is stopping and cannot take it.
func (a *arrival) offer(to remoteref.Actor) bool {
	if forHandler(a.kind) {
		return to.Accept(&a.Incoming)
	}
	switch a.kind {
	case recStop:
		to.Drain(0)
	case recStopNow:
		to.Abort(nil)
	default:
	}
	a.Handled(nil)
	go func() {
		select {
		case <-to.Done().Done():
			a.answerCause(to.Done().Err())
		case <-a.Context.Done():
		}
	}()
	return true
}

// answerStopped ends a watch or a stop whose actor is not running.
func (a *arrival) answerStopped(cause error) {
	a.Handled(nil)
	a.answerCause(cause)
}

func (a *arrival) answerCause(cause error) {
	if a.kind != recWatch {
		cause = nil // a Stop succeeds however the actor ends
	}
	a.asker.Answer(&cause, nil)
}

// Handled implements remoteref.Sender, as does Stashed. An Ask that was dropped has had its answer.
func (a *arrival) Handled(dropped error) {
	switch {
	case a.stashed:
	case dropped != nil && a.kind != recAsk:
		a.refuse(dropped)
		return
	default:
		a.session.noteHandled(a.channel.number, a.id)
	}
	switch a.kind {
	case recTell:
		*a = arrival{}
		arrivals.Put(a)
	case recTimer, recTick:
		a.asker.Answer(&struct{}{}, nil)
	default:
	}
}

func (a *arrival) Stashed() bool {
	if !a.OfTimer {
		a.Handled(nil)
		return false
	}
	if !a.stashed {
		a.stashed = true
		a.session.noteHandled(a.channel.number, a.id)
	}
	return true
}

// A run is messages with consecutive ids on one channel, which one record acknowledges.
type run struct{ channel, first, count uint64 }

func (s *session) noteHandled(channel, id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unhandled--
	s.wakeWriter()
	if r := &s.handled; r.count == 0 || r.channel != channel || r.first+r.count != id {
		s.flushHandled()
		*r = run{channel: channel, first: id}
	}
	s.handled.count++
}

// flushHandled queues the record of the last run. mu is held.
func (s *session) flushHandled() {
	if r := s.handled; r.count > 0 {
		var buf [20]byte
		s.add(recHandled, r.channel, transport.AppendNumber(transport.AppendNumber(buf[:0], r.first), r.count), nil)
		s.handled.count = 0
	}
}

// refuse ends a message that no actor will get.
func (a *arrival) refuse(why error) {
	a.revoke()
	a.acknowledge(recDropped, appendError(nil, why))
}

// bounce gives the message back, for the member that now owns the actor.
func (a *arrival) bounce() {
	a.channel.bouncing.Store(true)
	a.revoke()
	a.acknowledge(recBounced, nil)
}

// revoke makes sure that nothing here answers for the message.
func (a *arrival) revoke() {
	if a.asker != nil {
		a.asker.revoke()
	}
	for _, asker := range a.replies {
		asker.revoke()
	}
}

func (a *arrival) acknowledge(kind transport.Kind, reason []byte) {
	var buf [10]byte
	s := a.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unhandled--
	s.add(kind, a.channel.number, transport.AppendNumber(buf[:0], a.id), reason)
}
