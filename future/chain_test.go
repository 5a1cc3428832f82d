package future_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
)

func increment(n int) (int, error) { return n + 1, nil }

func TestThenAndCatch(t *testing.T) {
	ctx := testutil.Start(t)
	good, bad := future.Completed(1), future.Failed[int](errBoom)
	text := future.Then(future.Then(good, increment), func(n int) (string, error) { return strconv.Itoa(n), nil })
	assert.Equal(t, "2", testutil.Must(text.Await(ctx)))
	assert.Same(t, errBoom, failure(ctx, future.Then(bad, increment)))

	failing := future.Then(good, func(int) (int, error) { return 5, errOther })
	v, err := failing.Await(ctx)
	assert.Zero(t, v)
	assert.Same(t, errOther, err)

	length := func(err error) (int, error) { return len(err.Error()), nil }
	assert.Equal(t, 5, testutil.Must(future.Catch(failing, length).Await(ctx)))
	assert.Equal(t, 1, testutil.Must(future.Catch(good, length).Await(ctx)))
	assert.Same(t, errOther, failure(ctx, future.Catch(bad, func(error) (int, error) { return 0, errOther })))
}

func TestFinally(t *testing.T) {
	ctx := testutil.Start(t)
	good, bad := future.Completed(1), future.Failed[int](errBoom)
	var runs testutil.Trail[int]
	pass, fail := func() error { runs.Add(0); return nil }, func() error { return errOther }
	assert.Equal(t, 1, testutil.Must(future.Finally(good, pass).Await(ctx)))
	assert.Same(t, errBoom, failure(ctx, future.Finally(bad, pass)))
	assert.Same(t, errOther, failure(ctx, future.Finally(good, fail)))
	both := failure(ctx, future.Finally(bad, fail))
	require.ErrorIs(t, both, errOther)
	require.ErrorIs(t, both, errBoom)

	f, s := future.New[int]()
	future.Then(f, func(int) (int, error) { runs.Add(1); return 0, nil }).Cancel()
	future.Finally(f, pass).Cancel()
	require.NoError(t, s.Complete(1))
	assert.Equal(t, []int{0, 0, 0}, runs.Await(t, 3), "of two canceled futures, only Finally's callback runs")
}

func TestCallbacksRunInOrderPastOnesThatFail(t *testing.T) {
	ctx := testutil.Start(t)
	log := testutil.CaptureLog(t)
	f, s := future.New[int]()
	var order []int
	var derived []*future.Future[int]
	for i := range 8 {
		if i == 5 {
			require.NoError(t, s.Complete(0))
		}
		derived = append(derived, future.Then(f, func(int) (int, error) {
			switch order = append(order, i); i {
			case 1:
				panic(errBoom)
			case 2:
				runtime.Goexit()
			}
			return i, nil
		}))
	}
	results := testutil.Must(future.AllSettled(ctx, derived...))
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, order)
	var ex *supervision.RemoteException
	require.ErrorIs(t, results[1].Err, errBoom)
	require.ErrorAs(t, results[2].Err, &ex)
	assert.Contains(t, log.String(), "boom")
}

func TestCallbacksStayOffTheWorkersThread(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[uint64]()
	same := future.Then(f, func(id uint64) (bool, error) { return id == osthread.ID(), nil })
	th := testutil.Must(actor.SpawnThread(ctx, func(_ context.Context, s *future.State[uint64]) (int, error) {
		return 0, s.Complete(osthread.ID())
	}, s))
	assert.False(t, testutil.Must(same.Await(ctx)))
	require.NoError(t, th.Join(ctx))
}

func TestALongChainResolvesWithNobodyHoldingItsSource(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[int]()
	before := runtime.NumGoroutine()
	for range 100_000 {
		f = future.Then(f, increment)
	}
	assert.Less(t, runtime.NumGoroutine(), before+10)
	runtime.GC()
	require.NoError(t, s.Complete(0))
	assert.Equal(t, 100_000, testutil.Must(f.Await(ctx)))
}

func TestACanceledCallbackIsReleasedWhileItsSourceIsPending(t *testing.T) {
	testutil.Start(t)
	f, s := future.New[int]()
	var derived []*future.Future[int]
	before := testutil.Heap()
	for range 2000 {
		request := make([]byte, 4096)
		future.Then(f, func(int) (int, error) { return len(request), nil }).Cancel()
		future.Catch(f, func(error) (int, error) { return len(request), nil }).Cancel()
	}
	assert.Less(t, testutil.Heap()-before, int64(100_000))

	for range 100 {
		request := make([]byte, 1<<16)
		derived = append(derived, future.Then(f, func(int) (int, error) { return len(request), nil }))
		derived[len(derived)-1].Cancel()
	}
	assert.Less(t, testutil.Heap()-before, int64(200_000), "also if the canceled futures are kept")
	runtime.KeepAlive(derived)
	require.NoError(t, s.Complete(0))
}
