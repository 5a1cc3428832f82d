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

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/wait"
)

var errNoGroup = errors.New("actor: nil or zero Group; make it with NewGroup and check the error")

// A Group is a few OS threads that many actors share: see [WithGroup]. Each actor
// stays on one thread for life, restarts included, and the actors of a thread take
// turns. While one waits in a Cloister call its neighbours run, but any other
// blocking holds them all up.
//
// Code in a group must undo each runtime.LockOSThread before it returns or waits in
// a Cloister call. The thread is locked already, and the Go runtime aborts the
// process if the count differs as the thread passes between waiting actors.
type Group struct {
	_       rules.Handle
	threads *threads
}

// threads is a Group's state. Its actors hold this and not the Group, so one that
// is dropped gives its threads back when its last actor stops.
type threads struct {
	ended promise.Core

	mu        sync.Mutex // guards the rest, and the loads
	hosts     []*host
	residents map[resident]struct{}
	closed    bool
	running   int
}

type host struct {
	thread *pinned.Thread
	load   int
	waits  wait.Spinner
}

// A resident is an actor in a group.
type resident interface {
	// evict has the actor stop after its messages, unless another in g will see to that.
	evict(g *threads)
	// Stuck reports whether it will never move again: see wait.Goal.
	Stuck(wait.Probe) bool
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
	t.ended.Producer = promise.Milestone(t.stuck)
	for range size {
		t.hosts = append(t.hosts, &host{thread: pinned.StartShared(t.exited)})
	}
	g := &Group{threads: t}
	runtime.AddCleanup(g, func(t *threads) { t.close() }, t)
	return g, nil
}

// Close refuses new actors, stops those in the group as [Ref.Stop] does, and
// returns when the threads have ended. If ctx ends first, or the caller is itself
// in the group or awaited by an actor there, Close returns and the stop goes on.
func (g *Group) Close(ctx context.Context) error {
	if g == nil || g.threads == nil {
		return errNoGroup
	}
	t := g.threads
	for _, r := range t.close() {
		r.evict(t)
	}
	if c := pinned.Current(); c != nil && slices.ContainsFunc(t.hosts, func(h *host) bool { return c.On(h.thread) }) {
		return nil
	}
	return t.ended.WaitOut(ctx, wait.ForStop)
}

// stuck reports whether some actor will never stop. The probe may come back here, so it
// runs without mu.
func (t *threads) stuck(stuck wait.Probe) bool {
	t.mu.Lock()
	residents := slices.Collect(maps.Keys(t.residents))
	t.mu.Unlock()
	return slices.ContainsFunc(residents, func(r resident) bool { return r.Stuck(stuck) })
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
		t.ended.Fail(nil)
	}
}

func (n *node) evict(g *threads) {
	for above := n.parent; above != nil; above = above.parent {
		if above.home.group == g {
			return
		}
	}
	n.drain()
}

// A home is the thread that an actor has been given: its own, or a place in a group.
type home struct {
	group   *threads
	host    *host
	spinner *wait.Spinner // whether spinning for that thread pays
}

// take finds a thread for r, and prepares its cell.
func (h *home) take(g *Group, cell *pinned.Cell, tenant pinned.Tenant, cfg pinned.Config, r resident) error {
	if g == nil {
		h.spinner = new(wait.Spinner)
		cell.Init(tenant, cfg)
		return reserveThread()
	}
	t := g.threads
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return fmt.Errorf("%w: the group is closed", ErrStopped)
	}
	h.group, h.host = t, slices.MinFunc(t.hosts, func(a, b *host) int { return a.load - b.load })
	h.spinner = &h.host.waits
	h.host.load++
	cfg.Thread = h.host.thread
	cell.Init(tenant, cfg)
	t.residents[r] = struct{}{}
	runtime.KeepAlive(g)
	return nil
}

// giveBack releases a thread of the actor's own that was never started.
func (h *home) giveBack() {
	if h.group == nil {
		osthread.Release(1)
	}
}

// leave gives up a place in a group.
func (h *home) leave(r resident) {
	if t := h.group; t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		h.host.load--
		delete(t.residents, r)
		t.endIfEmpty()
	}
}
