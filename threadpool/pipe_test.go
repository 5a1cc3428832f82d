package threadpool_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func failOn3(_ context.Context, n int) (int, error) {
	if n == 3 {
		return 0, errBoom
	}
	return n, nil
}

func format(_ context.Context, n int) (string, error) { return strconv.Itoa(n), nil }

func TestPipePassesErrorsOnAndReadsOnlyItsWindows(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		read, window := 0, threadpool.WithWindow(4)
		endless := func(yield func(int) bool) {
			for ; yield(read); read++ {
			}
		}
		stages := threadpool.Pipe(ctx, p, threadpool.Pipe(ctx, p, threadpool.Stream(ctx, p, endless, failOn3, window), square, window), format, window)
		i := 0
		for text, err := range stages {
			if i == 3 {
				assert.Equal(t, &threadpool.ItemError{Index: 3, Err: errBoom}, err)
			} else {
				require.NoError(t, err)
				assert.Equal(t, strconv.Itoa(i*i), text)
			}
			assert.LessOrEqual(t, read, i+3*4)
			if i++; i == 1000 {
				break
			}
		}
		assert.Equal(t, p.Stats().Accepted, p.Completed(), "a break ends every stage")
	})
}

func TestAStreamsErrorSaysWhichItem(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		for _, opt := range []threadpool.StreamOption{nil, threadpool.WithUnordered(), threadpool.WithLiveSource()} {
			var failed []int
			for _, err := range threadpool.Stream(ctx, p, slices.Values([]int{3, 1, 2, 3, 4}), failOn3, opt) {
				if item, ok := errors.AsType[*threadpool.ItemError](err); ok {
					failed = append(failed, item.Index)
				}
			}
			assert.ElementsMatch(t, []int{0, 3}, failed)
		}
	})
}

func TestForEach(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		var seen testutil.Trail[int]
		require.NoError(t, threadpool.ForEach(ctx, p, upTo(100), transfer.Trust(func(_ context.Context, n int) error { seen.Add(n); return nil })))
		assert.ElementsMatch(t, upTo(100), seen.All())

		counts := []int{0}
		count := func(context.Context, int) error {
			if counts[0]++; counts[0] > 1 {
				return errBoom
			}
			return nil
		}
		require.ErrorContains(t, threadpool.ForEach(ctx, p, upTo(9), count), "transfer.Use")
		require.NoError(t, threadpool.ForEach(ctx, p, upTo(9), transfer.Use(count)), "each item sees untouched captures")
		require.ErrorContains(t, threadpool.ForEach(ctx, p, upTo(9), nil), "nil")
	})
}
