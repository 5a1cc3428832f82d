package threadpool_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// actorThat spawns an actor that answers each message with fn.
func actorThat(ctx context.Context, t *testing.T, fn func(int) (int, error), opts ...actor.Option) *actor.Ref[int, int] {
	t.Helper()
	ref, err := actor.Spawn(ctx, transfer.Trust(func(context.Context, int) (actor.Actor[int, int], error) {
		return actor.Func[int, int](func(_ context.Context, n int) (int, error) { return fn(n) }), nil
	}), 0, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, ref.Stop(ctx)) })
	return ref
}

// bootGate holds up every boot but the first until open is closed.
func bootGate(boots *atomic.Int32, open <-chan struct{}) threadpool.Option {
	return bootloader(func(context.Context) error {
		if boots.Add(1) > 1 {
			<-open
		}
		return nil
	})
}

func TestAReloadThatComesToWaitForItsCallerDoesNotHang(t *testing.T) {
	var boots atomic.Int32
	open := make(chan struct{})
	ctx, p := start(t, 1, bootGate(&boots, open))
	reloader := actorThat(ctx, t, func(int) (int, error) { return 0, p.Reload(ctx) })
	asking := submit(ctx, t, p, reloader.Ask, 0)
	testutil.Parked(t, "Ask", "Reload")
	close(open)
	require.ErrorIs(t, failure(ctx, t, asking), actor.ErrDeadlock)
}

func TestAReloadThatGoesOnWithoutItsCallerIsCarriedOut(t *testing.T) {
	var boots atomic.Int32
	ctx, p := start(t, 1, bootloader(func(context.Context) error { boots.Add(1); return nil }))
	other := testutil.Must(threadpool.New(1))
	defer other.Close()
	leaving := make(chan struct{})
	reload := transfer.Trust(func(context.Context, int) (int, error) {
		<-leaving
		return 0, p.Reload(ctx)
	})
	mapping := submit(ctx, t, p, func(ctx context.Context, _ int) ([]int, error) { return threadpool.Map(ctx, other, upTo(1), reload) }, 0)
	testutil.Parked(t, "RunBatch")
	brief, cancel := context.WithCancel(ctx)
	first := inBackground(func() error { return p.Reload(brief) })
	testutil.Parked(t, "awaitExits")
	cancel()
	require.ErrorIs(t, failure(ctx, t, first), context.Canceled)

	close(leaving)
	await(ctx, t, mapping)
	testutil.Until(t, "the second reload has booted a worker", func() bool { return boots.Load() == 3 })
}

func TestACycleThatAShrinkClosesIsBroken(t *testing.T) {
	ctx, p := start(t, 1)
	proceed := make(chan struct{})
	var submitted atomic.Bool
	middle := actorThat(ctx, t, func(int) (int, error) {
		<-proceed
		f := submit(ctx, t, p, square, 2)
		submitted.Store(true)
		return f.Await(ctx)
	})
	asking := submit(ctx, t, p, middle.Ask, 0)
	testutil.Parked(t, "Ask")
	require.NoError(t, p.Resize(ctx, 2))
	_, release := occupy(ctx, t, p, 1)
	close(proceed)
	testutil.Until(t, "the task is queued", submitted.Load)
	testutil.Parked(t, "TestACycleThatAShrinkClosesIsBroken")

	shrinking := inBackground(func() error { return p.Resize(ctx, 1) })
	testutil.Parked(t, "awaitExits")
	release()
	require.ErrorIs(t, failure(ctx, t, asking), actor.ErrDeadlock)
	await(ctx, t, shrinking)
}

func TestNeighboursOnAThreadCanBothResize(t *testing.T) {
	var boots, calls atomic.Int32
	open := make(chan struct{})
	ctx, p := start(t, 1, bootGate(&boots, open))
	group := testutil.Must(actor.NewGroup(1))
	t.Cleanup(func() { require.NoError(t, group.Close(ctx)) })
	resize := func(n int) (int, error) {
		calls.Add(1)
		return n, p.Resize(ctx, n)
	}
	a, b := actorThat(ctx, t, resize, actor.WithGroup(group)), actorThat(ctx, t, resize, actor.WithGroup(group))
	resizes := []*future.Future[int]{testutil.Must(a.Request(ctx, 2)), testutil.Must(b.Request(ctx, 3))}
	testutil.Until(t, "both have called", func() bool { return calls.Load() == 2 })
	close(open)
	assert.Equal(t, []int{2, 3}, testutil.Must(future.All(ctx, resizes...)))
}
