package future_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

var errBoom, errOther = errors.New("boom"), errors.New("other")

func failure[T any](ctx context.Context, f *future.Future[T]) error {
	_, err := f.Await(ctx)
	return err
}

func background[T any](fn func() (T, error)) *future.Future[T] {
	return future.Then(future.Completed(0), func(int) (T, error) { return fn() })
}

func TestEveryWaiterGetsTheFirstOutcome(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[int]()
	var waiters []*future.Future[int]
	for range 10 {
		waiters = append(waiters, background(func() (int, error) { return f.Await(ctx) }))
	}
	own, cancel := context.WithCancelCause(ctx)
	quitter := background(func() (int, error) { return f.Await(own) })
	cancel(errOther)
	require.ErrorIs(t, failure(ctx, quitter), context.Canceled)
	require.ErrorIs(t, failure(ctx, quitter), errOther)
	require.NotErrorIs(t, failure(ctx, quitter), future.ErrCanceled)
	assert.False(t, f.IsCompleted())

	require.NoError(t, s.Complete(7))
	require.ErrorIs(t, s.Complete(8), future.ErrCompleted)
	require.ErrorIs(t, s.Fail(errBoom), future.ErrCompleted)
	f.Cancel()
	for _, w := range waiters {
		assert.Equal(t, 7, testutil.Must(w.Await(ctx)))
	}
	assert.Equal(t, 7, testutil.Must(f.Await(own)), "an outcome beats an ended context")
}

func TestCompleteCopies(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[any]()
	var refusal *transfer.Error
	require.ErrorAs(t, s.Complete(make(chan int)), &refusal)
	v := []int{1}
	require.NoError(t, s.Complete(v))
	v[0] = 2
	assert.Equal(t, []int{1}, testutil.Must(f.Await(ctx)))
}

func TestOnlyACancellationCountsAsCanceled(t *testing.T) {
	ctx := testutil.Start(t)
	assert.False(t, future.Completed(0).IsCanceled())
	assert.False(t, future.Failed[int](errBoom).IsCanceled())
	assert.True(t, future.Failed[int](context.Canceled).IsCanceled())
	assert.Same(t, errBoom, failure(ctx, future.Failed[int](errBoom)))

	f, s := future.New[int]()
	f.CancelWith(errBoom)
	assert.True(t, f.IsCanceled())
	assert.True(t, s.IsCompleted())
	require.ErrorIs(t, failure(ctx, f), errBoom)
	require.ErrorIs(t, failure(ctx, f), future.ErrCanceled)
}

func TestRacingOutcomesAgreeEverywhere(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		ctx := testutil.Start(t)
		for range 1000 {
			f, s := future.New[int]()
			done := f.Done()
			won := background(func() (bool, error) { return s.Complete(1) == nil, nil })
			seen := background(func() (bool, error) { <-f.Done(); return f.IsCompleted(), nil })
			go f.Cancel()
			v, err := f.Await(ctx)
			select {
			case <-done:
			default:
				require.Fail(t, "Await returned before Done was closed")
			}
			require.Equal(t, testutil.Must(won.Await(ctx)), v == 1)
			require.Equal(t, v == 0, errors.Is(err, future.ErrCanceled))
			require.True(t, testutil.Must(seen.Await(ctx)))
		}
	})
}

func TestADroppedStateFailsItsFuture(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[any]()
	require.Error(t, s.Complete(make(chan int)))
	testutil.Collected(t, "the State is abandoned", f.IsCompleted)
	require.ErrorIs(t, failure(ctx, f), future.ErrAbandoned)
	require.ErrorContains(t, failure(ctx, f), "chan int")
}

func TestBadInput(t *testing.T) {
	ctx := testutil.Start(t)
	var none *future.Future[int]
	one := future.Completed(1)
	for _, f := range []*future.Future[int]{
		none, future.Failed[int](nil), future.Then[int, int](one, nil), future.Catch(one, nil), future.Finally(one, nil),
		future.Finally(none, func() error { return nil }),
	} {
		require.ErrorContains(t, failure(ctx, f), "nil")
	}
	_, err := future.All(ctx, one, none)
	require.ErrorContains(t, err, "argument 1")
	_, err = future.AnyOf(ctx, -1, one)
	require.ErrorContains(t, err, "-1")
	_, s := future.New[int]()
	require.ErrorContains(t, s.Fail(nil), "nil error")
	require.ErrorContains(t, new(future.State[int]).Complete(1), "future.New")
}
