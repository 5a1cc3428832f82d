package queue_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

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
