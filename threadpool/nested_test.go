package threadpool_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type fibCall struct {
	Pool    *threadpool.Pool
	N       int
	How     string
	At      placement
	Threads transfer.Shared[*testutil.Trail[uint64]]
}

func fib(ctx context.Context, c fibCall) (int, error) {
	c.Threads.Value().Add(c.At.id())
	if c.N < 2 {
		return c.N, nil
	}
	calls := []fibCall{c, c}
	calls[0].N, calls[1].N = c.N-1, c.N-2
	fork := func(i int) *future.Future[int] { return testutil.Must(threadpool.Submit(ctx, c.Pool, fib, calls[i])) }
	var parts []int
	switch c.How {
	case "Await":
		a, b := fork(0), fork(1)
		parts = []int{testutil.Must(a.Await(ctx)), testutil.Must(b.Await(ctx))}
	case "Then":
		same := func(n int) (int, error) { return n, nil }
		parts = testutil.Must(future.All(ctx, future.Then(fork(0), same), future.Then(fork(1), same)))
	case "AnyOf":
		parts = testutil.Must(future.AnyOf(ctx, 2, fork(0), fork(1)))
	case "Map":
		parts = testutil.Must(threadpool.Map(ctx, c.Pool, calls, fib))
	case "Stream":
		for v, err := range threadpool.Stream(ctx, c.Pool, slices.Values(calls), fib) {
			parts = append(parts, testutil.Must(v, err))
		}
	}
	return parts[0] + parts[1], nil
}

func TestNestedWorkNeverFreezesAPool(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for _, how := range []string{"Await", "Then", "AnyOf", "Map", "Stream"} {
			t.Run(how, func(t *testing.T) {
				for _, workers := range []int{1, 3} {
					var own, used testutil.Trail[uint64]
					ctx, p := at.start(t, workers, threadpool.WithQueueSize(1), bootloader(func(context.Context) error { own.Add(at.id()); return nil }))
					assert.Equal(t, 144, run(ctx, t, p, fib, fibCall{p, 12, how, at, transfer.Share(&used)}))
					assert.Subset(t, own.All(), used.All(), "tasks run only on worker threads")
					assert.EqualValues(t, used.Len(), p.Completed())
				}
			})
		}
	})
}

func TestATaskAwaitsAStateThatItsChildCompletes(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		assert.Equal(t, 7, run(ctx, t, p, func(ctx context.Context, p *threadpool.Pool) (int, error) {
			f, state := future.New[int]()
			testutil.Must(threadpool.Submit(ctx, p, func(_ context.Context, s *future.State[int]) (int, error) { return 0, s.Complete(7) }, state))
			other, state := future.New[int]()
			testutil.Must(threadpool.Submit(ctx, p, func(_ context.Context, s *future.State[int]) (int, error) { return 0, s.Complete(1) }, state))
			testutil.Must(future.All(ctx, other))
			return f.Await(ctx)
		}, p))
	})
}

func TestANestedWaitWithADeadlineLeavesTheChildToAnIdleWorker(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		gate := make(chan struct{})
		defer close(gate)
		f := submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			child := submit(ctx, t, p, func(context.Context, int) (int, error) { <-gate; return 0, nil }, 0)
			short, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			return child.Await(short)
		}, 0)
		require.ErrorIs(t, failure(ctx, t, f), context.DeadlineExceeded)
	})
}

func TestANestedWaitEndsWithItsTaskThoughTheChildDoesNot(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		gate := make(chan struct{})
		defer close(gate)
		var events testutil.Trail[error]
		parent := submit(context.Background(), t, p, func(ctx context.Context, _ int) (int, error) {
			_, err := submit(ctx, t, p, func(context.Context, int) (int, error) { events.Add(nil); <-gate; return 0, nil }, 0).Await(ctx)
			events.Add(err)
			return 0, err
		}, 0)
		events.Await(t, 1)
		parent.Cancel()
		require.ErrorIs(t, events.Await(t, 2)[1], context.Canceled)
		require.NoError(t, ctx.Err())
	})
}

func TestAChildsPanicSparesItsParent(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, quiet)
		use, _ := resources(at)
		assert.Equal(t, 2, run(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			testutil.Must(use(ctx, 0))
			_, err := testutil.Must(threadpool.Submit(ctx, p, explode, 0)).Await(ctx)
			assert.ErrorIs(t, err, errBoom)
			return use(ctx, 0)
		}, 0))
		assert.Equal(t, 1, run(ctx, t, p, use, 0), "the worker restarted once the parent was done")
	})
}

