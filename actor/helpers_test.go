package actor_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

var (
	errBoom = errors.New("boom")
	quiet   = actor.WithPanicHandler(func(*supervision.RemoteException) {})

	failures = map[string]func(){"panic": func() { panic(errBoom) }, "Goexit": runtime.Goexit}
)

// A puppet is an actor whose messages are functions to run. Each instance has a
// counter, to tell it from the next.
type puppet struct {
	count int
	hooks hooks
}

type (
	order = func(ctx context.Context, p *puppet) (int, error)
	ref   = actor.Ref[order, int]
)

type hooks struct {
	start      func(ctx context.Context) error
	stop       func(ctx context.Context, cause error)
	terminated func(actor.Terminated)
}

func newPuppet(ctx context.Context, h transfer.Shared[hooks]) (actor.Actor[order, int], error) {
	p := &puppet{hooks: h.Value()}
	if p.hooks.start != nil {
		return p, p.hooks.start(ctx)
	}
	return p, nil
}

func (p *puppet) Receive(ctx context.Context, o order) (int, error) { return o(ctx, p) }

func (p *puppet) OnStop(ctx context.Context, cause error) {
	if p.hooks.stop != nil {
		p.hooks.stop(ctx, cause)
	}
}

func (p *puppet) OnTerminated(_ context.Context, t actor.Terminated) { p.hooks.terminated(t) }

func count(_ context.Context, p *puppet) (int, error) {
	p.count++
	return p.count, nil
}

func threadID(context.Context, *puppet) (int, error) { return int(osthread.ID()), nil }

func explode(context.Context, *puppet) (int, error) { panic(errBoom) }

func do(fn func(ctx context.Context) error) order {
	return transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) { return 0, fn(ctx) })
}

func failing(fail func()) order { return do(func(context.Context) error { fail(); return nil }) }

// asking is an order to ask another actor.
func asking(to *ref, o order) order {
	return transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) { return to.Ask(ctx, o) })
}

// A stage is a test's context, and where its actors live.
type stage struct {
	*testing.T
	ctx    context.Context
	home   actor.Option // nil for threads of their own
	pinned bool         // every actor there stays on one thread
}

// newStage gives actors threads of their own or, if groupSize is not 0, a group.
func newStage(t *testing.T, groupSize int) stage {
	s := stage{T: t, ctx: testutil.Start(t), pinned: true}
	if groupSize > 0 {
		g := testutil.Must(actor.NewGroup(groupSize))
		t.Cleanup(func() { require.NoError(t, g.Close(s.ctx)) })
		s.home = actor.WithGroup(g)
	}
	return s
}

func unpinnedStage(t *testing.T) stage {
	return stage{T: t, ctx: testutil.Start(t), home: actor.WithoutPinning()}
}

// mixedStage gives each actor another placement than the one before.
func mixedStage(t *testing.T) stage {
	s := newStage(t, 1)
	s.home, s.pinned = inTurn(actor.WithoutPinning(), s.home, nil), false
	return s
}

// inTurn returns an option that acts as the next of options each time that it is used.
func inTurn[O ~func(C) error, C any](options ...O) O {
	var uses atomic.Int64
	return func(c C) error {
		if option := options[int(uses.Add(1)-1)%len(options)]; option != nil {
			return option(c)
		}
		return nil
	}
}

var homes = []struct {
	name  string
	stage func(*testing.T) stage
}{
	{"own", func(t *testing.T) stage { return newStage(t, 0) }},
	{"shared", func(t *testing.T) stage { return newStage(t, 1) }},
	{"two shared", func(t *testing.T) stage { return newStage(t, 2) }},
	{"unpinned", unpinnedStage},
	{"mixed", mixedStage},
}

// eachHome runs test in every placement, and in a mixture of them.
func eachHome(t *testing.T, test func(s stage)) {
	for _, home := range homes {
		t.Run(home.name, func(t *testing.T) { test(home.stage(t)) })
	}
}

// eachHomeInBubble is eachHome under testing/synctest, for a test that needs to know when
// everybody is waiting, or needs time to pass.
func eachHomeInBubble(t *testing.T, test func(s stage)) {
	for _, home := range homes {
		t.Run(home.name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(home.stage(t)) }) })
	}
}

// oneThread checks that ids are all the same, if actors are pinned here.
func (s stage) oneThread(ids []uint64) {
	s.Helper()
	if s.pinned {
		assert.Len(s, slices.Compact(ids), 1)
	}
}

func (s stage) spawnUnder(ctx context.Context, h hooks, opts ...actor.Option) (*ref, error) {
	return actor.Spawn(ctx, newPuppet, transfer.Share(h), append([]actor.Option{s.home, quiet}, opts...)...)
}

func (s stage) spawn(h hooks, opts ...actor.Option) *ref {
	s.Helper()
	r, err := s.spawnUnder(s.ctx, h, opts...)
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, r.Stop(s.ctx)) })
	return r
}

// pool starts a pool, whose workers are pinned if the actors are.
func (s stage) pool(workers int, opts ...threadpool.Option) *threadpool.Pool {
	if !s.pinned {
		opts = append(opts, threadpool.WithoutPinning())
	}
	p := testutil.Must(threadpool.New(workers, opts...))
	s.Cleanup(func() { require.NoError(s, p.Shutdown(s.ctx)) })
	return p
}

// child has parent spawn a child.
func (s stage) child(parent *ref, h hooks, opts ...actor.Option) (child *ref) {
	s.Helper()
	s.ask(parent, do(func(ctx context.Context) (err error) {
		child, err = s.spawnUnder(ctx, h, opts...)
		return err
	}))
	return child
}

func (s stage) ask(r *ref, o order) int {
	s.Helper()
	v, err := r.Ask(s.ctx, o)
	require.NoError(s, err)
	return v
}

func (s stage) askErr(r *ref, o order) error {
	s.Helper()
	_, err := r.Ask(s.ctx, o)
	require.Error(s, err)
	require.NoError(s, s.ctx.Err())
	return err
}

func (s stage) tell(r *ref, o order) {
	s.Helper()
	require.NoError(s, r.Tell(s.ctx, o))
}

func (s stage) request(r *ref, o order) *future.Future[int] {
	s.Helper()
	f, err := r.Request(s.ctx, o)
	require.NoError(s, err)
	return f
}

func (s stage) stopped(r *ref) error {
	s.Helper()
	select {
	case <-r.Done():
	case <-s.ctx.Done():
		require.Fail(s, "the actor did not stop")
	}
	return r.Err()
}

// hold keeps r, but not its thread, busy until release is called or the test ends.
func (s stage) hold(r *ref) (release func()) {
	s.Helper()
	gate, open := future.New[int]()
	var entered testutil.Trail[bool]
	s.tell(r, do(func(context.Context) error {
		entered.Add(true)
		_, err := gate.Await(s.ctx)
		return err
	}))
	entered.Await(s, 1)
	release = sync.OnceFunc(func() { require.NoError(s, open.Complete(0)) })
	s.Cleanup(release)
	return release
}

func inBackground(fn func() error) *future.Future[int] {
	return future.Then(future.Completed(0), func(int) (int, error) { return 0, fn() })
}

func always(d supervision.Directive) supervision.Policy {
	return supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive { return d }}
}
