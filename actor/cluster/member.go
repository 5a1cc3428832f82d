package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// A Member is one process's place in a cluster. It is safe for concurrent use, and sent to
// another thread it is the same Member.
type Member struct {
	_     rules.Handle
	cfg   Config
	tls   *tls.Config
	kinds map[string]*kind
	self  *peer

	ctx      context.Context // ends when the member does; the cause says why
	end      context.CancelCauseFunc
	workers  sync.WaitGroup // the goroutines that end with ctx
	done     chan struct{}
	leave    sync.Once
	draining atomic.Bool // it is leaving and its actors have stopped, so it sends nothing new

	lastID      atomic.Uint64 // see idRange
	view        atomic.Pointer[view]
	routes      sync.Map // routeKey → weak.Pointer[route]
	stalled     sync.Map // the set of *route that wait for somewhere to send
	slots       sync.Map // actorID → *slot; changed under mu
	exports     exports
	deadLetters deadLetters

	mu       sync.Mutex       // guards the rest, and the peers
	listed   bool             // the provider has named this member
	peers    map[string]*peer // the others that it names, by address
	departed map[string]bool  // the incarnations that it has stopped naming
	blocked  map[*slot]bool   // those that wait until their actor may start
}

var errLeft = errors.New("this member has left the cluster")

// Join makes this process a member of a cluster. It returns when every other member knows of
// it. It fails if one cannot be reached for twice the timeout, or if ctx ends first. ctx
// bounds the joining and nothing more.
func Join(ctx context.Context, cfg Config) (*Member, error) {
	if err := park.Reason(ctx); err != nil {
		return nil, err
	}
	m, listener, err := newMember(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("cluster: cannot join: %w", err)
	}
	m.startLoopback()
	m.workers.Go(func() { m.accept(listener) })
	provider := startProvider(m)
	go m.run(listener, provider)

	if err := m.settleIn(ctx, provider); err != nil {
		err = fmt.Errorf("cluster: cannot join %q: %w", cfg.Name, err)
		m.end(err)
		select {
		case <-m.done:
		case <-ctx.Done():
		}
		return nil, err
	}
	return m, nil
}

