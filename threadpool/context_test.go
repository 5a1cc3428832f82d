package threadpool_test

import (
	"context"
	"slices"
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

func TestChildrenOutliveTheTaskThatSubmittedThem(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for _, workers := range []int{1, 4} {
			ctx, p := at.start(t, workers)
			var live atomic.Int32
			child := func(ctx context.Context, _ int) (int, error) {
				if ctx.Err() == nil {
					live.Add(1)
				}
				return 0, nil
			}
			parent := transfer.Trust(func(ctx context.Context, _ int) (int, error) {
				for range 100 {
					submit(ctx, t, p, child, 0)
				}
				return 0, nil
			})
			run(ctx, t, p, parent, 0)
			testutil.Must(threadpool.Map(ctx, p, upTo(2), parent))
			collect(threadpool.Stream(ctx, p, slices.Values(upTo(2)), parent))
			p.Close()
			assert.EqualValues(t, 500, live.Load())
		}
	})
}

// startFamily starts a task, whose child returns as soon as it has submitted a grandchild. That
// runs until its context ends.
func startFamily(ctx context.Context, t *testing.T, p *threadpool.Pool, topReturns bool) (top *future.Future[int], grandchild context.Context) {
	last := make(chan context.Context)
	top = submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
		run(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			submit(context.WithValue(ctx, ctxKey{}, 1), t, p, func(ctx context.Context, _ int) (int, error) {
				last <- ctx
				<-ctx.Done()
				return 0, nil
			}, 0)
			return 0, nil
		}, 0)
		if !topReturns {
			<-ctx.Done()
		}
		return 0, nil
	}, 0)
	grandchild = <-last
	synctest.Wait()
	require.NoError(t, grandchild.Err())
	return top, grandchild
}

func TestCancellationAndDeadlinesReachAGrandchild(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		top, grandchild := startFamily(ctx, t, p, false)
		top.CancelWith(errBoom)
		require.ErrorIs(t, context.Cause(grandchild), errBoom)

		for _, topReturns := range []bool{false, true} {
			own, cancel := context.WithCancelCause(ctx)
			_, grandchild = startFamily(own, t, p, topReturns)
			cancel(errBoom)
			require.ErrorIs(t, context.Cause(grandchild), errBoom)

			timed, stop := context.WithTimeout(ctx, time.Second)
			_, grandchild = startFamily(timed, t, p, topReturns)
			deadline, _ := grandchild.Deadline()
			assert.Equal(t, time.Second, time.Until(deadline))
			<-grandchild.Done()
			assert.Zero(t, time.Until(deadline))
			require.ErrorIs(t, grandchild.Err(), context.DeadlineExceeded)
			stop()
		}
	})
}

func TestCancelingATaskWithdrawsItsQueuedChildrenButNotDetachedOnes(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		children, gate := make(chan *future.Future[int]), make(chan struct{})
		parent := submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			children <- submit(ctx, t, p, square, 2)
			children <- submit(context.WithoutCancel(ctx), t, p, square, 3)
			<-gate
			return 0, nil
		}, 0)
		child, detached := <-children, <-children
		parent.CancelWith(errBoom)
		require.ErrorIs(t, failure(ctx, t, child), errBoom, "while the worker is still busy")
		close(gate)
		assert.Equal(t, 9, await(ctx, t, detached))
	})
}

func TestWorkCanHandOnToMoreWorkInFlatMemory(t *testing.T) {
	for name, wrap := range testutil.Hops() {
		t.Run(name, func(t *testing.T) {
			eachPlacement(t, func(t *testing.T, at placement) {
				ctx, p := at.start(t, 2)
				relay := testutil.NewRelay(ctx)
				var hop func(context.Context, int) ([]byte, error)
				hop = func(ctx context.Context, i int) ([]byte, error) {
					if relay.Pass(ctx, i) {
						submit(wrap(ctx, i), t, p, hop, i+1)
					}
					return relay.Result(), nil
				}
				submit(relay.Context, t, p, hop, 0)
				relay.CheckFlat(t)
			})
		})
	}
}

func TestManyLevelsOfNestingEachCostTheSame(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		_, p := at.start(t, 1)
		var nest func(context.Context, int) (int, error)
		nest = transfer.Trust(func(ctx context.Context, depth int) (int, error) {
			if depth == 0 {
				return testutil.CallDepth(ctx), nil
			}
			return testutil.Must(threadpool.Submit(ctx, p, nest, depth-1)).Await(ctx)
		})
		testutil.Linear(t, 200, func(ctx context.Context, depth int) {
			assert.Less(t, run(testutil.WithDepthGauge(ctx), t, p, nest, depth), 10, "calls that ctx.Value takes")
		})
	})
}

