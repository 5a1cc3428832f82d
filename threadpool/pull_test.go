package threadpool_test

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// inIterator calls fn in the body of an iter.Pull iterator.
func inIterator(fn func() (int, error)) (int, error) {
	next, stop := iter.Pull2(func(yield func(int, error) bool) { yield(fn()) })
	defer stop()
	v, err, _ := next()
	return v, err
}

func TestAnIteratorThatATaskPullsCanUseItsPool(t *testing.T) {
	const items, sum = 30, 8555 // more than the queue holds
	add := func(squares []int, err error) (total int, _ error) {
		for _, n := range squares {
			total += n
		}
		return total, err
	}
	uses := map[string]func(context.Context, *threadpool.Pool) (int, error){
		"Stream": func(ctx context.Context, p *threadpool.Pool) (int, error) {
			return sumOf(threadpool.Stream(ctx, p, slices.Values(upTo(items)), square))
		},
		"unordered Stream": func(ctx context.Context, p *threadpool.Pool) (int, error) {
			return sumOf(threadpool.Stream(ctx, p, slices.Values(upTo(items)), square, threadpool.WithUnordered()))
		},
		"Pipe with a live source": func(ctx context.Context, p *threadpool.Pool) (int, error) {
			return sumOf(threadpool.Pipe(ctx, p, threadpool.Stream(ctx, p, slices.Values(upTo(items)), square), identity, threadpool.WithLiveSource()))
		},
		"Map": func(ctx context.Context, p *threadpool.Pool) (int, error) {
			return add(threadpool.Map(ctx, p, upTo(items), square))
		},
		"Then and All": func(ctx context.Context, p *threadpool.Pool) (int, error) {
			var all []*future.Future[int]
			for i := range items {
				all = append(all, future.Then(testutil.Must(threadpool.Submit(ctx, p, square, i)), func(n int) (int, error) { return n, nil }))
			}
			return add(future.All(ctx, all...))
		},
		"Race": func(ctx context.Context, p *threadpool.Pool) (int, error) {
			endless := testutil.Must(threadpool.Go(ctx, p, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, nil }))
			defer endless.Cancel()
			return future.Race(ctx, endless, testutil.Must(threadpool.Submit(ctx, p, identity, sum)))
		},
	}
	ways := map[string]func(context.Context, func(context.Context) (int, error)) (int, error){
		"with no context": func(_ context.Context, use func(context.Context) (int, error)) (int, error) {
			return inIterator(func() (int, error) { return use(context.Background()) })
		},
		"inside another": func(ctx context.Context, use func(context.Context) (int, error)) (int, error) {
			return inIterator(func() (int, error) { return inIterator(func() (int, error) { return use(ctx) }) })
		},
	}
	for what, use := range uses {
		for how, pull := range ways {
			t.Run(what+" "+how, func(t *testing.T) {
				eachPlacement(t, func(t *testing.T, at placement) {
					for workers := 1; workers <= 2; workers++ {
						ctx, p := at.start(t, workers)
						sums, err := threadpool.Map(ctx, p, upTo(3*workers), transfer.Trust(func(ctx context.Context, _ int) (int, error) {
							return pull(ctx, func(ctx context.Context) (int, error) { return use(ctx, p) })
						}))
						require.NoError(t, err)
						assert.Equal(t, slices.Repeat([]int{sum}, 3*workers), sums)
					}
				})
			})
		}
	}
}

func TestNeitherAnotherIteratorNorATasksGoroutineGetsASpare(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		gate := make(chan struct{})
		ofTask := make(chan int, 1)
		submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			child := testutil.Must(threadpool.Submit(ctx, p, square, 2))
			go func() { ofTask <- testutil.Must(child.Await(context.Background())) }()
			<-gate
			return 0, nil
		}, 0)
		outside := background(func() (int, error) {
			return inIterator(func() (int, error) { return testutil.Must(threadpool.Submit(ctx, p, square, 3)).Await(ctx) })
		})
		synctest.Wait()
		assert.Zero(t, p.Completed())
		close(gate)
		assert.Equal(t, 9, await(ctx, t, outside))
		assert.Equal(t, 4, <-ofTask)
	})
}

