package threadpool_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func TestNewPoolIsReadyAndEmpty(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		_, p := at.start(t, 0)
		assert.Equal(t, threadpool.Stats{Workers: runtime.GOMAXPROCS(0)}, p.Stats())
		assert.False(t, p.IsClosed())
	})
}

func TestEachFutureMatchesItsTask(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			for _, size := range [][2]int{{1, 1}, {3, 0}, {100, 5}} {
				ctx, p := at.start(t, size[0], threadpool.WithQueueSize(size[1]))
				var submitters []*future.Future[struct{}]
				for range 4 {
					submitters = append(submitters, inBackground(func() error {
						var fs []*future.Future[int]
						for i := range 200 {
							fs = append(fs, testutil.Must(threadpool.Submit(ctx, p, square, i)))
						}
						for i, f := range fs {
							assert.Equal(t, i*i, testutil.Must(f.Await(ctx)))
							assert.Equal(t, i*i, testutil.Must(f.Await(ctx)))
						}
						return nil
					}))
				}
				_, err := future.All(ctx, submitters...)
				require.NoError(t, err)
				assert.EqualValues(t, 800, p.Completed())
			}
		})
	})
}

func TestArgumentAndResultAreCopies(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		_, release := occupy(ctx, t, p, 1)
		var seen map[string][]int
		arg := map[string][]int{"a": {1}}
		f := submit(ctx, t, p, func(_ context.Context, m map[string][]int) (map[string][]int, error) {
			m["a"][0] += 10
			seen = m
			return m, nil
		}, arg)
		arg["a"][0] = 2
		release()

		result := await(ctx, t, f)
		seen["a"][0] = 99
		assert.Equal(t, []int{11}, result["a"])
		assert.Equal(t, []int{2}, arg["a"])
	})
}

func TestAWorkerKeepsOneThreadAndItEnds(t *testing.T) {
	ctx, p := start(t, 1)
	first := run(ctx, t, p, threadID, 0)
	for range 20 {
		assert.Equal(t, first, run(ctx, t, p, func(ctx context.Context, _ int) (uint64, error) {
			time.Sleep(time.Microsecond) // an unpinned goroutine could move here
			return threadID(ctx, 0)
		}, 0))
		assert.NotEqual(t, first, osthread.ID())
	}
	p.Close()
	testutil.ThreadsEnd(t, first)
}

func TestOneWorkerKeepsOrder(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		var order testutil.Trail[int]
		for i := range 300 {
			submit(ctx, t, p, func(_ context.Context, i int) (int, error) { order.Add(i); return 0, nil }, i)
		}
		assert.Equal(t, upTo(300), order.Await(t, 300))
	})
}

func TestNoTaskWaitsWhileAWorkerIsIdle(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			const workers = 5
			ctx, p := at.start(t, workers)
			for range 100 { // each round ends only if all five run at once
				var together sync.WaitGroup
				together.Add(workers)
				var fs []*future.Future[int]
				for range workers {
					fs = append(fs, submit(ctx, t, p, func(context.Context, int) (int, error) {
						together.Done()
						together.Wait()
						return 0, nil
					}, 0))
				}
				_, err := future.All(ctx, fs...)
				require.NoError(t, err)
			}
		})
	})
}

func TestAFullQueueMakesSubmitWait(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithQueueSize(3))
		_, release := occupy(ctx, t, p, 1)
		for i := range 3 {
			submit(ctx, t, p, square, i)
		}
		_, err := threadpool.TrySubmit(ctx, p, square, 0)
		require.ErrorIs(t, err, threadpool.ErrQueueFull)

		short, cancel := context.WithTimeoutCause(ctx, time.Millisecond, errBoom)
		defer cancel()
		_, err = threadpool.Submit(short, p, square, 0)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errBoom)
		assert.Equal(t, threadpool.Stats{Workers: 1, Accepted: 4, Pending: 3, Running: 1}, p.Stats())

		waiting := background(func() (int, error) { return testutil.Must(threadpool.Submit(ctx, p, square, 7)).Await(ctx) })
		release()
		assert.Equal(t, 49, await(ctx, t, waiting))
	})
}

