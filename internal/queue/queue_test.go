package queue_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/testutil"
)

func TestQueueAgreesWithASlice(t *testing.T) {
	r := rand.New(rand.NewPCG(testutil.Seed(t), 0))
	for range 50 {
		var q queue.Queue[int]
		var model []int
		limit := 1 + r.IntN(40)
		q.Init(limit, nil)
		for v := range 500 {
			switch n := r.IntN(100); {
			case n < 55:
				mode := queue.Mode(r.IntN(8) / 7)
				if err := q.TryPush(v, mode); len(model) < limit || mode != queue.Bounded {
					require.NoError(t, err)
					model = append(model, v)
				} else {
					require.ErrorIs(t, err, queue.ErrFull)
				}
			case n < 92:
				var got int
				require.Equal(t, len(model) > 0, q.TryPop(&got))
				if len(model) > 0 {
					require.Equal(t, model[0], got)
					model = model[1:]
				}
			case n < 95:
				third := func(v int) bool { return v%3 == 0 }
				before := len(model)
				model = slices.DeleteFunc(model, third)
				require.Len(t, q.Extract(third), before-len(model))
			default:
				q.Trim()
			}
			held, _ := q.Since(0)
			require.True(t, slices.Equal(model, held))
			require.Equal(t, len(model), q.Len())
		}
	}
}

// Each side waits with no deadline but the test's, so a lost wake-up fails it.
func TestEveryWaiterIsWoken(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		ctx := testutil.Start(t)
		for round := range 400 {
			var q queue.Queue[int]
			q.Init(1+round%4, new(queue.Anyone))
			var wg sync.WaitGroup
			var got testutil.Trail[int]
			for i := range 8 {
				wg.Go(func() { assert.NoError(t, q.Push(ctx, i, true)) })
				wg.Go(func() {
					var v int
					assert.NoError(t, q.Pop(ctx, &v, true))
					got.Add(v)
				})
			}
			wg.Wait()
			require.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, got.All())
		}
	})
}

// With one processor, the waiter that is woken first cannot run until the test blocks, so the
// later notifications wake nobody, and the rest depend on its passing them on.
func TestAWokenWaiterWakesTheNextEvenIfItGivesUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		const n = 3
		var q queue.Queue[int]
		q.Init(n, new(queue.Anyone))
		for _, side := range []struct {
			wait    func(context.Context) error
			satisfy func()
		}{
			{func(ctx context.Context) error { return q.Pop(ctx, new(int), true) }, func() { fill(t, &q) }},
			{func(ctx context.Context) error { return q.Push(ctx, 0, true) }, func() { q.Extract(func(int) bool { return true }) }},
		} {
			var wg sync.WaitGroup
			quitter, quit := context.WithCancel(t.Context())
			wg.Go(func() { assert.ErrorIs(t, side.wait(quitter), context.Canceled) })
			synctest.Wait()
			for range n {
				wg.Go(func() { assert.NoError(t, side.wait(t.Context())) })
			}
			synctest.Wait()
			quit()
			side.satisfy()
			wg.Wait()
			fill(t, &q)
		}
	})
}

func fill(t *testing.T, q *queue.Queue[int]) {
	for range q.Limit() - q.Len() {
		require.NoError(t, q.TryPush(0, queue.Bounded))
	}
}

func TestTrimmingLosesNoItem(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		ctx := testutil.Start(t)
		var q queue.Queue[int]
		q.Init(100, new(queue.Anyone))
		const n = 20_000
		go func() {
			defer q.Close()
			for i := range n {
				assert.NoError(t, q.Push(ctx, i, true))
			}
		}()
		next := 0
		for v := 0; q.Pop(ctx, &v, true) == nil && v == next; next++ {
			q.Trim()
		}
		assert.Equal(t, n, next)
	})
}
