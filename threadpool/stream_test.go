package threadpool_test

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func identity(_ context.Context, n int) (int, error) { return n, nil }

func naturals(read *atomic.Int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for more := true; more; {
			more = yield(int(read.Add(1) - 1))
		}
	}
}

func collect[R any](seq iter.Seq2[R, error]) (values []R, errs []error) {
	for v, err := range seq {
		values, errs = append(values, v), append(errs, err)
	}
	return values, errs
}

func eachSource(t *testing.T, test func(t *testing.T, source threadpool.StreamOption)) {
	t.Run("inline", func(t *testing.T) { test(t, nil) })
	t.Run("live", func(t *testing.T) { test(t, threadpool.WithLiveSource()) })
}

func TestStreamYieldsEveryResult(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		eachSource(t, func(t *testing.T, source threadpool.StreamOption) {
			ctx, p := at.start(t, 3)
			for _, n := range []int{0, 1, 1000} {
				ordered, _ := collect(threadpool.Stream(ctx, p, slices.Values(upTo(n)), identity, source))
				assert.True(t, slices.Equal(upTo(n), ordered))
				unordered, _ := collect(threadpool.Stream(ctx, p, slices.Values(upTo(n)), identity, source, threadpool.WithUnordered()))
				assert.ElementsMatch(t, upTo(n), unordered)
			}
		})
	})
}

func TestAnUnorderedStreamPassesASlowItem(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		gate := make(chan struct{})
		var got []int
		for v, err := range threadpool.Stream(ctx, p, slices.Values(upTo(100)), transfer.Trust(func(_ context.Context, i int) (int, error) {
			if i == 0 {
				<-gate
			}
			return i, nil
		}), threadpool.WithUnordered()) {
			if got = append(got, testutil.Must(v, err)); len(got) == 99 {
				close(gate)
			}
		}
		assert.Equal(t, append(upTo(100)[1:], 0), got)
	})
}

func TestAnUnorderedStreamFollowsAPoolThatGrows(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		gate := make(chan struct{})
		var got []int
		source := func(yield func(int) bool) {
			defer close(gate)
			yield(0)
			require.NoError(t, p.Resize(ctx, 2))
			yield(1)
			yield(2)
			testutil.Until(t, "the second worker has run both", func() bool { return p.Completed() == 2 })
			yield(3)
			assert.Contains(t, got, 1)
		}
		for v, err := range threadpool.Stream(ctx, p, source, transfer.Trust(func(_ context.Context, i int) (int, error) {
			if i == 0 {
				<-gate
			}
			return i, nil
		}), threadpool.WithUnordered()) {
			got = append(got, testutil.Must(v, err))
		}
		assert.ElementsMatch(t, upTo(4), got)
	})
}

func TestAnEndlessStreamIsBoundedAndBreakStopsIt(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		eachSource(t, func(t *testing.T, source threadpool.StreamOption) {
			ctx, p := at.start(t, 2)
			var read, running atomic.Int64
			task := transfer.Trust(func(ctx context.Context, i int) (int, error) {
				running.Add(1)
				defer running.Add(-1)
				if i > 500 {
					<-ctx.Done()
				}
				return i, nil
			})
			for v, err := range threadpool.Stream(ctx, p, naturals(&read), task, threadpool.WithWindow(5), source) {
				require.NoError(t, err)
				require.LessOrEqual(t, read.Load(), int64(v+5))
				if v == 500 {
					break
				}
			}
			assert.Zero(t, running.Load())
			assert.Equal(t, p.Stats().Accepted, p.Completed())
		})
	})
}

func TestAStreamGoesOnPastABadItem(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2, quiet)
		values, errs := collect(threadpool.Stream(ctx, p, slices.Values([]any{1, make(chan int), "x", 4}), func(_ context.Context, v any) (int, error) {
			return v.(int), nil
		}))
		assert.Equal(t, []int{1, 0, 0, 4}, values)
		var refusal *transfer.Error
		require.ErrorAs(t, errs[1], &refusal)
		require.ErrorContains(t, errs[2], "TypeAssertionError")
		require.NoError(t, errs[3])
	})
}

func TestAStreamEndsWithOneErrorWhenItsContextOrPoolDoes(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		eachSource(t, func(t *testing.T, source threadpool.StreamOption) {
			ctx, p := at.start(t, 2)
			own, cancel := context.WithCancel(ctx)
			defer cancel()
			for _, c := range []struct {
				ctx  context.Context
				end  func()
				want error
			}{{own, cancel, context.Canceled}, {ctx, p.Close, threadpool.ErrClosed}} {
				var errs []error
				for v, err := range threadpool.Stream(c.ctx, p, naturals(new(atomic.Int64)), identity, source) {
					if err != nil {
						errs = append(errs, err)
					} else if v == 50 {
						c.end()
					}
				}
				require.Len(t, errs, 1)
				require.ErrorIs(t, errs[0], c.want)
			}
		})
	})
}

func TestStreamRefusesBadInput(t *testing.T) {
	ctx, p := start(t, 1)
	items := slices.Values(upTo(3))
	for want, seq := range map[string]iter.Seq2[int, error]{
		"sequence is nil": threadpool.Stream(ctx, p, nil, square),
		"task is nil":     threadpool.Stream[int, int](ctx, p, items, nil),
		"zero Pool":       threadpool.Stream(ctx, nil, items, square),
		"window of -1":    threadpool.Stream(ctx, p, items, square, threadpool.WithWindow(-1)),
	} {
		_, errs := collect(seq)
		require.Len(t, errs, 1)
		require.ErrorContains(t, errs[0], want)
	}
}

func TestALiveSourceCanWaitForItsOwnResults(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		log := testutil.CaptureLog(t)
		ctx, p := at.start(t, 2)
		results := make(chan int, 1)
		source := func(yield func(int) bool) {
			for n := 2; n < 1000 && yield(n); {
				n = <-results
			}
			panic(errBoom)
		}
		var got []int
		var last error
		for v, err := range threadpool.Stream(ctx, p, source, square, threadpool.WithLiveSource()) {
			if last = err; err == nil {
				got = append(got, v)
				results <- v
			}
		}
		assert.Equal(t, []int{4, 16, 256, 65536}, got)
		require.ErrorIs(t, last, errBoom)
		assert.Contains(t, log.String(), "the source of a Stream")
	})
}
