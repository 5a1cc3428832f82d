package threadpool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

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
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		var boots atomic.Int32
		open := make(chan struct{})
		ctx, p := at.start(t, 1, bootGate(&boots, open))
		reloader := actorThat(ctx, t, func(int) (int, error) { return 0, p.Reload(ctx) })
		asking := submit(ctx, t, p, reloader.Ask, 0)
		synctest.Wait()
		close(open)
		require.ErrorIs(t, failure(ctx, t, asking), actor.ErrDeadlock)
	})
}

func TestAReloadThatGoesOnWithoutItsCallerIsCarriedOut(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		var boots atomic.Int32
		ctx, p := at.start(t, 1, bootloader(func(context.Context) error { boots.Add(1); return nil }))
		other := testutil.Must(at.newPool(1))
		defer other.Close()
		leaving := make(chan struct{})
		reload := transfer.Trust(func(context.Context, int) (int, error) {
			<-leaving
			return 0, p.Reload(ctx)
		})
		mapping := submit(ctx, t, p, func(ctx context.Context, _ int) ([]int, error) { return threadpool.Map(ctx, other, upTo(1), reload) }, 0)
		synctest.Wait()
		brief, cancel := context.WithCancel(ctx)
		first := inBackground(func() error { return p.Reload(brief) })
		synctest.Wait()
		cancel()
		require.ErrorIs(t, failure(ctx, t, first), context.Canceled)

		close(leaving)
		await(ctx, t, mapping)
		testutil.Until(t, "the second reload has booted a worker", func() bool { return boots.Load() == 3 })
	})
}

func TestACycleThatAShrinkClosesIsBroken(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		proceed := make(chan struct{})
		middle := actorThat(ctx, t, func(int) (int, error) {
			<-proceed
			return submit(ctx, t, p, square, 2).Await(ctx)
		})
		asking := submit(ctx, t, p, middle.Ask, 0)
		synctest.Wait()
		require.NoError(t, p.Resize(ctx, 2))
		_, release := occupy(ctx, t, p, 1)
		close(proceed)
		synctest.Wait()

		shrinking := inBackground(func() error { return p.Resize(ctx, 1) })
		synctest.Wait()
		release()
		require.ErrorIs(t, failure(ctx, t, asking), actor.ErrDeadlock)
		await(ctx, t, shrinking)
	})
}

func TestNeighboursOnAThreadCanBothResize(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var boots, calls atomic.Int32
		open := make(chan struct{})
		ctx, p := at.start(t, 1, bootGate(&boots, open))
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
	})
}

func TestABootloaderThatAsksWhoeverStartsItsWorkerFails(t *testing.T) {
	for how, change := range map[string]func(ctx context.Context, p *threadpool.Pool) error{
		"Resize": func(ctx context.Context, p *threadpool.Pool) error { return p.Resize(ctx, 2) },
		"Reload": func(ctx context.Context, p *threadpool.Pool) error { return p.Reload(ctx) },
	} {
		t.Run(how, func(t *testing.T) {
			eachPlacementInBubble(t, func(t *testing.T, at placement) {
				var changer *actor.Ref[int, int]
				ctx, p := at.start(t, 1, bootloader(func(ctx context.Context) error {
					if changer == nil {
						return nil
					}
					return errorOf(changer.Ask(ctx, 0))
				}))
				changer = actorThat(ctx, t, func(n int) (int, error) {
					if n == 0 {
						return 0, nil
					}
					return 0, change(ctx, p)
				})
				require.ErrorIs(t, errorOf(changer.Ask(ctx, 1)), actor.ErrDeadlock)
				assert.Equal(t, 4, run(ctx, t, p, square, 2))
			})
		})
	}
}
