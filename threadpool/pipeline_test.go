package threadpool_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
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
		assert.Equal(t, 1+4+9, run(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			next, stop := iter.Pull(slices.Values(upTo(4)))
			defer stop()
			next()
			rest := func(yield func(int) bool) {
				for v, ok := next(); ok && yield(v); {
					v, ok = next()
				}
			}
			return sumOf(threadpool.Stream(ctx, p, rest, square, threadpool.WithLiveSource()))
		}, 0))
	})
}
