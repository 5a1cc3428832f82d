package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

// A session is a node's side of one client's link. One goroutine runs it.
type session struct {
	*link
	server  *Server
	out     transport.Outbox
	jobs    map[uint64]*job
	spare   []*job // for done
	account account

	hello      bool        // the client's Hello has come
	refused    *time.Timer // set once it takes no more tasks; ends the link after the grace period
	held, peak int         // workers that the client has been told are its own, now and at most
	yielding   bool        // a yield is unanswered
	capacity   int         // as the client knows it

	stalls     *time.Timer   // running while there are more jobs than workers held
	stallTime  time.Duration // for which it was set; zero if it is not running
	progressed bool          // a job has ended since then

	// Other goroutines use these, and then signal.
	signal  chan struct{}
	granted atomic.Int64
	stalled atomic.Bool
	mu      sync.Mutex // guards the rest
	done    []*job
	batch   int // how many of those are worth a write
	orphans int // jobs that have not ended, once the link has
	closed  bool
}

func newSession(server *Server, l *link) *session {
	s := &session{link: l, server: server, jobs: map[uint64]*job{}, signal: make(chan struct{}, 1), batch: 1}
	s.account.granted = func(workers int) {
		s.granted.Add(int64(workers))
		s.wake()
	}
	s.stalls = time.AfterFunc(time.Hour, func() {
		s.stalled.Store(true)
		s.wake()
	})
	return s
}

func (s *session) wake() {
	select {
	case s.signal <- struct{}{}:
	default:
	}
}

func (s *session) run() {
	defer context.AfterFunc(s.server.ctx, s.wake)()
	// A client that is lost reports that on its own side.
	for s.step(); s.exchange(&s.out, s, s.signal) == nil; {
		s.step()
	}
	if s.stalls.Stop(); s.refused != nil {
		s.refused.Stop()
	}

	// Its workers come free as its tasks return.
	s.mu.Lock()
	s.closed, s.orphans = true, len(s.jobs)-len(s.done)
	s.server.lender.keepOnly(&s.account, s.orphans)
	s.mu.Unlock()
	for _, j := range s.jobs {
		pool.Interrupt(j.future, context.Canceled)
		j.stopDeadline()
	}
}

// ended is called, on any goroutine, when a job has its outcome.
func (s *session) ended(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		s.orphans--
		s.server.lender.keepOnly(&s.account, s.orphans)
	} else if s.done = append(s.done, j); len(s.done) == s.batch {
		s.wake()
	}
}

// step tells the client what has happened on the node.
func (s *session) step() {
	if s.server.ctx.Err() != nil {
		s.refuse(errStopped)
	}
	if n := s.server.Pool.Workers(); s.hello && n != s.capacity {
		s.capacity = n
		s.out.Add(capacity, uint64(n), nil)
	}
	if n := int(s.granted.Swap(0)); n > 0 {
		s.held += n
		s.peak = max(s.peak, s.held)
		s.out.Add(grant, uint64(n), nil)
	}

	s.mu.Lock()
	done := s.done
	if s.done, s.batch = s.spare, 1; s.stallTime <= dispatch.StallTime {
		// Outcomes gather while many jobs wait. If the next takes long, the stall timer sends them.
		s.batch = max((len(s.jobs)-len(done)-s.held)/4, 1)
	}
	s.mu.Unlock()
	// A yield goes ahead of an outcome, or the client would first use the worker again.
	if len(done) > 0 && s.held > 0 && !s.yielding && s.server.lender.owes(&s.account) {
		s.yielding = true
		s.out.Add(yield, 0, nil)
	}
	for _, j := range done {
		delete(s.jobs, j.id)
		j.report(&s.out)
		j.stopDeadline()
		s.progressed = true
	}
	clear(done)
	s.spare = done[:0]
	s.watchStalls()
}

// watchStalls declines what waits behind a task that is running long.
func (s *session) watchStalls() {
	next := dispatch.StallTime
	if s.stalled.Swap(false) {
		if !s.progressed {
			s.decline(s.held)
			next = min(2*s.stallTime, time.Second) // any that are left have most likely started
		}
		s.stallTime, s.progressed = 0, false
	}
	if len(s.jobs) > s.held && (s.stallTime == 0 || s.progressed && s.stallTime > next) {
		s.stallTime = next
		s.stalls.Reset(next)
	}
}

