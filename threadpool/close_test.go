package threadpool_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func TestCloseFinishesAcceptedWorkAndRefusesTheRest(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2, threadpool.WithQueueSize(50))
		var fs []*future.Future[int]
		for i := range 50 {
			fs = append(fs, submit(ctx, t, p, square, i))
		}
		p.Close()
		p.Close()
		assert.True(t, p.IsClosed())
		for i, f := range fs {
			require.True(t, f.IsCompleted())
			assert.Equal(t, i*i, await(ctx, t, f))
		}
		_, err := threadpool.Submit(ctx, p, square, 1)
		require.ErrorIs(t, err, threadpool.ErrClosed)
		_, err = threadpool.Map(ctx, p, []int{}, square)
		require.ErrorIs(t, err, threadpool.ErrClosed)
		require.ErrorIs(t, p.Resize(ctx, 3), threadpool.ErrClosed)
		require.ErrorIs(t, p.Reload(ctx), threadpool.ErrClosed)
	})
}

func TestCancelFailsQueuedTasksAndLetsRunningOnesFinish(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithQueueSize(1))
		held, release := occupy(ctx, t, p, 1)
		var ran atomic.Bool
		queued := submit(ctx, t, p, func(context.Context, int) (int, error) { ran.Store(true); return 0, nil }, 0)
		waiting := inBackground(func() error {
			_, err := threadpool.Submit(ctx, p, square, 1)
			return err
		})

		p.Cancel()
		require.True(t, queued.IsCanceled())
		require.ErrorIs(t, failure(ctx, t, queued), threadpool.ErrCanceled)
		require.ErrorIs(t, failure(ctx, t, waiting), threadpool.ErrClosed)
		assert.False(t, held[0].IsCompleted())
		release()
		p.Close()
		assert.Equal(t, 0, await(ctx, t, held[0]))
		assert.False(t, ran.Load())
	})
}

func TestSubmittersRacingAStopAreRefusedOrSettled(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			ctx := testutil.Start(t)
			for round := range 40 {
				p := testutil.Must(at.newPool(2, threadpool.WithQueueSize(2)))
				var accepted testutil.Trail[*future.Future[int]]
				var racers []*future.Future[struct{}]
				for range 4 {
					racers = append(racers, inBackground(func() error {
						for {
							f, err := threadpool.Submit(ctx, p, square, 2)
							if errors.Is(err, threadpool.ErrClosed) {
								return nil
							}
							accepted.Add(testutil.Must(f, err))
						}
					}))
				}
				accepted.Await(t, round)
				if round%2 == 0 {
					p.Cancel()
				}
				racers = append(racers, inBackground(func() error { return p.Shutdown(ctx) }), inBackground(func() error { return p.Shutdown(ctx) }))
				testutil.Must(future.All(ctx, racers...))
				for _, f := range accepted.All() {
					require.True(t, f.IsCompleted())
					require.True(t, round%2 == 0 || !f.IsCanceled())
				}
				require.EqualValues(t, accepted.Len(), p.Completed())
			}
		})
	})
}

func TestShutdownPastItsDeadlineCancelsEverything(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 3)
		var started testutil.Trail[int]
		blocking := transfer.Trust(func(ctx context.Context, _ int) (int, error) {
			started.Add(0)
			<-ctx.Done()
			return 0, context.Cause(ctx)
		})
		polling := submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			started.Add(0)
			testutil.Until(t, "the context ends", func() bool { return ctx.Err() != nil })
			return 0, context.Cause(ctx)
		}, 0)
		running := submit(ctx, t, p, blocking, 0)
		mapping := background(func() ([]int, error) { return threadpool.Map(ctx, p, upTo(5), blocking) })
		started.Await(t, 3)
		queued := submit(ctx, t, p, square, 0)

		expired, cancel := context.WithTimeout(ctx, 0)
		defer cancel()
		require.ErrorIs(t, p.Shutdown(expired), context.DeadlineExceeded)
		for _, f := range []*future.Future[int]{polling, running, queued} {
			require.ErrorIs(t, failure(ctx, t, f), threadpool.ErrCanceled)
		}
		require.ErrorIs(t, failure(ctx, t, mapping), threadpool.ErrCanceled)
	})
}

func TestADroppedPoolFinishesItsWorkAndStops(t *testing.T) {
	ctx := testutil.Start(t)
	gate := make(chan struct{})
	fs := func() (fs []*future.Future[uint64]) {
		p := testutil.Must(threadpool.New(1))
		for range 3 {
			fs = append(fs, submit(ctx, t, p, func(ctx context.Context, _ int) (uint64, error) { <-gate; return threadID(ctx, 0) }, 0))
		}
		return fs
	}()
	testutil.Heap()
	close(gate)
	testutil.ThreadsEnd(t, testutil.Must(future.All(ctx, fs...))...)
}

func TestCloseDoesNotWaitOutTheBackoffAfterTheLastTask(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, quiet, threadpool.WithPolicy(supervision.Policy{Backoff: supervision.Backoff{Min: time.Hour, Max: time.Hour}}))
		_, release := occupy(ctx, t, p, 1)
		last := submit(ctx, t, p, explode, 0)
		closing := inBackground(func() error { return p.Shutdown(ctx) })
		synctest.Wait()
		release()
		await(ctx, t, closing)
		require.ErrorIs(t, failure(ctx, t, last), errBoom)
	})
}
