package actor_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// idleActors spawns n actors that have each handled a message, and returns the bytes of heap
// that one takes.
func (s stage) idleActors(n int) int64 {
	s.ask(s.spawn(hooks{}), count) // whatever the first actor sets up is not counted
	refs := make([]*actor.Ref[int, int], n)
	s.Cleanup(func() {
		for _, r := range refs {
			require.NoError(s, r.Stop(s.ctx))
		}
	})
	before := testutil.Heap()
	for i := range refs {
		refs[i] = testutil.Must(actor.Start(s.ctx, newIdler, 0, s.home))
		// One at a time, since Go never frees the records of goroutines that have existed at once.
		require.Equal(s, i, testutil.Must(refs[i].Ask(s.ctx, i)))
	}
	each := (testutil.Heap() - before) / int64(n)
	s.Logf("%d bytes an actor", each)
	return each
}

func TestManyIdleActorsInAGroupTakeUnder2KBEach(t *testing.T) {
	assert.Less(t, newStage(t, 2).idleActors(5000), int64(2000))
}

func TestManyIdleUnpinnedActorsTakeUnder1KBEachAndNoGoroutine(t *testing.T) {
	s := unpinnedStage(t)
	goroutines, threads := runtime.NumGoroutine(), osthread.Reserved()
	// What the runtime grows meanwhile, such as its records of goroutines, it grows only once.
	assert.Less(t, min(s.idleActors(5000), s.idleActors(5000), s.idleActors(5000)), int64(1024))
	assert.LessOrEqual(t, osthread.Reserved(), threads)
	testutil.Until(t, "no actor has a goroutine", func() bool { return runtime.NumGoroutine() <= goroutines+2 }) // Until has two
}

// They are woken by one handler, whose runner they therefore all start out on.
func TestManyUnpinnedActorsCanBlockAtOnce(t *testing.T) {
	n := 100_000
	if testutil.Race {
		n = 2000
	}
	s := unpinnedStage(t)
	var blocked atomic.Int64
	gate := make(chan struct{})
	newBlocker := transfer.Trust(func(context.Context, int) (actor.Actor[int, int], error) {
		return actor.Func[int, int](func(context.Context, int) (int, error) {
			blocked.Add(1)
			<-gate // which Cloister cannot see, like a read from a socket
			return 0, nil
		}), nil
	})
	parent := s.spawn(hooks{})
	defer close(gate)
	s.ask(parent, do(func(ctx context.Context) error {
		for range n {
			if err := testutil.Must(actor.Start(ctx, newBlocker, 0, s.home)).Tell(ctx, 0); err != nil {
				return err
			}
		}
		return nil
	}))
	testutil.Until(t, "all are blocked", func() bool { return blocked.Load() == int64(n) })
	assert.Equal(t, 1, s.ask(parent, count))
}

func newLink(_ context.Context, next *actor.Ref[int, int]) (actor.Actor[int, int], error) {
	return actor.Func[int, int](func(ctx context.Context, hops int) (int, error) {
		if next == nil {
			return hops, nil
		}
		return next.Ask(ctx, hops+1)
	}), nil
}

func TestManyActorsInAChainOfAsksEachCostTheSame(t *testing.T) {
	for name, newStage := range map[string]func(*testing.T) stage{"shared": homes[1].stage, "unpinned": unpinnedStage} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			testutil.Linear(t, 100, func(ctx context.Context, n int) {
				var head *actor.Ref[int, int]
				for range n {
					head = testutil.Must(actor.Spawn(s.ctx, newLink, head, s.home))
					defer head.Stop(s.ctx) //nolint:errcheck // the check for leaks would tell
				}
				assert.Equal(t, n, testutil.Must(head.Ask(ctx, 1)))
			})
		})
	}
}

func TestManyGoexitsLeaveNoStackBehind(t *testing.T) {
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithPolicy(always(supervision.Resume)))
		exit := func(n int) int64 {
			for range n {
				require.Error(s, s.askErr(r, failing(runtime.Goexit)))
			}
			s.ask(r, count)
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.StackInuse + m.HeapAlloc)
		}
		before := exit(100)
		assert.Less(s, exit(400)-before, int64(200<<10))
	})
}
