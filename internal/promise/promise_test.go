package promise_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/testutil"
)

func TestOneOutcomeWinsAndEveryWatcherIsWokenOnce(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		testutil.Start(t)
		for range 500 {
			var p promise.Value[int]
			var winner, wins, wakes atomic.Int32
			var wg sync.WaitGroup
			for i := range 3 {
				wg.Go(func() { p.Notify(&park.Link{Waker: park.WakerFunc(func() { wakes.Add(1) })}) })
				wg.Go(func() {
					if p.Settle(i, nil) {
						winner.Store(int32(i))
						wins.Add(1)
					}
				})
			}
			wg.Wait()
			require.Equal(t, [2]int32{1, 3}, [2]int32{wins.Load(), wakes.Load()})
			require.EqualValues(t, winner.Load(), testutil.Must(p.Result()))
		}
	})
}

func TestReadyAndDoneNeverDisagree(t *testing.T) {
	testutil.Start(t)
	for range 2000 {
		var l promise.Latch
		done := l.Done()
		closed := func() bool {
			select {
			case <-done:
				return true
			default:
				return false
			}
		}
		go l.Open()
		for open := false; !open; runtime.Gosched() {
			if open = l.Ready(); open {
				require.True(t, closed())
			} else if closed() {
				require.True(t, l.Ready())
			}
		}
	}
}

func TestWatchersAreWokenInOrderUnlessTheyHaveLeft(t *testing.T) {
	var l promise.Latch
	var woken []int
	links := make([]park.Link, 4)
	for i := range links {
		links[i].Waker = park.WakerFunc(func() { woken = append(woken, i) })
	}
	for i := range 3 {
		require.True(t, l.Watch(&links[i]))
	}
	l.Unwatch(&links[1])
	l.Open()
	assert.False(t, l.Watch(&links[3]))
	assert.Equal(t, []int{0, 2}, woken)
}
