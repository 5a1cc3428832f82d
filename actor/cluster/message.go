package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
)

// A message is an encoded value on its way out. Once a route has it, the route's lock guards it.
type message struct {
	kind    transport.Kind
	bounced bool
	id      uint64 // unique on its member
	ctx     context.Context
	value   []byte
	request *request // nil for a Tell
	handles exporter // has the Replies in the value

	inline [32]byte // holds a short value
}

// messages has those that are done with.
var messages = sync.Pool{New: func() any { return new(message) }}

func (m *message) release() {
	*m = message{}
	messages.Put(m)
}

func (m *message) compareID(id uint64) int { return cmp.Compare(m.id, id) }

// requests yields all that wait for an answer from the message's receiver.
func (m *message) requests(yield func(*request) bool) {
	if m.request != nil && !yield(m.request) {
		return
	}
	for _, r := range m.handles.replies {
		if !yield(r) {
			return
		}
	}
}

// takeBack undoes session.post.
func (m *message) takeBack() {
	m.bounced = true
	for r := range m.requests {
		if r.withdraw(); r.recalled.Load() { // nobody has it to answer the recall
			r.settle(nil, context.Canceled)
		}
	}
}

// fail ends a message that was not handled, or is in doubt.
func (m *message) fail(to *route, err error) {
	// Nobody misses the message of a stopped timer, but one whose recall was not confirmed is in doubt.
	missed := m.kind == recTell || ofTimer(m.kind) && !m.request.settled.Load() && (m.ctx.Err() == nil || errors.Is(err, ErrMemberLost))
	for r := range m.requests {
		r.withdraw()
		r.settle(nil, err)
	}
	if missed {
		to.member.deadLetters.add(to, m.value, err)
	}
}

// A request is an asker on this member, who waits for an answer from another.
type request struct {
	asker    remoteref.LocalAsker
	ctx      context.Context // of a request that can be given up
	route    *route          // that took it; nil for a Reply in an answer
	id       uint64          // that the answer has
	endless  bool            // it is a watch or a timer's message, whose answer a leaving member does not wait for
	session  atomic.Pointer[session]
	settled  atomic.Bool
	recalled atomic.Bool
	gaveUp   park.Link
	unfollow atomic.Pointer[func() bool]
}

// follow has the request given up when its asker gives up.
func (r *request) follow() {
	if outcome := r.asker.Outcome(); outcome != nil { // far cheaper to watch than ctx
		r.gaveUp.Waker = r
		outcome.Notify(&r.gaveUp)
		return
	}
	stop := context.AfterFunc(r.ctx, func() { r.giveUp(park.Reason(r.ctx)) })
	r.unfollow.Store(&stop)
}

// Wake implements park.Waker: the asker has an outcome, from here or not.
func (r *request) Wake() { r.giveUp(context.Canceled) }

func (r *request) giveUp(cause error) {
	if !r.settled.Load() && r.settle(nil, cause) {
		r.recall()
	}
}

// Recall implements remoteref.Request.
func (r *request) Recall() bool {
	r.route.mu.Lock() // so that it does not bounce meanwhile
	defer r.route.mu.Unlock()
	sent := r.session.Load() != nil
	if sent {
		r.recall()
	}
	return sent
}

// recall tells the receiver that the request is not wanted. That answers at once.
func (r *request) recall() {
	r.recalled.Store(true)
	if s := r.session.Load(); s != nil {
		s.send(transport.CancelKind(r.ctx), r.id, nil)
	}
}

// settle reports whether this was the request's first outcome.
func (r *request) settle(reply any, err error) bool {
	if r.settled.Swap(true) {
		return false
	}
	if stop := r.unfollow.Load(); stop != nil {
		(*stop)()
	}
	r.asker.Settle(reply, err)
	return true
}

func (r *request) withdraw() {
	if s := r.session.Swap(nil); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, r.id)
	}
}

// expect notes that the peer is to answer r. mu is held.
func (s *session) expect(r *request) {
	r.session.Store(s)
	s.waiting[r.id] = r
}

// open opens a channel for r. It returns nil if the session is closing.
func (s *session) open(r *route) (*session, uint64) {
	body := transport.AppendString(r.to.append(nil), fingerprint(reflect.TypeOf(r.ref)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.muted {
		return nil, 0
	}
	s.lastChannel++
	s.channels[s.lastChannel] = r
	s.add(recOpen, s.lastChannel, nil, body)
	return s, s.lastChannel
}

func (s *session) closeChannel(channel uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.channels, channel)
	s.add(recClose, channel, nil, nil)
}

// post sends msg on a channel, and reports false if the session is closing.
func (s *session) post(channel uint64, msg *message) bool {
	var buf [64]byte
	head := transport.AppendContext(msg.ctx, transport.AppendNumber(buf[:0], msg.id))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.muted {
		return false
	}
	for r := range msg.requests {
		s.expect(r)
	}
	s.add(msg.kind, channel, head, msg.value)
	if msg.request != nil && msg.request.settled.Load() { // it was given up before it had a session to tell
		s.add(transport.CancelKind(msg.ctx), msg.id, nil, nil)
	}
	return true
}

// receiveAnswer settles a request. An answer that comes too late is decoded all the same, so
// that the Replies in it are abandoned.
func (s *session) receiveAnswer(kind transport.Kind, id uint64, body []byte) {
	s.mu.Lock()
	r := s.waiting[id]
	delete(s.waiting, id)
	s.mu.Unlock()
	if r == nil {
		return
	}
	if r.ctx != nil {
		transport.CatchUp(r.ctx)
	}
	if kind != transport.Returned {
		err := guard(func() error { return transport.DecodeError(plainFormat, kind, body) })
		if kind == transport.Declined {
			err = remoteref.Abandonment{Err: err}
		}
		r.settle(nil, err)
		return
	}
	reply := r.asker.NewReply()
	_, err := s.decode(body, reply, nil)
	if err != nil {
		err = fmt.Errorf("cluster: the reply from %s: %w", s.peer.address, err)
	}
	r.settle(reply, err)
}

// An idRange hands out rising ids for messages and requests. It reserves them from the member
// many at a time, so that routes do not contend for the counter.
type idRange struct{ last, limit uint64 }

func (r *idRange) next(m *Member) uint64 {
	const size = 256
	if r.last == r.limit {
		r.limit = m.lastID.Add(size)
		r.last = r.limit - size
	}
	r.last++
	return r.last
}
