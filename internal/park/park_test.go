package park_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/testutil"
)

// never is a goal that only a Wake can stand in for.
type never struct{}

func (never) Ready() bool { return false }

// Nothing but the Waiter orders the two sides here, so the race detector checks that it does.
func TestAWakeEndsTheSleepWhicheverComesFirst(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		for _, ctx := range []context.Context{testutil.Start(t), context.Background()} {
			for i := range 2000 {
				w, written := park.NewWaiter(nil), 0
				go func() {
					written = 1
					w.Wake()
				}()
				if i%2 == 0 {
					runtime.Gosched()
				}
				require.NoError(t, w.Sleep(ctx, never{}, nil, deadlock.ForReply))
				require.Equal(t, 1, written)
				w.Release()
			}
		}
	})
}

func TestALateWakeDoesNotReachAnotherSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sleep := func(w *park.Waiter) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			defer w.Release()
			return w.Sleep(ctx, never{}, nil, deadlock.ForReply)
		}
		first := park.NewWaiter(nil)
		require.ErrorIs(t, sleep(first), context.DeadlineExceeded)
		time.AfterFunc(time.Millisecond, first.Wake)
		require.ErrorIs(t, sleep(park.NewWaiter(nil)), context.DeadlineExceeded)
	})
}

func TestAWaitQueueWakesOneAtATimeAndInOrder(t *testing.T) {
	var q park.WaitQueue
	var woken []int
	links := make([]park.Link, 4)
	for i := range links {
		links[i].Waker = park.WakerFunc(func() { woken = append(woken, i) })
		q.Add(&links[i], i == 3)
	}
	q.Notify()
	q.Notify()
	assert.Equal(t, []int{3}, woken, "while one is looking, nobody else has to")

	q.Remove(&links[3])
	q.Remove(&links[0])
	assert.True(t, q.Unattended())
	q.WakeN(5)
	assert.Equal(t, []int{3, 1, 2}, woken)
	q.Remove(&links[1])
	q.Remove(&links[2])
	assert.False(t, q.Unattended())
}

// More than the table has places for, so that some ids collide.
func TestEachGoroutineFindsItsOwnCaller(t *testing.T) {
	testutil.Start(t)
	var entered, done sync.WaitGroup
	var mistaken atomic.Int32
	expect := func(want *park.Caller) {
		if park.Current() != want {
			mistaken.Add(1)
		}
	}
	entered.Add(5000)
	for range 5000 {
		done.Go(func() {
			slot := park.Slot{Caller: new(park.Caller)}
			expect(nil)
			slot.Enter()
			entered.Done()
			entered.Wait()
			expect(slot.Caller)
			slot.Leave()
			expect(nil)
		})
	}
	done.Wait()
	assert.Zero(t, mistaken.Load())
}

// Collections preempt the ordinary goroutines wherever they are, and the threads that they were
// on are then pinned.
func TestOnlyAPinnedThreadIsEverItsCaller(t *testing.T) {
	testutil.Start(t)
	var over atomic.Bool
	var mistaken atomic.Int32
	var ordinary, pinned sync.WaitGroup
	for range 2 {
		ordinary.Go(func() {
			for !over.Load() {
				if park.Current() != nil {
					mistaken.Add(1)
				}
			}
		})
	}
	leave := make(chan struct{})
	for range 10 {
		pinned.Add(1)
		osthread.Go(func() {
			defer pinned.Done()
			slot := park.Slot{Caller: new(park.Caller)}
			slot.EnterThread()
			defer slot.LeaveThread()
			assert.Same(t, slot.Caller, park.Current())
			<-leave
		})
		runtime.GC()
	}
	over.Store(true)
	ordinary.Wait()
	close(leave)
	pinned.Wait()
	assert.Zero(t, mistaken.Load())
}
