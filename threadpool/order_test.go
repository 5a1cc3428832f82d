package threadpool_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// launch submits a closure that may share the test's variables.
func launch(ctx context.Context, t *testing.T, p *threadpool.Pool, fn func(context.Context), opts ...threadpool.TaskOption) *future.Future[int] {
	t.Helper()
	f, err := threadpool.Go(ctx, p, transfer.Trust(func(ctx context.Context) (int, error) { fn(ctx); return 0, nil }), opts...)
	require.NoError(t, err)
	return f
}

// homes returns the worker of each of the first n keys.
func (at placement) homes(ctx context.Context, t *testing.T, p *threadpool.Pool, n int) (ids []uint64) {
	t.Helper()
	for key := range n {
		ids = append(ids, await(ctx, t, testutil.Must(threadpool.Submit(ctx, p, at.workerID, 0, threadpool.WithKey(key)))))
	}
	return ids
}

func TestResizeMovesOnlyTheKeysThatItMust(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 4)
		before := at.homes(ctx, t, p, 500)
		require.NoError(t, p.Resize(ctx, 5))
		moved := 0
		for key, id := range at.homes(ctx, t, p, 500) {
			if id != before[key] {
				moved++
				assert.NotContains(t, before, id, "a key moves only to the new worker")
			}
		}
		assert.InDelta(t, 100, moved, 60)
		require.NoError(t, p.Resize(ctx, 4))
		assert.Equal(t, before, at.homes(ctx, t, p, 500))
	})
}

func TestKeysKeepTheirOrderThroughEverything(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 3, quiet, threadpool.WithQueueSize(200), threadpool.WithMaxTasks(300))
		const keys, each = 6, 700
		var last [keys]int // no lock: the race detector sees any overlap
		var senders sync.WaitGroup
		for key := range keys {
			random := rand.New(rand.NewPCG(testutil.Seed(t), uint64(key)))
			senders.Go(func() {
				for i := 1; i <= each; i++ {
					fate := random.IntN(200)
					f := launch(ctx, t, p, func(context.Context) {
						assert.Less(t, last[key], i)
						if last[key] = i; fate == 0 {
							panic(errBoom)
						}
					}, threadpool.WithKey(key), threadpool.WithPriority(random.IntN(3)-1))
					switch {
					case fate > 170 && i < each:
						f.Cancel()
					case fate == 1:
						assert.NoError(t, p.Resize(ctx, 1+random.IntN(5)))
					case fate == 2:
						assert.NoError(t, p.Reload(ctx))
					case fate == 3:
						p.Pause()
						p.Resume()
					case fate == 4:
						_, err := threadpool.Map(ctx, p, upTo(50), square)
						assert.NoError(t, err)
					case fate < 30:
						launch(ctx, t, p, func(context.Context) {})
					}
				}
			})
		}
		senders.Wait()
		require.NoError(t, p.Shutdown(ctx))
		assert.Equal(t, slices.Repeat([]int{each}, keys), last[:])
		assert.Equal(t, p.Stats().Accepted, p.Stats().Completed)
	})
}

func TestABusyKeyHoldsUpNothingElse(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2, threadpool.WithQueueSize(5))
		gate, busy := make(chan struct{}), threadpool.WithKey("busy")
		launch(ctx, t, p, func(context.Context) { <-gate }, busy)
		own, cancel := context.WithCancel(ctx)
		withdrawn := launch(own, t, p, func(context.Context) { t.Error("it was withdrawn") }, busy)
		for range 3 {
			launch(ctx, t, p, func(context.Context) {}, busy)
		}
		assert.Equal(t, 9, run(ctx, t, p, square, 3))
		assert.Equal(t, []int{0, 1, 4}, testutil.Must(threadpool.Map(ctx, p, upTo(3), square)))

		last := launch(ctx, t, p, func(context.Context) {}, busy)
		synctest.Wait()
		assert.Equal(t, 5, p.Pending())
		_, err := threadpool.TrySubmit(ctx, p, square, 0)
		require.ErrorIs(t, err, threadpool.ErrQueueFull, "tasks that wait for their key take places")
		cancel()
		require.ErrorIs(t, failure(ctx, t, withdrawn), context.Canceled)
		assert.Equal(t, 9, run(ctx, t, p, square, 3))

		p.Cancel()
		require.ErrorIs(t, failure(ctx, t, last), threadpool.ErrCanceled)
		close(gate)
	})
}