func TestAHugeQueueCostsNothingUpFront(t *testing.T) {
	ctx, p := start(t, 1, threadpool.WithQueueSize(math.MaxInt))
	assert.Equal(t, 4, run(ctx, t, p, square, 2))
	assert.Equal(t, []int{9}, testutil.Must(threadpool.Map(ctx, p, []int{3}, square)))
}

func TestCountersReflectATaskWhenItsWaiterWakes(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		for i := range int64(2000) {
			run(ctx, t, p, square, 1)
			require.Equal(t, threadpool.Stats{Workers: 2, Accepted: i + 1, Completed: i + 1, Succeeded: i + 1}, p.Stats())
		}
	})
}

func TestBadInputIsRefusedAndThePoolGoesOn(t *testing.T) {
	ctx, p := start(t, 1)
	_, err := threadpool.New(-1)
	require.ErrorContains(t, err, "-1 workers")
	_, err = threadpool.New(1, threadpool.WithQueueSize(-1))
	require.ErrorContains(t, err, "queue size -1")
	_, err = threadpool.New(1, threadpool.WithBootloader[int](nil, 0))
	require.ErrorContains(t, err, "nil")
	_, err = threadpool.New(math.MaxInt)
	require.ErrorContains(t, err, "SetMaxThreads")

	for _, none := range []*threadpool.Pool{nil, {}} {
		_, err = threadpool.Submit(ctx, none, square, 1)
		require.ErrorContains(t, err, "nil or zero Pool")
		require.Error(t, none.Resize(ctx, 1))
		require.Error(t, none.Reload(ctx))
		none.Cancel()
		none.Close()
		assert.True(t, none.IsClosed())
		assert.Zero(t, none.Workers())
	}
	_, err = threadpool.Submit[int, int](ctx, p, nil, 1)
	require.ErrorContains(t, err, "nil")

	var noContext context.Context
	_, err = threadpool.Submit(noContext, p, square, 1)
	require.ErrorContains(t, err, "nil Context")

	var refusal *transfer.Error
	captured := 1
	_, err = threadpool.Submit(ctx, p, func(context.Context, int) (int, error) { captured++; return captured, nil }, 1)
	require.ErrorAs(t, err, &refusal)
	assert.Contains(t, err.Error(), "submit_test.go")

	type order struct{ Lines []struct{ Done chan int } }
	bad := order{Lines: []struct{ Done chan int }{{}, {make(chan int)}}}
	_, err = threadpool.Submit(ctx, p, func(context.Context, order) (int, error) { return 0, nil }, bad)
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, "order.Lines[1].Done", refusal.Path)

	assert.Equal(t, 9, run(ctx, t, p, square, 3))
	assert.EqualValues(t, 1, p.Stats().Accepted)
}

func TestALoweredThreadLimitIsObeyed(t *testing.T) {
	testutil.Start(t)
	defer debug.SetMaxThreads(debug.SetMaxThreads(500))
	_, err := threadpool.New(490)
	require.ErrorContains(t, err, "too many OS threads")
}

func TestAResultThatCannotBeCopiedFailsTheFuture(t *testing.T) {
	ctx, p := start(t, 1)
	f := submit(ctx, t, p, func(context.Context, int) (chan int, error) { return make(chan int), nil }, 0)
	var refusal *transfer.Error
	require.ErrorAs(t, failure(ctx, t, f), &refusal)
	assert.EqualValues(t, 1, p.Stats().Failed)
}

func TestAReturnedErrorArrivesAsItself(t *testing.T) {
	ctx, p := start(t, 1)
	returning := func(err error) error {
		return failure(ctx, t, submit(ctx, t, p, func(_ context.Context, err error) (int, error) { return 1, err }, err))
	}
	assert.Same(t, io.EOF, returning(io.EOF))
	require.ErrorIs(t, returning(fmt.Errorf("reading: %w", io.EOF)), io.EOF)

	err := failure(ctx, t, submit(ctx, t, p, func(_ context.Context, path string) ([]byte, error) {
		return os.ReadFile(path)
	}, filepath.Join(t.TempDir(), "missing")))
	var pathErr *os.PathError
	require.ErrorAs(t, err, &pathErr)
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.Zero(t, p.Stats().Restarts)
}

type ctxKey struct{}

