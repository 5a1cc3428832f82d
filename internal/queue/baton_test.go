package queue

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
)

// With one processor, the waiter that is woken first cannot run until the test blocks,
// so the later notifications wake nobody, and the rest depend on its passing them on.
func TestAWokenWaiterWakesTheNext(t *testing.T) {
	ctx := testutil.Start(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const n = 3
	var q Queue[int]
	var wg sync.WaitGroup
	q.Init(n, nil)
	fill := func() {
		for range n {
			require.NoError(t, q.TryPush(0, Bounded))
		}
	}

	for range n {
		wg.Go(func() { assert.NoError(t, q.Pop(ctx, nil, new(int))) })
	}
	testutil.Until(t, "the consumers are parked", func() bool { return q.Items.Asleep() == n })
	fill()
	wg.Wait()

	fill()
	for range n {
		wg.Go(func() { assert.NoError(t, q.Push(ctx, nil, 0)) })
	}
	testutil.Until(t, "the producers are parked", func() bool { return q.room.Asleep() == n })
	q.Extract(func(int) bool { return true })
	wg.Wait()
}