func TestAReloadHoldsUpOnlyTheKeysOfTheBusyWorker(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 3)
		homes, gate := at.homes(ctx, t, p, 40), make(chan struct{})
		launch(ctx, t, p, func(context.Context) { <-gate }, threadpool.WithKey(0))
		synctest.Wait()
		reloaded := inBackground(func() error { return p.Reload(ctx) })
		synctest.Wait()
		for key, home := range homes {
			if home != homes[0] {
				await(ctx, t, launch(ctx, t, p, func(context.Context) {}, threadpool.WithKey(key)))
			}
		}
		close(gate)
		await(ctx, t, reloaded)
	})
}

func TestNestedTasksWithKeys(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		key := threadpool.WithKey(1)
		var order testutil.Trail[int]
		await(ctx, t, launch(ctx, t, p, func(ctx context.Context) {
			home := at.id()
			var last *future.Future[int]
			for i := range 3 {
				last = launch(ctx, t, p, func(context.Context) { order.Add(i); assert.Equal(t, home, at.id()) }, key)
			}
			await(ctx, t, last)
			assert.Len(t, at.homes(ctx, t, p, 20), 20, "keys of this worker and of the other")
		}, key))
		assert.Equal(t, upTo(3), order.All())
	})
}

func TestNoTaskOfAKeyRunsInsideOneThatAwaitsAChild(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		key := threadpool.WithKey(1)
		var steps testutil.Trail[int]
		p.Pause()
		parent := launch(ctx, t, p, func(ctx context.Context) {
			steps.Add(0)
			launch(ctx, t, p, func(context.Context) { steps.Add(3) }, key)
			_, err := launch(ctx, t, p, func(context.Context) { steps.Add(-1) }, key).Await(ctx)
			assert.ErrorIs(t, err, actor.ErrDeadlock)
			assert.ErrorContains(t, err, "call the child's function directly")
			steps.Add(1)
		}, key)
		launch(ctx, t, p, func(context.Context) { steps.Add(2) }, key)
		p.Resume()
		await(ctx, t, parent)
		assert.Equal(t, upTo(4), steps.Await(t, 4))
	})
}

func TestWorkersThatWaitForEachOthersKeysGetAnError(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		homes := at.homes(ctx, t, p, 60)
		keys := []int{0, slices.IndexFunc(homes, func(id uint64) bool { return id != homes[0] })}
		var both sync.WaitGroup
		both.Add(2)
		var errs testutil.Trail[error]
		for i, key := range keys {
			launch(ctx, t, p, func(ctx context.Context) {
				both.Done()
				both.Wait()
				_, err := launch(ctx, t, p, func(context.Context) {}, threadpool.WithKey(keys[1-i])).Await(ctx)
				errs.Add(err)
			}, threadpool.WithKey(key))
		}
		require.ErrorIs(t, errs.Await(t, 2)[0], actor.ErrDeadlock)
	})
}

func TestAQueueFullOfOneKeyCannotCloseACycle(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2, threadpool.WithQueueSize(2))
		key := threadpool.WithKey(1)
		await(ctx, t, launch(ctx, t, p, func(ctx context.Context) {
			sender := testutil.Must(actor.Go(ctx, transfer.Trust(func(ctx context.Context) (int, error) {
				for range 5 {
					launch(ctx, t, p, func(context.Context) {}, key)
				}
				return 0, nil
			})))
			await(ctx, t, sender.Future)
		}, key))
	})
}

func TestTheKeysOfAWorkerThatCannotBootFail(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		testutil.CaptureLog(t)
		var down atomic.Bool
		ctx, p := at.start(t, 2, quiet, bootloader(func(context.Context) error {
			if down.Load() {
				return errBoom
			}
			return nil
		}))
		down.Store(true)
		key := threadpool.WithKey(1)
		await(ctx, t, launch(ctx, t, p, func(ctx context.Context) { assert.NoError(t, threadpool.Retire(ctx)) }, key))
		require.ErrorIs(t, failure(ctx, t, launch(ctx, t, p, func(context.Context) {}, key)), errBoom)
		assert.Equal(t, 4, run(ctx, t, p, square, 2))
	})
}

func TestAKeyThatCannotBeComparedIsRefused(t *testing.T) {
	ctx, p := start(t, 1)
	_, err := threadpool.Submit(ctx, p, square, 1, threadpool.WithKey[any]([]int{1}))
	require.ErrorContains(t, err, "the key cannot be compared")
}