func nap(ctx context.Context, d time.Duration) (time.Duration, error) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return d, nil
}

// waits are the ways to wait for one future.
var waits = map[string]func(context.Context, *future.Future[time.Duration]) error{
	"Await": func(ctx context.Context, f *future.Future[time.Duration]) error { return errorOf(f.Await(ctx)) },
	"All":   func(ctx context.Context, f *future.Future[time.Duration]) error { return errorOf(future.All(ctx, f)) },
	"Race":  func(ctx context.Context, f *future.Future[time.Duration]) error { return errorOf(future.Race(ctx, f)) },
	"Any":   func(ctx context.Context, f *future.Future[time.Duration]) error { return errorOf(future.Any(ctx, f)) },
	"AllSettled": func(ctx context.Context, f *future.Future[time.Duration]) error {
		return errorOf(future.AllSettled(ctx, f))
	},
	"AsCompleted": func(ctx context.Context, f *future.Future[time.Duration]) error {
		_, errs := collect(future.AsCompleted(ctx, f))
		return errs[0]
	},
	"Finally": func(ctx context.Context, f *future.Future[time.Duration]) error {
		return errorOf(future.Finally(f, func() error { return nil }).Await(ctx))
	},
}

func errorOf[T any](_ T, err error) error { return err }

func TestANestedWaitWhoseContextEndsReturnsItsError(t *testing.T) {
	const limit, childTakes = 50 * time.Millisecond, time.Second
	for name, c := range map[string]struct {
		workers    int
		otherBusy  time.Duration
		underLimit bool // the child is submitted under the wait's context
		ends       time.Duration
	}{
		"an idle worker":                {workers: 2, ends: limit},
		"a worker that will come free":  {workers: 2, otherBusy: 2 * limit, ends: limit},
		"one worker, a child that ends": {workers: 1, underLimit: true, ends: limit},
		"one worker":                    {workers: 1, ends: childTakes},
	} {
		t.Run(name, func(t *testing.T) {
			eachPlacementInBubble(t, func(t *testing.T, at placement) {
				ctx, p := at.start(t, c.workers)
				for how, wait := range waits {
					if c.otherBusy > 0 {
						submit(ctx, t, p, nap, c.otherBusy)
					}
					began := time.Now()
					err := failure(ctx, t, submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
						short, cancel := context.WithTimeout(ctx, limit)
						defer cancel()
						if c.underLimit {
							ctx = short
						}
						return 0, wait(short, submit(ctx, t, p, nap, childTakes))
					}, 0))
					require.ErrorIs(t, err, context.DeadlineExceeded, how)
					assert.LessOrEqual(t, time.Since(began), c.ends, how)
					time.Sleep(2 * childTakes)
				}
			})
		})
	}
}

func TestANestedWaitThatIsCanceledLeavesTheChildToAnotherWorker(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 2)
		for how, wait := range waits {
			began := time.Now()
			err := failure(ctx, t, submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
				own, cancel := context.WithCancel(ctx)
				time.AfterFunc(time.Millisecond, cancel)
				return 0, wait(own, submit(ctx, t, p, nap, time.Second))
			}, 0))
			require.ErrorIs(t, err, context.Canceled, how)
			assert.Equal(t, time.Millisecond, time.Since(began), how)
			time.Sleep(time.Second)
		}
	})
}

type plainCloser struct {
	ctx    context.Context
	closed *atomic.Int32
}

func (c plainCloser) Close() { c.closed.Add(1) }

func TestALocalHasItsWorkersContextAndNeedsNoErrorFromClose(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		var closed atomic.Int32
		var made plainCloser
		local := actor.NewLocal(transfer.Trust(func(ctx context.Context) (plainCloser, error) {
			made = plainCloser{ctx, &closed}
			return made, nil
		}))
		run(context.WithValue(ctx, ctxKey{}, 1), t, p, func(ctx context.Context, _ int) (int, error) { return 0, errorOf(local.Get(ctx)) }, 0)
		require.NoError(t, made.ctx.Err())
		assert.Nil(t, made.ctx.Value(ctxKey{}))
		p.Close()
		require.Error(t, made.ctx.Err())
		assert.EqualValues(t, 1, closed.Load())
	})
}
