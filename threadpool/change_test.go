package threadpool_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
)

func recordBoots(at placement) (*testutil.Trail[uint64], threadpool.Option) {
	boots := new(testutil.Trail[uint64])
	return boots, bootloader(func(ctx context.Context) error {
		boots.Add(at.id())
		go func() { <-ctx.Done() }() // background work, which must hold up nothing
		return nil
	})
}

func TestResizeGrowsAndShrinks(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		boots, opt := recordBoots(at)
		ctx, p := at.start(t, 1, opt)
		require.NoError(t, p.Resize(ctx, 3))
		assert.Equal(t, 3, p.Workers())
		held, release := occupy(ctx, t, p, 3)
		for range 12 {
			testutil.Must(threadpool.TrySubmit(ctx, p, square, 1)) // the default queue has grown too
		}

		shrink := inBackground(func() error { return p.Resize(ctx, 1) })
		testutil.Until(t, "the pool has shrunk", func() bool { return p.Workers() == 1 })
		assert.False(t, shrink.IsCompleted())
		release()
		await(ctx, t, shrink)
		assert.Equal(t, upTo(3), testutil.Must(future.All(ctx, held...)))
		assert.Equal(t, boots.All()[0], run(ctx, t, p, at.workerID, 0))
		at.threadsEnd(t, boots.All()[1:]...)
		require.ErrorContains(t, p.Resize(ctx, -2), "-2 workers")
	})
}

func TestEachReloadReplacesEveryWorker(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		boots, opt := recordBoots(at)
		ctx, p := at.start(t, 2, opt)
		for round := 1; round <= 2; round++ {
			require.NoError(t, p.Reload(ctx))
			require.Equal(t, 2*(round+1), boots.Len())
			at.threadsEnd(t, boots.All()[:2*round]...)
			assert.Contains(t, boots.All()[2*round:], run(ctx, t, p, at.workerID, 0))
		}
	})
}

func TestReloadWaitsForTheRunningTaskAndHandsOverTheQueue(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		boots, opt := recordBoots(at)
		ctx, p := at.start(t, 1, opt, threadpool.WithQueueSize(1))
		held, release := occupy(ctx, t, p, 1)
		queued := submit(ctx, t, p, at.workerID, 0)
		waiting := background(func() (uint64, error) { return testutil.Must(threadpool.Submit(ctx, p, at.workerID, 0)).Await(ctx) })
		reload := inBackground(func() error { return p.Reload(ctx) })
		boots.Await(t, 2)
		require.NoError(t, p.Resize(ctx, 1)) // which waits its turn, so the roster has changed
		assert.False(t, reload.IsCompleted())
		assert.False(t, queued.IsCompleted(), "one worker still runs one task at a time")

		release()
		await(ctx, t, reload)
		assert.Equal(t, 0, await(ctx, t, held[0]))
		assert.Equal(t, boots.All()[1], await(ctx, t, queued))
		assert.Equal(t, boots.All()[1], await(ctx, t, waiting))
	})
}

// waitingContext tells when a call has begun to wait under it.
type waitingContext struct {
	context.Context
	waiting *atomic.Bool
}

func (c waitingContext) Done() <-chan struct{} {
	c.waiting.Store(true)
	return c.Context.Done()
}

func TestReloadsDuringAReloadShareOneMore(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		boots, opt := recordBoots(at)
		ctx, p := at.start(t, 1, opt)
		_, release := occupy(ctx, t, p, 1)
		var reloads []*future.Future[struct{}]
		for range 5 {
			own := waitingContext{ctx, new(atomic.Bool)}
			reloads = append(reloads, inBackground(func() error { return p.Reload(own) }))
			testutil.Until(t, "the reload waits", own.waiting.Load)
		}
		release()
		testutil.Must(future.All(ctx, reloads...))
		assert.Equal(t, 3, boots.Len())
	})
}

func TestAChangeWhoseBootloaderFailsLeavesTheOldWorkers(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var boots testutil.Trail[uint64]
		var calls atomic.Int32
		ctx, p := at.start(t, 2, bootloader(func(context.Context) error {
			boots.Add(at.id())
			if calls.Add(1) > 3 {
				return errBoom
			}
			return nil
		}))
		require.ErrorIs(t, p.Reload(ctx), errBoom)
		require.ErrorIs(t, p.Resize(ctx, 4), errBoom)
		assert.Equal(t, 2, p.Workers())
		at.threadsEnd(t, boots.All()[2:]...)
		assert.Contains(t, boots.All()[:2], run(ctx, t, p, at.workerID, 0))
		occupy(ctx, t, p, 2)
	})
}

func TestAStuckReloadEndsWithItsContextOrThePool(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var calls atomic.Int32
		ctx, p := at.start(t, 1, bootloader(func(ctx context.Context) error {
			if calls.Add(1) > 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}))
		own, cancel := context.WithCancel(ctx)
		reload := inBackground(func() error { return p.Reload(own) })
		testutil.Until(t, "a new worker boots", func() bool { return calls.Load() == 2 })
		cancel()
		require.ErrorIs(t, failure(ctx, t, reload), context.Canceled)
		assert.Equal(t, 4, run(ctx, t, p, square, 2))

		_, release := occupy(ctx, t, p, 1)
		queued := submit(ctx, t, p, square, 2)
		reload = inBackground(func() error { return p.Reload(ctx) })
		testutil.Until(t, "a new worker boots", func() bool { return calls.Load() == 3 })
		p.Cancel()
		require.ErrorIs(t, failure(ctx, t, queued), threadpool.ErrCanceled)
		require.ErrorIs(t, failure(ctx, t, reload), threadpool.ErrClosed)
		release()
	})
}
