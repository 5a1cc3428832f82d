package future_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
)

// pending returns n futures, which stay pending until their States are used.
func pending(t *testing.T, n int) (fs []*future.Future[int], states []*future.State[int]) {
	for range n {
		f, s := future.New[int]()
		fs, states = append(fs, f), append(states, s)
	}
	t.Cleanup(func() { runtime.KeepAlive(states) })
	return fs, states
}

func TestEmptyInput(t *testing.T) {
	ctx := testutil.Start(t)
	assert.Equal(t, []int{}, testutil.Must(future.All[int](ctx)))
	assert.Empty(t, testutil.Must(future.AllSettled[int](ctx)))
	assert.Zero(t, testutil.Must(future.Race[int](ctx)))
	assert.Zero(t, testutil.Must(future.Any[int](ctx)))
	assert.Empty(t, testutil.Must(future.AnyOf[int](ctx, 2)))
	for r, err := range future.AsCompleted[int](ctx) {
		require.Fail(t, "nothing to yield", "%v, %v", r, err)
	}
}

func TestAllKeepsOrderAndFailsFast(t *testing.T) {
	ctx := testutil.Start(t)
	fs, states := pending(t, 4)
	all := background(func() ([]int, error) { return future.All(ctx, fs[0], future.Completed(5), fs[1], fs[0]) })
	require.NoError(t, states[1].Complete(1))
	require.NoError(t, states[0].Complete(9))
	assert.Equal(t, []int{9, 5, 1, 9}, testutil.Must(all.Await(ctx)))

	all = background(func() ([]int, error) { return future.All(ctx, fs...) })
	require.NoError(t, states[3].Fail(errBoom))
	assert.Same(t, errBoom, failure(ctx, all))
	_, err := future.All(ctx, fs...)
	assert.Same(t, errBoom, err, "a failure from before the call")
	assert.False(t, fs[2].IsCompleted())

	assert.Equal(t, []future.Result[int]{{Index: 0, Err: errBoom}, {Index: 1, Value: 9}}, testutil.Must(future.AllSettled(ctx, fs[3], fs[0])))
}

func TestRaceIsWokenFromAnyPosition(t *testing.T) {
	ctx := testutil.Start(t)
	for i := range 3 {
		fs, states := pending(t, 3)
		race := background(func() (int, error) { return future.Race(ctx, fs...) })
		require.NoError(t, states[i].Complete(i))
		assert.Equal(t, i, testutil.Must(race.Await(ctx)))
	}
	fs, _ := pending(t, 1)
	_, err := future.Race(ctx, fs[0], future.Failed[int](errBoom))
	assert.Same(t, errBoom, err)
}

func TestAnyAndAnyOfCountOnlySuccesses(t *testing.T) {
	ctx := testutil.Start(t)
	fs, _ := pending(t, 1)
	one, two, boom, other := future.Completed(1), future.Completed(2), future.Failed[int](errBoom), future.Failed[int](errOther)
	assert.Equal(t, 2, testutil.Must(future.Any(ctx, boom, fs[0], two)))
	_, err := future.Any(ctx, boom, other)
	require.ErrorIs(t, err, errBoom)
	require.ErrorIs(t, err, errOther)

	assert.Empty(t, testutil.Must(future.AnyOf(ctx, 0, fs[0])))
	assert.Equal(t, []int{1, 2}, testutil.Must(future.AnyOf(ctx, 2, one, boom, fs[0], two)))
	assert.Equal(t, []int{1, 2}, testutil.Must(future.AnyOf(ctx, 9, one, two)))
	values, err := future.AnyOf(ctx, 2, boom, one)
	assert.Equal(t, []int{1}, values)
	require.ErrorIs(t, err, errBoom)
}

func TestAsCompletedYieldsInOrderOfCompletion(t *testing.T) {
	ctx := testutil.Start(t)
	fs, states := pending(t, 4)
	next := map[int]int{2: 0, 0: 3, 3: 1}
	require.NoError(t, states[2].Complete(20))
	var order []int
	for r, err := range future.AsCompleted(ctx, fs...) {
		require.NoError(t, err)
		assert.Equal(t, 10*r.Index, r.Value)
		if order = append(order, r.Index); len(order) == 3 {
			break
		}
		require.NoError(t, states[next[r.Index]].Complete(10*next[r.Index]))
	}
	assert.Equal(t, []int{2, 0, 3}, order)
}

func TestAContextEndsEveryCombinedWait(t *testing.T) {
	ctx, cancel := context.WithTimeout(testutil.Start(t), time.Millisecond)
	defer cancel()
	fs, _ := pending(t, 2)
	_, all := future.All(ctx, fs...)
	_, settled := future.AllSettled(ctx, fs...)
	_, race := future.Race(ctx, fs...)
	_, first := future.Any(ctx, fs...)
	errs := []error{all, settled, race, first}
	for r, err := range future.AsCompleted(ctx, fs...) {
		assert.Equal(t, -1, r.Index)
		errs = append(errs, err)
	}
	require.Len(t, errs, 5)
	for _, err := range errs {
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	assert.False(t, fs[0].IsCompleted())
}

func TestManyFuturesNeedNoGoroutines(t *testing.T) {
	ctx := testutil.Start(t)
	const n = 100_000
	fs, states := pending(t, n)
	before, most := runtime.NumGoroutine(), 0
	all := background(func() ([]int, error) { return future.All(ctx, fs...) })
	for i := n - 1; i >= 0; i-- {
		most = max(most, runtime.NumGoroutine())
		require.NoError(t, states[i].Complete(i))
	}
	values := testutil.Must(all.Await(ctx))
	assert.Equal(t, [2]int{n, n - 1}, [2]int{len(values), values[n-1]})
	assert.Less(t, most, before+10)
}

func TestAFutureThatKeepsLosingRacesHoldsNothing(t *testing.T) {
	ctx := testutil.Start(t)
	fs, _ := pending(t, 1)
	before := testutil.Heap()
	for range 20_000 {
		testutil.Must(future.Race(ctx, fs[0], future.Completed(1)))
	}
	assert.Less(t, testutil.Heap()-before, int64(200_000))
}