func newMember(ctx context.Context, cfg Config) (_ *Member, _ net.Listener, err error) {
	m := &Member{cfg: cfg, done: make(chan struct{})}
	if m.tls, err = cfg.credentials(); err != nil {
		return nil, nil, err
	}
	if err = m.cfg.complete(); err != nil {
		return nil, nil, err
	}
	if m.kinds, err = indexKinds(cfg.Kinds); err != nil {
		return nil, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", m.cfg.Listen)
	if err != nil {
		return nil, nil, err
	}
	address, err := m.cfg.address(listener.Addr())
	if err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	m.self = &peer{address: address, hello: hello{
		Cluster: cfg.Name, Address: address, Incarnation: newIncarnation(),
		Timeout: m.cfg.Timeout, Node: cfg.Node, Kinds: slices.Sorted(maps.Keys(m.kinds)),
	}}
	m.peers, m.departed, m.blocked = map[string]*peer{}, map[string]bool{}, map[*slot]bool{}
	m.deadLetters.handler = cfg.OnDeadLetter
	m.ctx, m.end = context.WithCancelCause(context.Background())
	m.change(func() {})
	return m, listener, nil
}

// settleIn meets all the other members, and only then takes its share of the actors.
func (m *Member) settleIn(ctx context.Context, provider *provider) error {
	ctx, cancel := context.WithTimeout(ctx, m.cfg.patience())
	defer cancel()
	err := m.await(ctx, func() error {
		if !provider.started.Load() || !m.listed {
			return errors.New("the provider has not listed this member; check that its server can be reached")
		}
		for _, p := range m.peers {
			if p.status != left && p.view.Load() == 0 {
				return p.unreachable()
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	m.change(func() { m.self.status = active })
	// Members that start together wait for each other, so that the first messages find their
	// kinds, and start no actor that has to move at once.
	brief, cancel := context.WithTimeout(ctx, m.cfg.Timeout)
	defer cancel()
	m.waitWhile(brief, func() bool {
		return slices.ContainsFunc(m.view.Load().all, func(p *peer) bool { return p.status == joining && p.session.Load() != nil })
	})
	return m.await(ctx, m.disagreement)
}

// pollInterval is how often Join and Leave look at what they wait for.
const pollInterval = 5 * time.Millisecond

// await returns nil as soon as obstacle, which is called under mu, does.
func (m *Member) await(ctx context.Context, obstacle func() error) error {
	for {
		m.mu.Lock()
		err := obstacle()
		m.mu.Unlock()
		if m.ctx.Err() != nil {
			return context.Cause(m.ctx)
		} else if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

// run does the member's periodic work until it ends, and then clears up.
func (m *Member) run(listener net.Listener, provider *provider) {
	defer close(m.done)
	ticker := time.NewTicker(transport.BeatInterval(m.cfg.Timeout))
	defer ticker.Stop()
	alone := 0
	for m.ctx.Err() == nil {
		select {
		case <-m.ctx.Done():
		case <-ticker.C:
			m.tick(&alone)
		}
	}
	cause := context.Cause(m.ctx)
	if errors.Is(cause, ErrEvicted) {
		slog.Error("cloister: the member is stopping its actors", "cluster", m.cfg.Name, "member", m.Address(), "error", cause)
	}

	_ = listener.Close() // its only error is that it is closed
	for _, s := range m.sessions() {
		s.mute() // first, so that no reply leaves a member that has been given up
	}
	stopping := m.abortActors(cause)
	for _, s := range m.sessions() {
		s.close(cause)
	}
	m.workers.Wait()
	m.retryStalled()
	m.endTimers()
	m.exports.clear()

	// Neither a handler nor a provider that hangs may keep the member from ending.
	ctx, cancel := context.WithTimeout(context.Background(), m.cfg.Timeout)
	defer cancel()
	for _, done := range append(stopping, provider.stopped, m.deadLetters.flushed()) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (m *Member) tick(alone *int) {
	for _, s := range m.sessions() {
		for _, r := range s.routes() {
			r.closeIfIdle(s)
		}
		s.probeStalled()
	}
	m.retryStalled()

	m.mu.Lock()
	defer m.mu.Unlock()
	m.retryBlocked()
	// Ticks are counted rather than time, so that a process which was suspended has time to reconnect.
	if *alone++; m.reachesMajority() {
		*alone = 0
	} else if time.Duration(*alone)*transport.BeatInterval(m.cfg.Timeout) >= m.cfg.patience() {
		m.evict(fmt.Sprintf("it has been cut off from half of the members or more for %v", m.cfg.patience()))
	}
}

func (m *Member) evict(why string) {
	m.end(fmt.Errorf("%w: %s; Join again, with a new provider", ErrEvicted, why))
}

// Done returns a channel that is closed when the member has left or been evicted, and its
// actors have stopped or had one timeout to do so.
func (m *Member) Done() <-chan struct{} { return m.done }

// Err returns an error that matches [ErrEvicted] if the provider or the other members have given
// this one up, or it has lost touch with them. Its actors then stop, and its Refs refuse
// messages. Otherwise it returns nil, after Leave too.
func (m *Member) Err() error {
	if cause := context.Cause(m.ctx); errors.Is(cause, ErrEvicted) {
		return cause
	}
	return nil
}

// Address returns the host and port at which the other members reach this one.
func (m *Member) Address() string { return m.self.address }

// Members returns the addresses of the members that take actors now, in order.
func (m *Member) Members() []string { return slices.Clone(m.view.Load().active) }

// Nodes returns the [Config.Node] of each of those members that has one. It is a function for
// remote.WithDiscovery, with which a pool follows the cluster's membership.
func (m *Member) Nodes(context.Context) ([]string, error) {
	if m.ctx.Err() != nil {
		return nil, fmt.Errorf("cluster: no nodes are known: %w", context.Cause(m.ctx))
	}
	return slices.Clone(m.view.Load().nodes), nil
}
