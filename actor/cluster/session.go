package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/transport"
)

// chunkSize is the most that one read or write carries.
const chunkSize = 64 << 10

// A session is one connection between two members. Whatever is under way when it closes is in
// doubt, and is never sent again.
//
// Its reader never waits for an actor, and nobody waits for its writer: the routes' windows bound
// what there is to hold.
type session struct {
	member *Member
	peer   *peer
	ctx    context.Context // ends when the session has closed
	cancel context.CancelFunc
	hangUp func()
	wake   chan struct{} // tells the writer that out is no longer empty

	// These are the reader's own.
	inbound  map[uint64]*channel // the peer's channels
	importer importer

	mu          sync.Mutex // guards the rest
	out         transport.Outbox
	muted       bool // it sends and accepts nothing more
	leaving     bool // it accepts no more messages, which the goodbye will say were not delivered
	closed      bool
	lastChannel uint64
	channels    map[uint64]*route       // this member's
	waiting     map[uint64]*request     // for the peer's answers
	askers      map[uint64]*remoteAsker // that wait for this member's
	handled     run                     // acknowledgements that are still to be put in out
	unhandled   int                     // messages from the peer
}

func newSession(m *Member, p *peer, hangUp func()) *session {
	s := &session{
		member: m, peer: p, hangUp: hangUp, wake: make(chan struct{}, 1), inbound: map[uint64]*channel{},
		channels: map[uint64]*route{}, waiting: map[uint64]*request{}, askers: map[uint64]*remoteAsker{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *session) start(r io.Reader, w io.Writer, heartbeat time.Duration) {
	s.member.workers.Go(func() { s.close(guard(func() error { return s.read(r) })) })
	s.member.workers.Go(func() { s.write(w, heartbeat) })
}

// write sends all that has gathered in one piece, so a busy session makes few system calls.
func (s *session) write(w io.Writer, heartbeat time.Duration) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	buf := make([]byte, chunkSize)
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
			s.send(recHeartbeat, 0, nil)
		case <-s.wake:
		}
		for more := true; more; {
			s.mu.Lock()
			s.flushHandled()
			n := s.out.Read(buf)
			more = !s.out.Empty()
			s.mu.Unlock()
			if n == 0 {
				break
			}
			if _, err := w.Write(buf[:n]); err != nil {
				return // the reader fails too, once it has read what the peer did send
			}
		}
	}
}

func (s *session) send(kind transport.Kind, number uint64, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(kind, number, nil, body)
}

// add queues a record whose body is a copy of head and rest. mu is held.
func (s *session) add(kind transport.Kind, number uint64, head, rest []byte) {
	if s.muted {
		return
	}
	s.wakeWriter()
	s.out.AddCopy(kind, number, head, rest)
}

