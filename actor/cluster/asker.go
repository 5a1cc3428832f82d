package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
)

// A remoteAsker stands for a request or a Reply on another member. It is a remoteref.RemoteAsker.
type remoteAsker struct {
	session *session
	channel *channel // that it came on; nil for a Reply in an answer
	id      uint64
	kind    transport.Kind // of the message; zero for a Reply
	sawTick bool           // guarded by session.mu
	ready   atomic.Bool
	duty    atomic.Pointer[remoteref.Duty]

	// These are nil for a Reply.
	cancel   context.CancelCauseFunc // ends the handler's context
	handler  *context.Context
	deadline *transport.Deadline
}

func (a *remoteAsker) HandTo(to *remoteref.Duty) *remoteref.Duty { return a.duty.Swap(to) }
func (a *remoteAsker) Ready() bool                               { return a.ready.Load() }

// awaited reports whether a Cloister call may be waiting for the answer.
func (a *remoteAsker) awaited() bool { return a.kind != recWatch && !ofTimer(a.kind) }

// endless reports whether a leaving member need not wait for the answer. A watched actor that is of no
// Kind may outlive the member.
func (a *remoteAsker) endless() bool {
	return ofTimer(a.kind) || a.kind == recWatch && a.channel.to.exported()
}

// asker returns the one with the given id, or nil. s may be nil.
func (s *session) asker(id uint64) *remoteAsker {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.askers[id]
}

func (a *remoteAsker) Answer(reply any, err error) bool {
	if a.ready.Swap(true) {
		return false
	}
	if a.deadline != nil {
		a.deadline.ReleaseAfter(*a.handler)
	}
	s := a.session
	answer := messages.Get().(*message)
	defer answer.release()
	answer.handles.member = s.member
	answer.encodeAnswer(reply, err)
	s.mu.Lock()
	open := !s.muted
	if delete(s.askers, a.id); open {
		for _, r := range answer.handles.replies {
			s.expect(r)
		}
		s.add(answer.kind, a.id, nil, answer.value)
	}
	s.mu.Unlock()
	if !open {
		answer.handles.abandon(fmt.Errorf("%w (%s)", ErrMemberLost, s.peer.address))
	}
	return open
}

// encodeAnswer turns a reply that cannot be sent into an error for the asker.
func (m *message) encodeAnswer(reply any, err error) {
	if m.kind = transport.Returned; err == nil {
		err = guard(func() (err error) {
			m.value, err = m.handles.encode(m.inline[:0], reply)
			return err
		})
		if err == nil {
			return
		}
		m.handles.undo()
		err = fmt.Errorf("%w (in the reply)", err)
	}
	if gone, ok := err.(remoteref.Abandonment); ok { //nolint:errorlint // never wrapped
		m.kind, m.value = transport.Declined, appendError(nil, gone.Err)
	} else {
		m.kind, m.value = transport.EncodeError(plainFormat, err)
	}
}

// giveUp ends the handler's context, and reports whether there had been no answer.
func (a *remoteAsker) giveUp(cause error) bool {
	if a.ready.Swap(true) {
		return false
	}
	if a.cancel != nil {
		a.cancel(cause)
	}
	a.deadline.Release()
	return true
}

// revoke gives up, and sends no answer.
func (a *remoteAsker) revoke() {
	a.giveUp(nil)
	a.session.mu.Lock()
	defer a.session.mu.Unlock()
	if a.session.askers[a.id] == a {
		delete(a.session.askers, a.id)
	}
}

// receiveCancel answers at once a request whose asker has given up, so that both members can
// forget it.
func (s *session) receiveCancel(kind transport.Kind, id uint64) {
	if a := s.asker(id); a != nil && a.giveUp(a.deadline.Obey(kind)) {
		a.revoke()
		s.send(transport.Failed, id, appendError(nil, context.Canceled))
	}
}
