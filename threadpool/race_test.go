package threadpool_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type timedFuture = future.Future[time.Duration]

var races = map[string]func(context.Context, ...*timedFuture) (time.Duration, error){
	"Race": future.Race[time.Duration],
	"Any":  future.Any[time.Duration],
	"AnyOf": func(ctx context.Context, fs ...*timedFuture) (time.Duration, error) {
		first, err := future.AnyOf(ctx, 1, fs...)
		return slices.Max(append(first, 0)), err
	},
}

// racing returns a task that races naps in p, the shortest last, and cancels the losers.
func racing(t *testing.T, p *threadpool.Pool, race func(context.Context, ...*timedFuture) (time.Duration, error)) func(context.Context, int) (time.Duration, error) {
	return transfer.Trust(func(ctx context.Context, _ int) (time.Duration, error) {
		time.Sleep(time.Millisecond) // by when every worker is in a race
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return race(ctx, submit(ctx, t, p, nap, 2*time.Second), submit(ctx, t, p, nap, time.Second), submit(ctx, t, p, nap, time.Millisecond))
	})
}

func TestARaceOnABusyPoolHasTheSameWinner(t *testing.T) {
	for how, race := range races {
		t.Run(how, func(t *testing.T) {
			eachPlacementInBubble(t, func(t *testing.T, at placement) {
				for _, c := range []struct{ workers, races int }{{4, 1}, {1, 1}, {2, 2}, {8, 8}} {
					ctx, p := at.start(t, c.workers)
					began := time.Now()
					winners := testutil.Must(threadpool.Map(ctx, p, upTo(c.races), racing(t, p, race)))
					assert.Equal(t, slices.Repeat([]time.Duration{time.Millisecond}, c.races), winners, "%+v", c)
					assert.Equal(t, 2*time.Millisecond, time.Since(began), "%+v", c)
					assert.Equal(t, c.workers, p.Workers())
				}
			})
		})
	}
}

func TestARacerRunsAfterTheBootloaderAndCloseWaitsForALoser(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		booted := actor.NewLocal[bool](nil)
		ctx, p := at.start(t, 1, bootloader(func(ctx context.Context) error { return booted.Set(ctx, true) }))
		var ended atomic.Int32
		racer := func(ctx context.Context, d time.Duration) (bool, error) {
			time.Sleep(d)
			ended.Add(1)
			return booted.Get(ctx)
		}
		assert.True(t, run(ctx, t, p, func(ctx context.Context, _ int) (bool, error) {
			return future.Race(ctx, submit(ctx, t, p, racer, time.Second), submit(ctx, t, p, racer, time.Millisecond))
		}, 0))
		p.Close()
		assert.EqualValues(t, 2, ended.Load())
		assert.EqualValues(t, 3, p.Stats().Succeeded)
	})
}

func TestARaceEndsThoughNoSpareWorkerCanBoot(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var boots atomic.Int32
		ctx, p := at.start(t, 1, bootloader(func(context.Context) error {
			if boots.Add(1) > 1 {
				return errBoom
			}
			return nil
		}))
		for range 20 {
			assert.Equal(t, 4, run(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
				return future.Race(ctx, submit(ctx, t, p, square, 2), submit(ctx, t, p, square, 2))
			}, 0))
		}
	})
}
