package threadpool_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func TestMapKeepsOrderAndCountsEachItem(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			ctx, p := at.start(t, 3)
			var total int64
			for _, n := range []int{0, 1, 2, 3, 100, 50_000} {
				out, err := threadpool.Map(ctx, p, upTo(n), square)
				require.NoError(t, err)
				want := upTo(n)
				for i := range want {
					want[i] *= i
				}
				require.Equal(t, want, out)
				total += int64(n)
				require.Equal(t, threadpool.Stats{Workers: 3, Accepted: total, Completed: total, Succeeded: total}, p.Stats())
			}
		})
	})
}

func TestMapResultsMayDifferInType(t *testing.T) {
	ctx, p := start(t, 2)
	items := []any{1, nil, "x", []int{2}}
	out, err := threadpool.Map(ctx, p, items, func(_ context.Context, v any) (any, error) { return v, nil })
	require.NoError(t, err)
	assert.Equal(t, items, out)
}

func TestEachItemIsItsOwnTransferAndSeesAnUntouchedEnv(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		shared, env := new(10), map[string]int{"n": 100}
		out, err := threadpool.MapWith(ctx, p, env, []*int{shared, shared, shared}, func(_ context.Context, env map[string]int, n *int) (int, error) {
			*n++
			env["n"]++
			return *n + env["n"], nil
		})
		require.NoError(t, err)
		assert.Equal(t, []int{112, 112, 112}, out)
		assert.Equal(t, 10, *shared)

		sums, err := threadpool.MapWith(ctx, p, 5, upTo(3), func(_ context.Context, env, n int) (int, error) { return env + n, nil })
		require.NoError(t, err)
		assert.Equal(t, []int{5, 6, 7}, sums)
	})
}

func TestMapValuesKeepsKeys(t *testing.T) {
	ctx, p := start(t, 2, quiet)
	out, err := threadpool.MapValues(ctx, p, map[string]int{"a": 2, "b": 3}, square)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"a": 4, "b": 9}, out)

	_, err = threadpool.MapValues(ctx, p, map[string]int{"the key": 1}, explode)
	require.ErrorIs(t, err, errBoom)
	require.ErrorContains(t, err, "the key")
}

func TestMapNamesTheItemThatFailed(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2, quiet)
		var item *threadpool.ItemError
		var ex *supervision.RemoteException
		for name, fail := range map[string]func() error{
			"error":  func() error { return errBoom },
			"panic":  func() error { panic(errBoom) },
			"Goexit": func() error { runtime.Goexit(); return nil },
		} {
			out, err := threadpool.Map(ctx, p, upTo(20_000), transfer.Trust(func(_ context.Context, i int) (int, error) {
				if i == 12_345 {
					return 0, fail()
				}
				return i, nil
			}))
			assert.Nil(t, out)
			require.ErrorAs(t, err, &item, name)
			assert.Equal(t, 12_345, item.Index)
			if name != "error" {
				require.ErrorAs(t, err, &ex)
			}
		}
		s := p.Stats()
		assert.Equal(t, [3]int64{60_000, 60_000, 3}, [3]int64{s.Accepted, s.Completed, s.Failed})

		var refusal *transfer.Error
		_, err := threadpool.Map(ctx, p, []any{1, make(chan int)}, func(_ context.Context, v any) (any, error) { return v, nil })
		require.ErrorAs(t, err, &refusal)
		require.ErrorAs(t, err, &item)
		assert.Equal(t, 1, item.Index)
	})
}

func TestAFailingMapSkipsTheRestAndWaitsForTheRunning(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		var started atomic.Int32
		var slowEnded atomic.Bool
		_, err := threadpool.Map(ctx, p, upTo(100), transfer.Trust(func(ctx context.Context, i int) (int, error) {
			started.Add(1)
			if i == 1 {
				testutil.Until(t, "the first item runs", func() bool { return started.Load() >= 2 })
				return 0, errBoom
			}
			<-ctx.Done()
			runtime.Gosched()
			slowEnded.Store(true)
			return 0, ctx.Err()
		}))
		require.ErrorIs(t, err, errBoom)
		assert.True(t, slowEnded.Load())
		assert.EqualValues(t, 2, started.Load())
	})
}

func TestCancelingTheCallerCancelsTheMap(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		own, cancel := context.WithCancel(ctx)
		var ran atomic.Int32
		count := transfer.Trust(func(context.Context, int) (int, error) { ran.Add(1); cancel(); return 0, nil })
		_, err := threadpool.Map(own, p, upTo(100), count)
		require.ErrorIs(t, err, context.Canceled)
		assert.EqualValues(t, 1, ran.Load())

		occupy(ctx, t, p, 1)
		own, cancelQueued := context.WithCancel(ctx)
		queued := background(func() ([]int, error) { return threadpool.Map(own, p, upTo(100), count) })
		testutil.Until(t, "the items are queued", func() bool { return p.Pending() == 100 })
		cancelQueued()
		require.ErrorIs(t, failure(ctx, t, queued), context.Canceled)
		assert.EqualValues(t, 1, ran.Load())
	})
}

func TestItemsBehindALongOneAreStolen(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		const n, step = 100_000, 32
		var done atomic.Int32
		_, err := threadpool.Map(ctx, p, upTo(n), transfer.Trust(func(_ context.Context, i int) (int, error) {
			if i == n/2 {
				testutil.Until(t, "the other worker has done the rest", func() bool { return done.Load() >= n-step })
			}
			done.Add(1)
			return i, nil
		}))
		require.NoError(t, err)
	})
}

func TestAMapStarvesNoOtherTask(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		var began atomic.Bool
		own, cancel := context.WithCancel(ctx)
		endless := background(func() ([]struct{}, error) {
			return threadpool.Map(own, p, make([]struct{}, 1<<50), transfer.Trust(func(_ context.Context, v struct{}) (struct{}, error) {
				began.Store(true)
				return v, nil
			}))
		})
		testutil.Until(t, "the map runs", began.Load)
		assert.Equal(t, 4, run(ctx, t, p, square, 2))
		require.NoError(t, p.Reload(ctx))
		cancel()
		require.ErrorIs(t, failure(ctx, t, endless), context.Canceled)
	})
}

func TestCloseLetsAMapFinishAndCancelDoesNot(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for _, cancel := range []bool{false, true} {
			ctx, p := at.start(t, 2)
			gate := make(chan struct{})
			mapping := background(func() ([]int, error) {
				return threadpool.Map(ctx, p, upTo(1000), transfer.Trust(func(ctx context.Context, i int) (int, error) {
					<-gate
					return i, ctx.Err()
				}))
			})
			testutil.Until(t, "two items run", func() bool { s := p.Stats(); return s.Running == 2 && s.Pending == 998 })
			closing := inBackground(func() error { return p.Shutdown(ctx) })
			testutil.Until(t, "the pool is closed", p.IsClosed)
			if cancel {
				p.Cancel()
			}
			close(gate)
			await(ctx, t, closing)
			if cancel {
				require.ErrorIs(t, failure(ctx, t, mapping), threadpool.ErrCanceled)
				assert.Zero(t, p.Stats().Failed, "the running items finished normally")
			} else {
				assert.Equal(t, upTo(1000), await(ctx, t, mapping))
			}
		}
	})
}
