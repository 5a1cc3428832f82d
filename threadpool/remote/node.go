package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

// Serve makes this process a node: it listens on addr, a TCP host and port, and runs
// in p the registered tasks that clients of [Dial] send. It needs [WithSecret] or
// [WithTLS]. p may be a pool of threads or of [Processes], and stays the caller's to
// close.
//
// Clients take turns at p's workers, and are given no more tasks than p has workers.
// The tasks of a client that is lost have their contexts canceled.
//
// When ctx ends, Serve takes no more tasks, gives the running ones the grace period,
// cancels those that are left, and returns nil.
func Serve(ctx context.Context, addr string, p *threadpool.Pool, opts ...Option) error {
	cfg, err := configure(forServe, opts)
	if err != nil {
		return err
	}
	if p.IsClosed() {
		return fmt.Errorf("remote: Serve needs an open pool: %w", threadpool.ErrClosed)
	}
	n := &node{cfg: cfg, pool: p, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
	nudge(n.turn)
	n.ctx, n.stop = context.WithCancelCause(ctx)
	defer n.stop(nil)
	listener, err := link.Listen(addr, cfg.tls, n.serve)
	if err != nil {
		return fmt.Errorf("remote: %w", err)
	}
	defer listener.Close()
	if cfg.onListen != nil {
		cfg.onListen(listener.Addr)
	}

	<-n.ctx.Done()
	n.sessions.Lock() // once every session has ended
	defer n.sessions.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(n.ctx)
}

type node struct {
	cfg      *config
	pool     *threadpool.Pool
	ctx      context.Context
	stop     context.CancelCauseFunc
	sessions sync.RWMutex // each holds it for reading

	taken atomic.Int64  // workers that are claimed or running a client's task
	turn  chan struct{} // its one signal is taken by the session that is next for a worker
	freed chan struct{}
}

// resizeCheck is how often a node that has a client waiting looks whether its pool has
// grown.
const resizeCheck = 100 * time.Millisecond

// reserve sets a worker aside, and reports false if ctx ends first.
func (n *node) reserve(ctx context.Context) bool {
	if !receive(ctx, n.turn) {
		return false
	}
	defer nudge(n.turn)
	for n.taken.Load() >= int64(n.pool.Workers()) {
		select {
		case <-n.freed:
		case <-time.After(resizeCheck):
		case <-ctx.Done():
			return false
		}
	}
	n.taken.Add(1)
	return true
}

func (n *node) capacity() []byte { return number(uint64(n.pool.Workers())) }

func (n *node) release(workers int) {
	n.taken.Add(int64(-workers))
	nudge(n.freed)
}

// nudge leaves a signal in a channel of capacity 1.
func nudge(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// receive waits for a signal, and reports false if ctx ends first.
func receive(ctx context.Context, ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	case <-ctx.Done():
		return false
	}
}

// A session is a node's side of one client's link.
type session struct {
	node    *node
	link    *link.Link
	offered chan struct{}
	changed chan struct{} // a claim was passed, or a task has ended

	mu             sync.Mutex // guards the rest
	greeted        bool
	offers, claims int
	running        map[uint64]context.CancelFunc
}

func (n *node) serve(l *link.Link) {
	s := &session{node: n, link: l, offered: make(chan struct{}, 1), changed: make(chan struct{}, 1), running: map[uint64]context.CancelFunc{}}
	if n.sessions.TryRLock() {
		defer n.sessions.RUnlock()
	} else {
		l.Close(link.ErrHungUp)
	}
	var wg sync.WaitGroup
	wg.Go(s.claim)
	_ = l.Run(n.cfg.timeout, s.handle) // a client that is lost reports that on its own side
	wg.Wait()
	n.release(s.claims)
}

// claim answers offers as workers come free, and winds the session up when the node
// is stopping.
func (s *session) claim() {
	n := s.node
	ctx, cancel := context.WithCancel(s.link.Context())
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	for receive(ctx, s.offered) {
		for s.count(&s.offers, 0) > 0 && ctx.Err() == nil && n.reserve(ctx) {
			s.count(&s.offers, -1)
			s.count(&s.claims, 1)
			s.link.Send(recClaim, n.capacity(), nil)
		}
	}

	grace, stop := context.WithTimeout(s.link.Context(), n.cfg.grace)
	defer stop()
	for !s.idle() && grace.Err() == nil {
		receive(grace, s.changed)
	}
	s.link.Send(recBye, nil, nil) // the client hangs up when it has read everything before this
	<-grace.Done()
	s.link.Close(link.ErrHungUp)
}

func (s *session) count(counter *int, delta int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter += delta
	return *counter
}

func (s *session) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claims == 0 && len(s.running) == 0
}

func (s *session) handle(kind byte, body []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case kind == recHello && !s.greeted:
		_, err := greet(body)
		if err = cmp.Or(err, (*pool.Handle)(s.node.pool).Engine().Accepting(s.node.ctx)); err != nil {
			o := newOutcome(0, nil, err)
			o.send(s.link, recRefuse)
			return nil
		}
		s.greeted = true
		s.link.Send(recReady, s.node.capacity(), nil)
	case !s.greeted:
		return link.ErrProtocol
	case kind == recOffer:
		s.offers++
		nudge(s.offered)
	case kind == recPass && s.claims > 0:
		s.claims--
		s.node.release(1)
		nudge(s.changed)
	case kind == recOrder && s.claims > 0:
		o := new(order)
		if o.parse(body) != nil || s.running[o.id] != nil {
			return link.ErrProtocol
		}
		ctx, cancel := context.WithCancel(s.link.Context())
		s.claims--
		s.running[o.id] = cancel
		go s.run(ctx, o)
	case kind == recCancel:
		if cancel := s.running[(&reader{rest: body}).number()]; cancel != nil {
			cancel()
		}
	default:
		return link.ErrProtocol
	}
	return nil
}

func (s *session) run(ctx context.Context, o *order) {
	n := s.node
	ctx, cancel := o.context(ctx)
	defer cancel()
	var out outcome
	defer func() {
		out.send(s.link, recOutcome)
		s.mu.Lock()
		s.running[o.id]()
		delete(s.running, o.id)
		s.mu.Unlock()
		n.release(1)
		nudge(s.changed)
	}()
	// Encoding runs a type's own methods, on values that a peer has chosen.
	fault.Run(func() {
		var result []byte
		r, err := routeNamed(o.name, o.shape)
		if err == nil {
			result, err = r.submit(ctx, n.pool, o.arg)
		}
		out = newOutcome(o.id, result, err)
	}, func(ex *supervision.RemoteException) { out = newOutcome(o.id, nil, errors.New(ex.Error())) })
	if out.kind == declined && n.pool.IsClosed() {
		n.stop(fmt.Errorf("remote: the pool being served was closed: %w", threadpool.ErrClosed))
	}
}