func TestATasksContextDerivesFromTheSubmittersAndEndsOnReturn(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		var own, child context.Context
		var cancelChild context.CancelFunc
		for _, lookFirst := range []bool{false, true} {
			got := run(context.WithValue(ctx, ctxKey{}, "v"), t, p, func(ctx context.Context, _ int) (any, error) {
				own, child, cancelChild = ctx, ctx, func() {}
				if lookFirst {
					child, cancelChild = context.WithCancel(ctx)
				}
				_, hasDeadline := ctx.Deadline()
				assert.True(t, hasDeadline)
				return ctx.Value(ctxKey{}), ctx.Err()
			}, 0)
			assert.Equal(t, "v", got)
			require.ErrorIs(t, own.Err(), context.Canceled)
			require.ErrorIs(t, child.Err(), context.Canceled)
			<-own.Done()
			cancelChild()
		}
	})
}

func TestCancelingARunningTask(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		var seen testutil.Trail[error]
		task := func(ctx context.Context, _ int) (int, error) {
			seen.Add(nil)
			<-ctx.Done()
			seen.Add(context.Cause(ctx))
			return 0, ctx.Err()
		}
		f := submit(ctx, t, p, task, 0)
		seen.Await(t, 1)
		f.CancelWith(errBoom)
		require.ErrorIs(t, failure(ctx, t, f), future.ErrCanceled)
		stats := p.Stats()
		stats.Stuck = 0 // which depends on how soon the task returns
		assert.Equal(t, threadpool.Stats{Workers: 1, Accepted: 1, Completed: 1, Canceled: 1}, stats)
		require.ErrorIs(t, seen.Await(t, 2)[1], errBoom)

		parent, cancel := context.WithCancel(ctx)
		f = submit(parent, t, p, task, 0)
		seen.Await(t, 3)
		cancel()
		require.ErrorIs(t, failure(ctx, t, f), context.Canceled)

		done := submit(ctx, t, p, square, 3)
		await(ctx, t, done)
		done.Cancel()
		assert.Equal(t, 9, await(ctx, t, done))
	})
}

func TestACanceledQueuedTaskNeverStartsAndLetsGo(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for _, how := range []string{"future", "context"} {
			t.Run(how, func(t *testing.T) {
				ctx, p := at.start(t, 1, threadpool.WithQueueSize(1))
				_, release := occupy(ctx, t, p, 1)
				var ran atomic.Bool
				big := new([1 << 16]byte)
				gone := weak.Make(big)
				own, cancel := context.WithCancel(ctx)
				defer cancel()
				f := submit(own, t, p, func(context.Context, transfer.Shared[*[1 << 16]byte]) (int, error) {
					ran.Store(true)
					return 0, nil
				}, transfer.Share(big))
				if how == "future" {
					f.Cancel()
				} else {
					cancel()
				}

				require.ErrorIs(t, failure(ctx, t, f), context.Canceled)
				assert.Equal(t, threadpool.Stats{Workers: 1, Accepted: 2, Running: 1, Completed: 1, Canceled: 1}, p.Stats())
				testutil.Collected(t, "the argument is released", func() bool { return gone.Value() == nil })
				next, err := threadpool.TrySubmit(ctx, p, square, 2)
				require.NoError(t, err, "its place in the queue is free")
				release()
				assert.Equal(t, 4, await(ctx, t, next))
				assert.False(t, ran.Load())
				assert.True(t, f.IsCanceled())
			})
		}
	})
}

func TestCanceledTasksDoNotPileUpBehindABusyWorker(t *testing.T) {
	ctx, p := start(t, 1)
	occupy(ctx, t, p, 1)
	before := testutil.Heap()
	for range 50_000 {
		testutil.Must(threadpool.TrySubmit(context.Background(), p, square, 1)).Cancel()
	}
	assert.Less(t, testutil.Heap()-before, int64(500_000))
}

func TestATinyTaskIsOneAllocation(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		if testutil.Race {
			t.Skip("sync.Pool drops items under the race detector")
		}
		_, p := at.start(t, 1)
		ctx := context.Background()
		assert.LessOrEqual(t, testing.AllocsPerRun(500, func() {
			testutil.Must(testutil.Must(threadpool.Submit(ctx, p, square, 2)).Await(ctx))
		}), 1.0)
	})
}