func TestAChildsGoexitFailsTheTasksOnItsStackAndIsReportedOnce(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var reports testutil.Trail[string]
		ctx, p := at.start(t, 1, threadpool.WithPanicHandler(func(ex *supervision.RemoteException) { reports.Add(ex.RemoteClass()) }))
		f := submit(ctx, t, p, func(ctx context.Context, p *threadpool.Pool) ([]int, error) {
			return threadpool.Map(ctx, p, upTo(3), func(context.Context, int) (int, error) { runtime.Goexit(); return 0, nil })
		}, p)
		require.ErrorContains(t, failure(ctx, t, f), supervision.GoexitClass)
		assert.Equal(t, 4, run(ctx, t, p, square, 2))
		assert.Equal(t, []string{supervision.GoexitClass}, reports.All())
		assert.EqualValues(t, 5, p.Completed())
	})
}

func TestATaskCanManageItsOwnPool(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		assert.Equal(t, 9, run(ctx, t, p, func(ctx context.Context, p *threadpool.Pool) (int, error) {
			assert.NoError(t, p.Resize(ctx, 2))
			assert.NoError(t, p.Reload(ctx))
			assert.NoError(t, p.Resize(ctx, 1))
			child := testutil.Must(threadpool.Submit(ctx, p, square, 3))
			p.Close()
			return child.Await(ctx)
		}, p))
		assert.True(t, p.IsClosed())
	})
}

type handshake struct {
	Ready *future.State[int]
	Reply *transfer.Channel[int]
}

func shakeHands(ctx context.Context, h handshake) (int, error) {
	if err := h.Ready.Complete(1); err != nil {
		return 0, err
	}
	return h.Reply.Recv(ctx)
}

func TestAwaitingAStateLeavesTheChildToAWorkerThatWillComeFree(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		_, release := occupy(ctx, t, p, 1)
		parent := submit(ctx, t, p, func(ctx context.Context, p *threadpool.Pool) (int, error) {
			ready, state := future.New[int]()
			reply := testutil.Must(transfer.NewChannel[int](1))
			child := testutil.Must(threadpool.Submit(ctx, p, shakeHands, handshake{state, reply}))
			assert.NoError(t, reply.Send(ctx, testutil.Must(ready.Await(ctx))+1))
			return child.Await(ctx)
		}, p)
		testutil.Until(t, "the child is queued", func() bool { return p.Stats().Accepted == 3 })
		release()
		assert.Equal(t, 2, await(ctx, t, parent))
	})
}

func TestAwaitingAStateNeverRunsATaskThatWasRefused(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithQueueSize(1))
		f := submit(ctx, t, p, func(ctx context.Context, p *threadpool.Pool) (int, error) {
			testutil.Must(threadpool.Submit(ctx, p, square, 1))
			ready, state := future.New[int]()
			defer runtime.KeepAlive(state)
			_, err := threadpool.TrySubmit(ctx, p, shakeHands, handshake{Ready: state})
			assert.ErrorIs(t, err, threadpool.ErrQueueFull)
			short, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			return future.Race(short, ready)
		}, p)
		require.ErrorIs(t, failure(ctx, t, f), context.DeadlineExceeded)
	})
}

// bounce maps over the first pool a task that does the same with the rest.
func bounce(ctx context.Context, pools []*threadpool.Pool) (int, error) {
	if len(pools) == 0 {
		return 0, nil
	}
	_, err := threadpool.Map(ctx, pools[0], [][]*threadpool.Pool{pools[1:]}, bounce)
	return 0, err
}

func TestPoolsThatWaitForEachOtherDoNotHang(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, a := at.start(t, 1)
		b := testutil.Must(at.newPool(1))
		defer b.Close()
		_, err := bounce(ctx, []*threadpool.Pool{a, b, a})
		require.ErrorIs(t, err, actor.ErrDeadlock)

		var both sync.WaitGroup
		both.Add(2)
		closeOther := func(ctx context.Context, other *threadpool.Pool) (int, error) {
			both.Done()
			both.Wait()
			return 0, other.Shutdown(ctx)
		}
		testutil.Must(future.All(ctx, submit(ctx, t, a, closeOther, b), submit(ctx, t, b, closeOther, a)))
	})
}