// decline withdraws the jobs that have not started, but for the first few. The client puts each
// in front of its queue, so the newest goes first.
func (s *session) decline(spare int) {
	ids := slices.Sorted(maps.Keys(s.jobs))
	for _, id := range slices.Backward(ids[min(spare, len(ids)):]) {
		if j := s.jobs[id]; pool.Withdraw(j.future, context.Canceled) {
			j.recalled = true
			s.wake()
		}
	}
}

// refuse tells the client to send no more, and to hang up once it has its outcomes.
func (s *session) refuse(err error) {
	if s.refused == nil {
		s.refused = time.AfterFunc(s.server.Grace, func() { s.fail(err) })
		s.out.Add(transport.Refuse, version, call.ForNodes.EncodeRefusal(err))
		s.server.lender.keepOnly(&s.account, maxWorkers)
		s.decline(0)
	}
}

// accepting reports whether the client may have more work done. If not, it has been told.
func (s *session) accepting() bool {
	if err := s.server.refusal(); err != nil {
		s.refuse(err)
	}
	return s.refused == nil
}

// Begin implements transport.Handler.
func (*session) Begin(transport.Header) {}

// Handle implements transport.Handler.
func (s *session) Handle(h transport.Header, body []byte) error {
	switch {
	case s.out.Backlog() > s.peak+dispatch.MaxAhead: // it sends, and does not read
		return transport.ErrProtocol
	case h.Kind == transport.Hello && !s.hello:
		return s.greet(h.Number, body)
	case !s.hello:
		return transport.ErrProtocol
	case h.Kind == transport.Task:
		return s.start(h, body)
	case h.Kind == transport.Cancel || h.Kind == transport.Expire:
		if j := s.jobs[h.Number]; j != nil {
			pool.Interrupt(j.future, j.deadline.Obey(h.Kind))
		}
	case h.Kind == want:
		if s.accepting() && !s.server.lender.want(&s.account, count(h)) {
			return transport.ErrProtocol
		}
	case h.Kind == release && count(h) <= s.held:
		s.held, s.yielding = s.held-count(h), false
		s.server.lender.release(&s.account, count(h))
	case h.Kind == recall:
		s.decline(0)
	default:
		return transport.ErrProtocol
	}
	return nil
}

// greet answers with this node's version whatever the client's is, so that the client can
// name both.
func (s *session) greet(client uint64, body []byte) error {
	s.hello, s.capacity = true, s.server.Pool.Workers()
	if client != version {
		s.out.Add(transport.Ready, version, nil)
		s.refuse(versionError(client, version))
		return nil
	}
	fields := transport.Fields{Rest: body}
	if s.greeted(&fields); s.accepting() {
		s.out.Add(transport.Ready, version, transport.AppendNumber(s.greeting(), uint64(s.capacity)))
	}
	return fields.Err()
}

// start queues a task, if it is one that the client was entitled to send.
func (s *session) start(h transport.Header, body []byte) error {
	const maxContextSize = 32 << 10
	ahead := len(s.jobs) - s.peak
	if s.peak == 0 || s.jobs[h.Number] != nil || ahead >= dispatch.MaxAhead || ahead >= 0 && h.Size > dispatch.MaxAheadSize+maxContextSize {
		return transport.ErrProtocol
	}
	j, err := &job{session: s, id: h.Number}, errStopped
	if s.accepting() {
		err = j.post(s.server.Pool, j.keep(&s.parser, body))
	}
	switch {
	case err == nil:
		s.jobs[j.id] = j
	case errors.Is(err, transport.ErrProtocol):
		return err
	case !s.accepting():
		s.out.Add(transport.Declined, j.id, dispatch.AppendTook(nil, 0))
	default:
		kind, payload := encodeError(err)
		s.out.AddOwned(kind, j.id, dispatch.AppendTook(nil, 0), payload)
	}
	return nil
}