// wakeWriter is called before something is queued. mu is held.
func (s *session) wakeWriter() {
	if s.out.Empty() && s.handled.count == 0 {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// read handles records until the session fails, and returns why.
func (s *session) read(r io.Reader) error {
	var parser transport.Parser
	for buf := make([]byte, chunkSize); ; {
		n, readErr := r.Read(buf)
		for parser.Feed(buf[:n]); parser.Header(); parser.Next() {
			if parser.Current.Size > maxRecordSize {
				return transport.ErrProtocol
			}
			body, complete := parser.Body()
			if !complete {
				break
			}
			if err := s.handle(parser.Current, body); err != nil {
				return err
			}
		}
		if readErr != nil || parser.Err() != nil {
			return errors.Join(readErr, parser.Err())
		}
	}
}

func (s *session) handle(h transport.Header, body []byte) error {
	f := transport.Fields{Rest: body}
	switch h.Kind {
	case recTell, recAsk, recTimer, recTick, recWatch, recStop, recStopNow:
		return s.receive(h.Kind, s.inbound[h.Number], body)
	case recHandled, recDropped, recBounced:
		s.mu.Lock()
		r := s.channels[h.Number]
		s.mu.Unlock()
		if r == nil || !r.acknowledge(s, h.Kind, &f) {
			return transport.ErrProtocol
		}
	case transport.Returned, transport.Failed, transport.Panicked, transport.Declined:
		s.receiveAnswer(h.Kind, h.Number, body)
	case transport.Cancel, transport.Expire:
		s.receiveCancel(h.Kind, h.Number)
	case recOpen:
		s.inbound[h.Number] = s.member.openChannel(h.Number, parseActorID(&f), string(f.Bytes()))
	case recClose:
		delete(s.inbound, h.Number)
	case recProbe:
		return s.receiveProbe(h.Number, &f)
	case recHold, recRelease:
		s.member.setHold(s, parseActorID(&f), h.Kind == recHold)
	case recState:
		if len(body) != 1 || status(body[0]) >= left {
			return transport.ErrProtocol
		}
		s.setState(status(body[0]), h.Number)
	case recGoodbye:
		if s.setState(left, 0); h.Number == 1 {
			return errAllAccountedFor
		}
		return errGoodbye
	case recHeartbeat:
	default:
		return transport.ErrProtocol
	}
	return f.Err()
}

func (s *session) setState(status status, view uint64) {
	s.member.change(func() {
		if s.peer.session.Load() == s {
			s.peer.status = status
			s.peer.view.Store(view)
		}
	})
}

var (
	errGoodbye = errors.New("it has left the cluster")
	// errAllAccountedFor adds that the peer has taken no message which it has not acknowledged.
	errAllAccountedFor = fmt.Errorf("%w", errGoodbye)
)

// stopAdmitting comes before sayGoodbye, so that no late message is still being bounced by then.
func (s *session) stopAdmitting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaving = true
}

func (s *session) sayGoodbye() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var accountedFor uint64
	if s.unhandled == 0 {
		accountedFor = 1
	}
	s.flushHandled()
	s.add(recGoodbye, accountedFor, nil, nil)
	s.muted = true
}

func (s *session) mute() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.muted = true
}

// close ends the session, and all that is under way on it. The caller holds no lock.
func (s *session) close(cause error) {
	s.mu.Lock()
	again, askers := s.closed, s.askers
	s.closed, s.muted, s.out, s.askers = true, true, transport.Outbox{}, nil
	s.mu.Unlock()
	if again {
		return
	}
	// The cause is not wrapped: that an actor's own connection timed out, say, is another matter.
	lost := fmt.Errorf("%w (%s: %s)", ErrMemberLost, s.peer.address, cause.Error())
	for _, a := range askers { // first, since the peer's Leave returns on the hang-up
		if a.kind != recTimer { // which is handled all the same, as a Tell is
			a.giveUp(lost)
		}
	}
	s.hangUp()
	s.peer.session.CompareAndSwap(s, nil)
	if s.peer == s.member.self && !errors.Is(cause, errGoodbye) {
		s.member.evict(fmt.Sprintf("its session with itself has failed: %v", cause))
	}

	for _, r := range s.routes() {
		r.disconnect(s, lost, errors.Is(cause, errAllAccountedFor))
	}
	s.mu.Lock()
	waiting := s.waiting
	s.channels, s.waiting = nil, nil
	s.mu.Unlock()
	for _, r := range waiting {
		r.settle(nil, lost)
	}
	s.cancel()
}

func (s *session) routes() []*route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.channels))
}

func (s *session) hasUnhandled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unhandled > 0
}

// hasMessages reports whether a message in either direction is still to be handled.
func (s *session) hasMessages() bool {
	return s.hasUnhandled() || slices.ContainsFunc(s.routes(), (*route).busy)
}

// hasRequests reports whether an answer is due in either direction. A watch may last for ever,
// and does not count.
func (s *session) hasRequests() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.waiting {
		if !r.endless {
			return true
		}
	}
	for _, a := range s.askers {
		if !a.endless() {
			return true
		}
	}
	return false
}
