package threadpool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type closerFunc func()

func (f closerFunc) Close() { f() }

func TestRetireInAMapLosesNoItem(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		spoiled := actor.NewLocal[bool](nil)
		got, err := threadpool.Map(ctx, p, upTo(50_000), func(ctx context.Context, i int) (int, error) {
			if bad, _ := spoiled.Get(ctx); bad {
				return 0, errBoom
			}
			if i%1000 == 777 {
				_ = spoiled.Set(ctx, true)
				return i, threadpool.Retire(ctx)
			}
			return i, nil
		})
		require.NoError(t, err, "no item runs on a worker that has retired")
		assert.Equal(t, upTo(50_000), got)
		assert.Equal(t, threadpool.Stats{Workers: 2, Accepted: 50_000, Completed: 50_000, Succeeded: 50_000, Retired: 50}, p.Stats())
	})
}

func TestBadLimitsAndARetireOutsideATask(t *testing.T) {
	ctx := testutil.Start(t)
	require.ErrorContains(t, threadpool.Retire(ctx), "outside a task")
	_, err := threadpool.New(1, bootloader(threadpool.Retire))
	require.ErrorContains(t, err, "outside a task")
	_, err = threadpool.New(1, threadpool.WithMaxTasks(-1))
	require.ErrorContains(t, err, "use a positive number")
	_, err = threadpool.New(1, threadpool.WithTaskTimeout(-1))
	require.ErrorContains(t, err, "use a positive one")
}

func TestACloseLearnsOfAPanic(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, quiet)
		var afterPanic testutil.Trail[bool]
		local := actor.NewLocal[closerFunc](nil)
		use := func(ctx context.Context) {
			assert.NoError(t, local.Set(ctx, func() { afterPanic.Add(actor.LastPanic() != nil) }))
		}
		launch(ctx, t, p, func(ctx context.Context) { use(ctx); panic(errBoom) })
		launch(ctx, t, p, use)
		p.Close()
		assert.Equal(t, []bool{true, false}, afterPanic.All())
	})
}

func TestTheTimeLimitCountsFromTheStart(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithTaskTimeout(time.Second))
		worker, began := run(ctx, t, p, at.workerID, 0), time.Now()
		for range 3 {
			launch(ctx, t, p, func(context.Context) { time.Sleep(600 * time.Millisecond) })
		}
		late := launch(ctx, t, p, func(ctx context.Context) {
			<-ctx.Done()
			assert.Equal(t, context.DeadlineExceeded, ctx.Err())
			time.Sleep(500 * time.Millisecond)
		})
		require.ErrorIs(t, failure(ctx, t, late), context.DeadlineExceeded)
		assert.Equal(t, 2800*time.Millisecond, time.Since(began))
		assert.Equal(t, worker, run(ctx, t, p, at.workerID, 0), "a worker that returns in time is kept")
		assert.Equal(t, threadpool.Stats{Workers: 1, Accepted: 6, Completed: 6, Succeeded: 5, Failed: 1}, p.Stats())
	})
}

func TestAStuckWorkerIsWrittenOff(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		log := testutil.CaptureLog(t)
		ctx, p := at.start(t, 1, threadpool.WithTaskTimeout(time.Second))
		gate, key := make(chan struct{}), threadpool.WithKey(1)
		stuck := launch(ctx, t, p, func(context.Context) { <-gate }, key)
		await(ctx, t, launch(ctx, t, p, func(context.Context) {}, key))
		require.ErrorIs(t, failure(ctx, t, stuck), context.DeadlineExceeded)

		err := threadpool.ForEach(ctx, p, upTo(3), transfer.Trust(func(_ context.Context, i int) error {
			if i == 1 {
				<-gate
			}
			return nil
		}))
		var item *threadpool.ItemError
		require.ErrorAs(t, err, &item)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 1, item.Index)

		want := threadpool.Stats{Workers: 1, Accepted: 5, Completed: 5, Succeeded: 2, Failed: 2, Canceled: 1, Stuck: 2}
		assert.Equal(t, want, p.Stats())
		assert.Equal(t, threadpool.WorkerAbandoned, p.Inspect()[0].State)
		assert.Contains(t, log.String(), "written off")
		p.Close() // which does not wait for them
		close(gate)
		synctest.Wait()
		want.Stuck = 0
		assert.Equal(t, want, p.Stats())
		assert.Empty(t, p.Inspect())
	})
}

func TestOnlySoManyWorkersAreWrittenOff(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		testutil.CaptureLog(t)
		ctx, p := at.start(t, 1, threadpool.WithTaskTimeout(time.Millisecond))
		gate := make(chan struct{})
		for range 64 + 1 {
			require.ErrorIs(t, failure(ctx, t, launch(ctx, t, p, func(context.Context) { <-gate })), context.DeadlineExceeded)
		}
		require.ErrorContains(t, failure(ctx, t, submit(ctx, t, p, square, 2)), "64 others have been written off")
		assert.Equal(t, 65, p.Stats().Stuck)

		gate <- struct{}{}
		time.Sleep(time.Second)
		assert.Equal(t, 4, run(ctx, t, p, square, 2), "one has returned, which makes room for a replacement")
		close(gate)
		synctest.Wait()
	})
}

func TestOnCancelNeverOutlivesItsStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		assert.False(t, threadpool.OnCancel(ctx, func() { t.Error("it was stopped") })())

		var finished atomic.Bool
		stop := threadpool.OnCancel(ctx, func() { time.Sleep(time.Second); finished.Store(true) })
		cancel()
		assert.True(t, stop())
		assert.True(t, finished.Load())
		assert.True(t, stop())
	})
}

func TestAChangeThatStandsSaysSo(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		var slow atomic.Bool
		ctx, p := at.start(t, 2, bootloader(func(ctx context.Context) error {
			if slow.Load() {
				<-ctx.Done()
			}
			return nil
		}))
		_, release := occupy(ctx, t, p, 2)
		defer release()
		briefly := func(change func(context.Context) error) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			err := change(ctx)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			return err
		}
		require.ErrorIs(t, briefly(func(ctx context.Context) error { return p.Resize(ctx, 1) }), threadpool.ErrStillStopping)
		require.ErrorIs(t, briefly(p.Reload), threadpool.ErrStillStopping)
		require.ErrorIs(t, briefly(func(ctx context.Context) error { return threadpool.ReloadWith(ctx, p, 1) }), threadpool.ErrStillStopping)
		slow.Store(true)
		require.NotErrorIs(t, briefly(p.Reload), threadpool.ErrStillStopping)
	})
}
