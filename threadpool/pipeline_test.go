package threadpool_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func sumOf(seq iter.Seq2[int, error]) (int, error) {
	values, errs := collect(seq)
	sum := 0
	for _, v := range values {
		sum += v
	}
	return sum, errors.Join(errs...)
}

func TestALiveSourceCanUseThePoolOfTheTaskThatReadsIt(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for _, workers := range []int{1, 4} {
			ctx, p := at.start(t, workers)
			sums, err := threadpool.Map(ctx, p, slices.Repeat([]*threadpool.Pool{p}, 4*workers), func(ctx context.Context, p *threadpool.Pool) (int, error) {
				squares := func(yield func(int) bool) {
					for v, err := range threadpool.Stream(ctx, p, slices.Values(upTo(4)), square) {
						if !yield(testutil.Must(v, err)) {
							return
						}
					}
				}
				return sumOf(threadpool.Stream(ctx, p, squares, square, threadpool.WithLiveSource()))
			})
			require.NoError(t, err)
			assert.Equal(t, slices.Repeat([]int{1 + 16 + 81}, 4*workers), sums)
		}
	})
}

func TestEveryWorkerCanRunALivePipelineOnItsOwnPool(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 4)
		sums, err := threadpool.Map(ctx, p, make([]int, 200), func(ctx context.Context, _ int) (int, error) {
			first := threadpool.Stream(ctx, p, slices.Values(upTo(20)), square, threadpool.WithLiveSource())
			return sumOf(threadpool.Pipe(ctx, p, first, identity, threadpool.WithLiveSource()))
		})
		require.NoError(t, err)
		assert.Equal(t, slices.Repeat([]int{2470}, 200), sums)
	})
}

func TestALiveSourceCanReadAnIteratorThatTheTaskPulls(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		assert.Equal(t, 1+16+81, run(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			next, stop := iter.Pull(slices.Values(upTo(4)))
			defer stop()
			next()
			rest := func(yield func(int) bool) {
				for v, ok := next(); ok && yield(v); {
					v, ok = next()
				}
			}
			squares := threadpool.Stream(ctx, p, rest, square, threadpool.WithLiveSource())
			return sumOf(threadpool.Pipe(ctx, p, squares, square))
		}, 0))
	})
}

func received(from <-chan int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range from {
			if !yield(n) {
				return
			}
		}
	}
}

// converse gives a live pipeline its next item only when it has had the last one's result.
func converse(ctx context.Context, p *threadpool.Pool) (got []int, _ error) {
	requests := make(chan int, 1)
	defer close(requests)
	requests <- 2
	results := threadpool.Stream(ctx, p, received(requests), identity, threadpool.WithLiveSource())
	results = threadpool.Pipe(ctx, p, results, square, threadpool.WithUnordered())
	for v, err := range threadpool.Pipe(ctx, p, results, identity) {
		if got = append(got, v); v > 100 || err != nil {
			return got, err
		}
		requests <- v
	}
	return nil, errBoom
}

func TestLaterStagesOfALiveSourceHoldNothingBack(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		assert.Equal(t, []int{4, 16, 256}, testutil.Must(converse(ctx, p)))
		assert.Equal(t, []int{4, 16, 256}, run(ctx, t, p, converse, p))
	})
}

func TestAQuietLivePipelineEndsWithThePoolOrContextOfAnyStage(t *testing.T) {
	const stages = 3
	for stage := range stages {
		for _, want := range []error{threadpool.ErrClosed, context.Canceled} {
			t.Run(fmt.Sprint(stage, want), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					requests := make(chan int, 1)
					defer close(requests)
					requests <- 2
					var results iter.Seq2[int, error]
					for i := range stages {
						ctx, cancel := context.WithCancel(t.Context())
						defer cancel()
						p := testutil.Must(threadpool.New(1, threadpool.WithoutPinning()))
						defer p.Close()
						if i == stage {
							time.AfterFunc(time.Minute, map[error]func(){threadpool.ErrClosed: p.Close, context.Canceled: cancel}[want])
						}
						if i == 0 {
							results = threadpool.Stream(ctx, p, received(requests), square, threadpool.WithLiveSource())
						} else {
							results = threadpool.Pipe(ctx, p, results, square)
						}
					}
					values, errs := collect(results)
					assert.Equal(t, 256, values[0])
					require.Len(t, errs, 2)
					require.NoError(t, errs[0])
					require.ErrorIs(t, errs[1], want)
				})
			})
		}
	}
}

func TestEndingALiveSourceAndClosingItsPoolAtOnceIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, requests := testutil.Must(threadpool.New(1, threadpool.WithoutPinning())), make(chan int)
		time.AfterFunc(time.Minute, func() {
			p.Close()
			close(requests)
		})
		_, errs := collect(threadpool.Stream(t.Context(), p, received(requests), square, threadpool.WithLiveSource()))
		assert.Empty(t, errs)
	})
}

func TestABreakEndsAStageThatIsAPipesLiveSource(t *testing.T) {
	eachSource(t, func(t *testing.T, source threadpool.StreamOption) {
		ctx := testutil.Start(t)
		p := testutil.Must(threadpool.New(2, threadpool.WithoutPinning()))
		started := make(chan struct{})
		var interrupted testutil.Trail[error]
		first := threadpool.Stream(ctx, p, slices.Values(upTo(2)), transfer.Trust(func(ctx context.Context, n int) (int, error) {
			if n == 1 {
				close(started)
				<-ctx.Done()
				interrupted.Add(ctx.Err())
			}
			<-started
			return n, nil
		}), source)
		filtered := func(yield func(int, error) bool) {
			first(func(n int, err error) bool { return yield(n, err) })
		}
		for _, err := range threadpool.Pipe(ctx, p, filtered, square, threadpool.WithLiveSource()) {
			require.NoError(t, err)
			break
		}
		require.ErrorIs(t, interrupted.Await(t, 1)[0], context.Canceled)
		p.Close()
	})
}

// Under the race detector, this also shows that a stage's captures are not copied beside the loop body.
func TestALivePipelineKeepsItsStagesOnOneGoroutineAndCancelsNoChild(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		side := testutil.Must(at.newPool(1, threadpool.WithQueueSize(100)))
		side.Pause()
		seen := map[int]bool{}
		first := threadpool.Stream(ctx, p, slices.Values(upTo(100)), transfer.Use(func(ctx context.Context, n int) (int, error) {
			_, err := threadpool.Submit(ctx, side, square, len(seen))
			return n, err
		}), threadpool.WithLiveSource(), threadpool.WithWindow(4))
		for n, err := range threadpool.Pipe(ctx, p, first, identity, threadpool.WithWindow(4)) {
			seen[n] = assert.NoError(t, err)
		}
		side.Close()
		assert.EqualValues(t, 100, side.Stats().Succeeded)
	})
}