func TestAnIteratorHearsWhyNoSpareCanRunItsTask(t *testing.T) {
	var booted atomic.Bool
	ctx, p := placement{}.start(t, 1, bootloader(func(context.Context) error {
		if booted.Swap(true) {
			return errBoom
		}
		return nil
	}))
	pull := func(use func(context.Context) (int, error)) error {
		return failure(ctx, t, submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			return inIterator(func() (int, error) { return use(ctx) })
		}, 0))
	}
	require.ErrorIs(t, pull(func(ctx context.Context) (int, error) {
		return testutil.Must(threadpool.Submit(ctx, p, square, 1)).Await(ctx)
	}), errBoom)
	require.ErrorIs(t, pull(func(ctx context.Context) (int, error) {
		_, err := threadpool.Map(ctx, p, upTo(3), square)
		return 0, err
	}), errBoom)
	require.ErrorContains(t, pull(func(ctx context.Context) (int, error) {
		return testutil.Must(threadpool.Submit(ctx, p, square, 1, threadpool.WithKey("a"))).Await(ctx)
	}), "range over the sequence")
}

func TestASparesOwnWaitsSeeThatItsWorkerIsHeldUp(t *testing.T) {
	ctx, p := placement{}.start(t, 1)
	onSpare := func(child func(context.Context, int) (int, error)) (int, error) {
		return submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
			return inIterator(func() (int, error) { return submit(ctx, t, p, child, 0).Await(ctx) })
		}, 0).Await(ctx)
	}
	assert.Equal(t, 4, testutil.Must(onSpare(func(ctx context.Context, _ int) (int, error) {
		other, cancel := context.WithCancel(ctx)
		defer cancel()
		return testutil.Must(threadpool.Submit(ctx, p, square, 2)).Await(other)
	})))
	_, err := onSpare(func(ctx context.Context, _ int) (int, error) {
		return testutil.Must(threadpool.Submit(ctx, p, square, 2, threadpool.WithKey("a"))).Await(ctx)
	})
	require.ErrorIs(t, err, actor.ErrDeadlock)
}

func TestAnIteratorDoesNotWaitForASpareThatIsNoLongerNeeded(t *testing.T) {
	var boots atomic.Int32
	ctx, p := placement{}.start(t, 2, bootloader(func(ctx context.Context) error {
		if boots.Add(1) > 2 {
			<-ctx.Done()
		}
		return ctx.Err()
	}))
	_, release := occupy(ctx, t, p, 1)
	f := submit(ctx, t, p, func(ctx context.Context, _ int) (int, error) {
		return inIterator(func() (int, error) { return testutil.Must(threadpool.Submit(ctx, p, square, 2)).Await(ctx) })
	}, 0)
	testutil.Until(t, "a spare is booting", func() bool { return boots.Load() == 3 })
	release()
	assert.Equal(t, 4, await(ctx, t, f))
}

func TestAnIteratorInAMapMayWaitForAnotherWorkersKeyOnly(t *testing.T) {
	at := placement{}
	ctx, p := at.start(t, 2)
	keyOf := map[uint64]int{}
	for key := 0; len(keyOf) < 2; key++ {
		keyOf[await(ctx, t, testutil.Must(threadpool.Submit(ctx, p, at.workerID, 0, threadpool.WithKey(key))))] = key
	}
	for range 20 {
		var both sync.WaitGroup
		both.Add(2)
		require.NoError(t, threadpool.ForEach(ctx, p, upTo(2), transfer.Trust(func(ctx context.Context, i int) error {
			both.Done()
			both.Wait()
			for worker, key := range keyOf {
				if own := worker == at.id(); i == 0 {
					_, err := inIterator(func() (int, error) {
						return testutil.Must(threadpool.Submit(ctx, p, square, 2, threadpool.WithKey(key))).Await(ctx)
					})
					assert.Equal(t, own, err != nil, "%v", err)
				}
			}
			return nil
		})))
	}
}
