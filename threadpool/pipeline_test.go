package threadpool_test

import (
	"context"
	"errors"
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

func TestLaterStagesOfALiveSourceHoldNothingBackAndEndTogether(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		requests, started := make(chan int, 2), make(chan struct{})
		defer close(requests)
		source := func(yield func(int) bool) {
			for n := range requests {
				if !yield(n) {
					return
				}
			}
		}
		var interrupted atomic.Bool
		first := threadpool.Stream(ctx, p, source, transfer.Trust(func(ctx context.Context, n int) (int, error) {
			if n < 0 {
				close(started)
				<-ctx.Done()
				interrupted.Store(true)
			}
			return n, nil
		}), threadpool.WithLiveSource())

		var got []int
		requests <- 2
		for v, err := range threadpool.Pipe(ctx, p, threadpool.Pipe(ctx, p, first, square), identity) {
			require.NoError(t, err)
			if got = append(got, v); v < 100 {
				requests <- v
				continue
			}
			requests <- -1
			<-started
			break
		}
		assert.Equal(t, []int{4, 16, 256}, got)
		assert.True(t, interrupted.Load(), "the break has waited for the first stage")
	})
}
