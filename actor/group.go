package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var errNoGroup = errors.New("actor: nil or zero Group; make it with NewGroup and check the error")

// A Group is a few OS threads that many actors share: see [WithGroup]. Each actor
// stays on one thread for life, restarts included, and the actors of a thread take
// turns. While one waits in a Cloister call its neighbours run, but any other
// blocking holds them all up.
//
// A wait inside a callback from C holds them up too, and gets [ErrDeadlock] if it needs one.
type Group struct {
	_       rules.Handle
	threads *threads
}

// threads is a Group's state. Its actors hold this and not the Group, so one that
// is dropped gives its threads back when its last actor stops.
type threads struct {
	ended promise.Latch

	mu        sync.Mutex // guards the rest, and the loads
	hosts     []*host
	residents map[resident]struct{}
	closed    bool
	running   int
}

type host struct {
	group  *threads
	thread *mailbox.SharedThread
	load   int
}

// A resident is an actor in a group.
type resident interface {
	// evict has the actor stop after its messages, unless another in g will see to that.
	evict(g *threads)
	deadlock.Source
}

// NewGroup starts a group with that many threads; 0 means GOMAXPROCS.
func NewGroup(size int) (*Group, error) {
	if size < 0 {
		return nil, fmt.Errorf("actor: a group of %d threads; use a positive number, or 0 for GOMAXPROCS", size)
	}
	size = cmp.Or(size, runtime.GOMAXPROCS(0))
	if err := osthread.Reserve(size); err != nil {
		return nil, fmt.Errorf("actor: %w", err)
	}
	t := &threads{residents: map[resident]struct{}{}, running: size}
	for range size {
		t.hosts = append(t.hosts, &host{group: t, thread: mailbox.StartShared(t.exited)})
	}
	g := &Group{threads: t}
	if !park.InBubble() {
		runtime.AddCleanup(g, func(t *threads) { t.close() }, t)
	}
	return g, nil
}

func init() {
	mailbox.GroupOn = func(thread *mailbox.SharedThread) (any, func()) {
		t := &threads{residents: map[resident]struct{}{}, running: 1}
		t.hosts = []*host{{group: t, thread: thread}}
		return &Group{threads: t}, t.exited
	}
}

// Close refuses new actors, stops those in the group as [Ref.Stop] does, and
// returns nil when the threads have ended. If ctx ends first, it returns that error. If
// the caller is itself in the group, or awaited by an actor there, it returns nil at once.
// Either way the stop goes on.
func (g *Group) Close(ctx context.Context) error {
	if g == nil || g.threads == nil {
		return errNoGroup
	}
	t := g.threads
	for _, r := range t.close() {
		r.evict(t)
	}
	if m := mailbox.Current(); m != nil && slices.ContainsFunc(t.hosts, func(h *host) bool { return m.Placement() == h.thread }) {
		return nil
	}
	return await.Stop(ctx, &t.ended, t, deadlock.ForStop)
}

// Stuck reports whether some actor will never stop.
func (t *threads) Stuck(s *deadlock.Search) bool {
	t.mu.Lock()
	residents := slices.Collect(maps.Keys(t.residents))
	t.mu.Unlock()
	return deadlock.Any(s, residents)
}

func (t *threads) close() []resident {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.endIfEmpty()
	return slices.Collect(maps.Keys(t.residents))
}

func (t *threads) endIfEmpty() {
	if t.closed && len(t.residents) == 0 {
		for _, h := range t.hosts {
			h.thread.Close()
		}
	}
}

func (t *threads) exited() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running--; t.running == 0 {
		t.ended.Open()
	}
}

func (n *node) evict(g *threads) {
	for above := n.parent; above != nil; above = above.parent {
		if above.host != nil && above.host.group == g {
			return
		}
	}
	n.drain()
}

// settle gives r a place on the least loaded thread. init prepares it for that, before Close
// can see it.
func (t *threads) settle(r resident, init func(*host)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return fmt.Errorf("%w: the group is closed", ErrStopped)
	}
	h := slices.MinFunc(t.hosts, func(a, b *host) int { return a.load - b.load })
	h.load++
	init(h)
	t.residents[r] = struct{}{}
	return nil
}

// leave gives up a place in a group. A nil host is no group's.
func (h *host) leave(r resident) {
	if h == nil {
		return
	}
	t := h.group
	t.mu.Lock()
	defer t.mu.Unlock()
	h.load--
	delete(t.residents, r)
	t.endIfEmpty()
}