func TestABacklogStartsInStrictOrderOfPriority(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithQueueSize(300))
		_, release := occupy(ctx, t, p, 1)
		type task struct{ priority, turn int }
		var sent []task
		var ran testutil.Trail[task]
		random := rand.New(rand.NewPCG(testutil.Seed(t), 0))
		for i := range 300 {
			this := task{random.IntN(7) - 3, i}
			sent = append(sent, this)
			launch(ctx, t, p, func(context.Context) { ran.Add(this) }, threadpool.WithPriority(this.priority))
		}
		release()
		slices.SortStableFunc(sent, func(a, b task) int { return b.priority - a.priority })
		assert.Equal(t, sent, ran.Await(t, 300))
	})
}

func TestNothingStarves(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		_, release := occupy(ctx, t, p, 1)
		overtakes, served := 0, false
		low := launch(ctx, t, p, func(context.Context) { served = true }, threadpool.WithPriority(-1))
		var again func(context.Context)
		again = func(ctx context.Context) {
			if !served {
				overtakes++
				launch(ctx, t, p, again, threadpool.WithPriority(1))
			}
		}
		launch(ctx, t, p, again, threadpool.WithPriority(1))
		release()
		await(ctx, t, low)
		assert.Equal(t, 1+16, overtakes)
	})
}

func TestAPriorityWaitsForOneItemHoweverManyMapsRun(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		maps, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		const item = 100 * time.Microsecond
		for range 32 {
			running.Go(func() {
				_ = threadpool.ForEach(maps, p, upTo(1000), func(context.Context, int) error { time.Sleep(item); return nil })
			})
		}
		for range 20 {
			time.Sleep(item * 7 / 3)
			sent := time.Now()
			await(ctx, t, launch(ctx, t, p, func(context.Context) {}, threadpool.WithPriority(1)))
			assert.LessOrEqual(t, time.Since(sent), item)
		}
		stop()
		running.Wait()
	})
}

func TestPauseStopsAMapBetweenItems(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		mapped := inBackground(func() error {
			return threadpool.ForEach(ctx, p, upTo(100), func(context.Context, int) error { time.Sleep(time.Millisecond); return nil })
		})
		time.Sleep(10*time.Millisecond + 1)
		p.Pause()
		time.Sleep(time.Second)
		assert.Equal(t, threadpool.Stats{Workers: 2, Accepted: 100, Pending: 78, Completed: 22, Succeeded: 22}, p.Stats())
		p.Close()
		await(ctx, t, mapped)
	})
}

func TestBroadcastFromATaskAndWithFailures(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 3)
		ids := run(ctx, t, p, func(ctx context.Context, _ int) ([]uint64, error) {
			return threadpool.Broadcast(ctx, p, at.workerID, 0)
		}, 0)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(ids))), 3)

		var calls atomic.Int32
		_, err := threadpool.Broadcast(ctx, p, func(context.Context, int) (int, error) {
			if calls.Add(1) == 1 {
				return 0, errBoom
			}
			return 0, nil
		}, 0)
		require.ErrorIs(t, err, errBoom)
		assert.EqualValues(t, 3, calls.Load())
	})
}

func TestBroadcastLeavesOutAWorkerThatIsRemovedFirst(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 3)
		_, release := occupy(ctx, t, p, 3)
		results := background(func() ([]int, error) { return threadpool.Broadcast(ctx, p, square, 3) })
		synctest.Wait()
		resized := inBackground(func() error { return p.Resize(ctx, 2) })
		synctest.Wait()
		release()
		assert.Equal(t, []int{9, 9}, await(ctx, t, results))
		await(ctx, t, resized)
	})
}

// One worker waits for the submitter and the other is merely busy, so there is no cycle to break.
func TestAWaitForRoomAmongSortedTasksSleeps(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2, threadpool.WithQueueSize(1))
		other := testutil.Must(at.newPool(1))
		_, release := occupy(ctx, t, p, 1)
		gate := make(chan struct{})
		submitter := submit(ctx, t, other, func(_ context.Context, n int) (int, error) {
			<-gate
			_, err := threadpool.Submit(ctx, p, square, n)
			return n, err
		}, 7)
		waiter := submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) { return submitter.Await(ctx) }, 0)
		synctest.Wait()
		testutil.Must(threadpool.Submit(ctx, p, square, 2, threadpool.WithPriority(1)))
		close(gate)
		synctest.Wait() // which never returns if the submitter keeps waking itself
		release()
		assert.Equal(t, 7, await(ctx, t, waiter))
		require.NoError(t, other.Shutdown(ctx))
	})
}
