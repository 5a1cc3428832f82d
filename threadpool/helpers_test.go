package threadpool_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/petermattis/goid"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

var (
	errBoom = errors.New("boom")
	quiet   = threadpool.WithPanicHandler(func(*supervision.RemoteException) {})
)

func square(_ context.Context, n int) (int, error) { return n * n, nil }

func threadID(context.Context, int) (uint64, error) { return osthread.ID(), nil }

func explode(context.Context, int) (int, error) { panic(errBoom) }

// A placement is where a test's workers run.
type placement struct{ pinned bool }

// eachPlacement runs test with pinned workers and with unpinned ones.
func eachPlacement(t *testing.T, test func(t *testing.T, at placement)) {
	t.Run("pinned", func(t *testing.T) { test(t, placement{pinned: true}) })
	t.Run("unpinned", func(t *testing.T) { test(t, placement{}) })
}

// eachPlacementInBubble is eachPlacement under testing/synctest, for a test that needs to
// know when everybody is waiting, or needs time to pass.
func eachPlacementInBubble(t *testing.T, test func(t *testing.T, at placement)) {
	eachPlacement(t, func(t *testing.T, at placement) { synctest.Test(t, func(t *testing.T) { test(t, at) }) })
}

func (at placement) newPool(workers int, opts ...threadpool.Option) (*threadpool.Pool, error) {
	if !at.pinned {
		opts = append(opts, threadpool.WithoutPinning())
	}
	return threadpool.New(workers, opts...)
}

// id tells the calling worker from the others: by its thread or, if it has none, its goroutine.
func (at placement) id() uint64 {
	if at.pinned {
		return osthread.ID()
	}
	return uint64(goid.Get())
}

func (at placement) workerID(context.Context, int) (uint64, error) { return at.id(), nil }

func (at placement) threadsEnd(t *testing.T, ids ...uint64) {
	t.Helper()
	if at.pinned {
		testutil.ThreadsEnd(t, ids...)
	}
}

// start begins a test that has one pool, of pinned workers.
func start(t *testing.T, workers int, opts ...threadpool.Option) (context.Context, *threadpool.Pool) {
	t.Helper()
	return placement{pinned: true}.start(t, workers, opts...)
}

func (at placement) start(t *testing.T, workers int, opts ...threadpool.Option) (context.Context, *threadpool.Pool) {
	t.Helper()
	ctx := testutil.Start(t)
	p, err := at.newPool(workers, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Shutdown(ctx)) })
	return ctx, p
}

func submit[A, R any](ctx context.Context, t *testing.T, p *threadpool.Pool, fn func(context.Context, A) (R, error), arg A) *future.Future[R] {
	t.Helper()
	f, err := threadpool.Submit(ctx, p, transfer.Trust(fn), arg)
	require.NoError(t, err)
	return f
}

func await[R any](ctx context.Context, t *testing.T, f *future.Future[R]) R {
	t.Helper()
	v, err := f.Await(ctx)
	require.NoError(t, err)
	return v
}

func run[A, R any](ctx context.Context, t *testing.T, p *threadpool.Pool, fn func(context.Context, A) (R, error), arg A) R {
	t.Helper()
	return await(ctx, t, submit(ctx, t, p, fn, arg))
}

func failure[R any](ctx context.Context, t *testing.T, f *future.Future[R]) error {
	t.Helper()
	_, err := f.Await(ctx)
	require.Error(t, err)
	require.True(t, f.IsCompleted(), "the wait ended, not the task: %v", err)
	return err
}

// occupy keeps n workers busy until release is called, or the test ends.
func occupy(ctx context.Context, t *testing.T, p *threadpool.Pool, n int) (held []*future.Future[int], release func()) {
	t.Helper()
	gate := make(chan struct{})
	var started testutil.Trail[int]
	for i := range n {
		held = append(held, submit(ctx, t, p, func(_ context.Context, i int) (int, error) {
			started.Add(i)
			<-gate
			return i, nil
		}, i))
	}
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	started.Await(t, n)
	return held, release
}

// background runs fn on a goroutine, and returns the future of its result.
func background[R any](fn func() (R, error)) *future.Future[R] {
	return future.Then(future.Completed(0), func(int) (R, error) { return fn() })
}

func inBackground(fn func() error) *future.Future[struct{}] {
	return background(func() (struct{}, error) { return struct{}{}, fn() })
}

func upTo(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func bootloader(fn func(context.Context) error) threadpool.Option {
	return threadpool.WithBootloader(transfer.Trust(func(ctx context.Context, _ int) error { return fn(ctx) }), 0)
}
