package cluster

import (
	"fmt"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
)

// A slot is where the instances of one id run, one after another. It exists while there is an
// instance, or a message that waits for one.
type slot struct {
	id actorID

	// Guarded by Member.mu.
	held         bool      // the instance is stopping because the id belongs elsewhere
	untried      bool      // the instance was started for the first message, and has yet to take it
	blockedSince time.Time // when the members began to disagree, if that holds up the next instance

	// These are changed under both mu and Member.mu.
	mu       sync.Mutex
	instance remoteref.Actor
	queue    []*arrival // that wait for the next instance
}

// slotOf returns nil if there is none.
func (m *Member) slotOf(id actorID) *slot {
	found, _ := m.slots.Load(id)
	s, _ := found.(*slot)
	return s
}

func (s *slot) running() remoteref.Actor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instance
}

// offer is the quick way in, for an actor that is running.
func (s *slot) offer(a *arrival) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instance != nil && len(s.queue) == 0 && !a.channel.bouncing.Load() && a.offer(s.instance)
}

// deliver takes a message to a Kind's actor, which it starts if need be.
func (m *Member) deliver(a *arrival) {
	c := a.channel
	if c.slot != nil && c.slot.offer(a) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.bouncing.Load() || m.view.Load().owner(c.to) != m.self {
		a.bounce()
		return
	}
	s := m.slotOf(c.to)
	if s == nil {
		s = &slot{id: c.to}
		m.slots.Store(c.to, s)
	}
	c.slot = s
	m.advance(s, func() { s.queue = append(s.queue, a) })
}

// advance calls change under the slot's lock, and then moves the slot's queue along as far as it
// can. m.mu is held.
func (m *Member) advance(s *slot, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	delete(m.blocked, s)
	for len(s.queue) > 0 && m.dispose(s, s.queue[0]) {
		s.queue[0], s.queue = nil, s.queue[1:]
	}
	if len(s.queue) == 0 {
		if s.queue, s.blockedSince = nil, (time.Time{}); s.instance == nil {
			m.slots.Delete(s.id)
		}
	}
}

// dispose deals with the first message in a slot's queue, and reports false if that has to wait.
func (m *Member) dispose(s *slot, a *arrival) bool {
	if s.instance == nil {
		switch wait, err := m.mayStart(s); {
		case wait:
			m.blocked[s] = true
			return false
		case err != nil:
			a.refuse(err)
			return true
		case a.kind == recStop || a.kind == recStopNow:
			a.answerStopped(nil)
			return true
		}
		if err := m.start(s); err != nil {
			a.refuse(err)
			return true
		}
	}
	if !a.offer(s.instance) {
		return false // it is stopping, and vacate follows
	}
	s.untried = false
	return true
}

// mayStart reports whether an instance has to wait for other members, or else returns why it
// cannot start, or nil.
func (m *Member) mayStart(s *slot) (wait bool, err error) {
	if m.ctx.Err() != nil {
		return false, fmt.Errorf("%w to %s: its member has ended", ErrUnavailable, s.id)
	}
	if err := m.disagreement(); err != nil {
		if s.blockedSince.IsZero() {
			s.blockedSince = time.Now()
		}
		if time.Since(s.blockedSince) < m.cfg.patience() {
			return true, nil
		}
		return false, fmt.Errorf("%w to %s, which may be running elsewhere: %s", ErrUnavailable, s.id, err.Error())
	}
	s.blockedSince = time.Time{}
	for _, p := range m.peers {
		if p.hasActors() && p.holds[s.id] {
			return true, nil
		}
	}
	return false, nil
}

func (m *Member) start(s *slot) error {
	instance, err := m.kinds[s.id.kind].start(m, s.id.id)
	if err != nil {
		return fmt.Errorf("cluster: %s did not start: %w", s.id, err)
	}
	s.instance, s.untried = instance, true
	instance.Done().Notify(&park.Link{Waker: park.WakerFunc(func() { go m.vacate(s) })})
	return nil
}

// vacate follows the end of a slot's instance.
func (m *Member) vacate(s *slot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.held {
		s.held = false
		m.broadcast(recRelease, s.id)
	}
	m.advance(s, func() {
		if cause := s.instance.Done().Err(); cause != nil && s.untried && len(s.queue) > 0 { // its constructor failed, and might for ever
			s.queue[0].refuse(s.id.stoppedError(cause))
			s.queue = s.queue[1:]
		}
		s.instance = nil
	})
}

func (m *Member) broadcast(kind transport.Kind, id actorID) {
	for _, p := range m.peers {
		if s := p.session.Load(); s != nil {
			s.send(kind, 0, id.append(nil))
		}
	}
}

// handOver gives up the actors that belong elsewhere in v. mu is held.
func (m *Member) handOver(v *view) {
	for _, value := range m.slots.Range {
		s := value.(*slot)
		if v.owner(s.id) == m.self {
			continue
		}
		m.advance(s, func() {
			for _, a := range s.queue {
				a.bounce()
			}
			if s.queue, s.untried = nil, false; s.instance != nil && !s.held {
				s.held = true
				m.broadcast(recHold, s.id)
				s.instance.Drain(m.cfg.Timeout)
			}
		})
	}
}

// setHold notes that the peer of a session holds an id, or no longer does.
func (m *Member) setHold(from *session, id actorID, held bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch p := from.peer; {
	case p.session.Load() != from || p == m.self:
	case held:
		p.holds[id] = true
	default:
		delete(p.holds, id)
		if s := m.slotOf(id); s != nil {
			m.advance(s, func() {})
		}
	}
}

// holder returns the address of another member that holds an id, if any.
func (m *Member) holder(id actorID) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for address, p := range m.peers {
		if p.holds[id] {
			return address
		}
	}
	return ""
}

// retryBlocked looks again at the slots that wait for other members. mu is held.
func (m *Member) retryBlocked() {
	blocked := m.blocked
	m.blocked = map[*slot]bool{}
	for s := range blocked {
		m.advance(s, func() {})
	}
}

// abortActors stops every instance without draining, and returns channels that say when.
func (m *Member) abortActors(cause error) (stopping []<-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, value := range m.slots.Range {
		if instance := value.(*slot).instance; instance != nil {
			instance.Abort(cause)
			stopping = append(stopping, instance.Done().Done())
		}
	}
	m.retryBlocked()
	return stopping
}
