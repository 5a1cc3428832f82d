package transfer_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestChannelHoldsExactlyItsCapacity(t *testing.T) {
	ctx := testutil.Start(t)
	assert.Equal(t, 16, testutil.Must(transfer.NewChannel[int](0)).Cap())
	_, err := transfer.NewChannel[int](-1)
	require.ErrorContains(t, err, "capacity is -1")
	require.ErrorContains(t, new(transfer.Channel[int]).TrySend(1), "NewChannel")

	values := []any{nil, false, map[string][]int{"k": {1}}}
	ch := testutil.Must(transfer.NewChannel[any](3))
	for i, v := range values {
		var refusal *transfer.Error
		require.ErrorAs(t, ch.Send(ctx, make(chan int)), &refusal)
		require.Equal(t, i, ch.Len())
		require.NoError(t, ch.Send(ctx, v))
	}
	require.ErrorIs(t, ch.TrySend(0), transfer.ErrFull)
	values[2].(map[string][]int)["k"][0] = 2
	for _, want := range []any{nil, false, map[string][]int{"k": {1}}} {
		assert.Equal(t, want, testutil.Must(ch.TryRecv()))
	}
	_, err = ch.TryRecv()
	require.ErrorIs(t, err, transfer.ErrEmpty)
}

func TestChannelDrainsAfterCloseAndWakesWaiters(t *testing.T) {
	ctx := testutil.Start(t)
	full, empty := testutil.Must(transfer.NewChannel[int](1)), testutil.Must(transfer.NewChannel[int](1))
	require.NoError(t, full.Send(ctx, 1))
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() { assert.ErrorIs(t, full.Send(ctx, 2), transfer.ErrClosed) })
		wg.Go(func() { _, err := empty.Recv(ctx); assert.ErrorIs(t, err, transfer.ErrClosed) })
	}
	full.Close()
	full.Close()
	empty.Close()
	wg.Wait()
	assert.True(t, full.IsClosed())
	assert.Equal(t, 1, testutil.Must(full.Recv(ctx)))
	_, err := full.TryRecv()
	require.ErrorIs(t, err, transfer.ErrClosed)
}

func TestChannelWaitsObeyTheirContext(t *testing.T) {
	ctx, reason := testutil.Start(t), errors.New("the reason")
	soon := func() context.Context {
		ctx, cancel := context.WithTimeoutCause(ctx, time.Millisecond, reason)
		t.Cleanup(cancel)
		return ctx
	}
	ch := testutil.Must(transfer.NewChannel[int](1))
	var errs []error
	for _, err := range ch.All(soon()) {
		errs = append(errs, err)
	}
	require.NoError(t, ch.Send(ctx, 1))
	errs = append(errs, ch.Send(soon(), 2))
	require.Len(t, errs, 2)
	for _, err := range errs {
		require.ErrorIs(t, err, reason)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	assert.Equal(t, 1, ch.Len())
}

func TestChannelDeliversEachAcceptedValueOnceInOrder(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		ctx := testutil.Start(t)
		for _, capacity := range []int{1, 3, 64} {
			const senders = 3
			ch := testutil.Must(transfer.NewChannel[int](capacity))
			var sent, got testutil.Trail[int]
			var wg sync.WaitGroup
			for sender := range senders {
				wg.Go(func() {
					for v := sender; ch.Send(ctx, v) == nil; v += senders {
						sent.Add(v)
					}
				})
				wg.Go(func() {
					last := [senders]int{-1, -1, -1}
					for v, err := range ch.All(ctx) {
						assert.NoError(t, err)
						assert.Greater(t, v, last[v%senders])
						last[v%senders] = v
						got.Add(v)
					}
				})
			}
			sent.Await(t, 2000)
			ch.Close()
			wg.Wait()
			assert.Equal(t, slices.Sorted(slices.Values(sent.All())), slices.Sorted(slices.Values(got.All())))
		}
	})
}

func TestChannelIsTheSameOnAnotherThread(t *testing.T) {
	ctx := testutil.Start(t)
	pair := [2]*transfer.Channel[int]{testutil.Must(transfer.NewChannel[int](1)), testutil.Must(transfer.NewChannel[int](1))}
	echo := testutil.Must(actor.SpawnThread(ctx, func(ctx context.Context, pair [2]*transfer.Channel[int]) (n int, err error) {
		for ; n < 1000 && err == nil; n++ {
			err = pair[1].Send(ctx, 2*testutil.Must(pair[0].Recv(ctx)))
		}
		return n, errors.Join(err, errors.New("the thread failed"))
	}, pair))
	for i := range 999 {
		require.NoError(t, pair[0].Send(ctx, i))
		require.Equal(t, 2*i, testutil.Must(pair[1].Recv(ctx)))
	}
	require.NoError(t, pair[0].Send(ctx, 21))
	_, err := echo.Await(ctx)
	require.EqualError(t, err, "the thread failed")
	assert.False(t, pair[1].IsClosed())
	assert.Equal(t, 42, testutil.Must(pair[1].Recv(ctx)), "a value outlives its sender")
}
