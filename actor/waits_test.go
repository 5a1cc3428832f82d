package actor_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// A web is actors and pools that wait for one another at random, in every way that Cloister
// can see. It runs in a bubble, where a hang shows at once: the clock jumps to the deadline.
type web struct {
	stage
	actors []*ref
	pools  []*threadpool.Pool
	// layered keeps the waits free of cycles: code at one depth uses only the actor and the
	// pool of that depth.
	layered   bool
	deadlocks testutil.Trail[error]
}

const webDepth = 3

// A strand is where a piece of work is in the web, and the seed of what it does.
type strand struct {
	Web   transfer.Shared[*web]
	Depth int
	Dice  uint64
}

func newWeb(s stage, r *rand.Rand, layered bool) *web {
	w := &web{stage: s, layered: layered}
	for range webDepth {
		w.actors = append(w.actors, s.spawn(hooks{}, actor.WithMailboxSize(1+r.IntN(2))))
		w.pinned = r.IntN(2) == 0
		w.pools = append(w.pools, w.pool(1+r.IntN(2), threadpool.WithQueueSize(1)))
	}
	return w
}

func follow(ctx context.Context, st strand) (int, error) {
	w, r := st.Web.Value(), rand.New(rand.NewPCG(st.Dice, 0))
	if r.IntN(3) == 0 {
		time.Sleep(time.Duration(r.IntN(3)) * time.Microsecond)
	}
	if st.Depth < webDepth {
		err := w.waitSomehow(ctx, r, st.Depth)
		if errors.Is(err, actor.ErrDeadlock) {
			w.deadlocks.Add(err)
		} else if err != nil {
			assert.ErrorIs(w, err, context.Canceled, "only an Ask or a Map that gave way ends a context")
		}
	}
	return 0, nil
}

func (w *web) waitSomehow(ctx context.Context, r *rand.Rand, depth int) (err error) {
	to, p := w.actors[depth], w.pools[depth]
	if !w.layered {
		to, p = w.actors[r.IntN(webDepth)], w.pools[r.IntN(webDepth)]
	}
	next := []strand{{transfer.Share(w), depth + 1, r.Uint64()}, {transfer.Share(w), depth + 1, r.Uint64()}}
	message := do(func(ctx context.Context) error { _, err := follow(ctx, next[0]); return err })
	request := func() *future.Future[int] { return orFailed(to.Request(ctx, message)) }
	task := func() *future.Future[int] { return orFailed(threadpool.Submit(ctx, p, follow, next[1])) }
	switch r.IntN(12) {
	case 0:
		_, err = to.Ask(ctx, message)
	case 1:
		err = errors.Join(to.Tell(ctx, message), to.Tell(ctx, message))
	case 2:
		_, err = task().Await(ctx)
	case 3:
		_, err = future.All(ctx, request(), task(), task())
	case 4:
		_, err = future.Race(ctx, task(), task(), request())
	case 5:
		_, err = future.AnyOf(ctx, 2, request(), task())
	case 6:
		_, err = threadpool.Map(ctx, p, next, follow)
	case 7:
		for _, failure := range threadpool.Stream(ctx, p, slices.Values(next), follow, []threadpool.StreamOption{nil, threadpool.WithUnordered(), threadpool.WithLiveSource()}[r.IntN(3)]) {
			err = errors.Join(err, failure)
		}
	case 8:
		_, err = future.Then(task(), func(int) (int, error) { return to.Ask(ctx, message) }).Await(ctx)
	case 9:
		var thread *actor.Thread[int]
		if thread, err = actor.SpawnThread(ctx, follow, next[0]); err == nil {
			_, err = thread.Await(ctx)
		}
	case 10:
		err = p.Resize(ctx, 1+r.IntN(2))
	default:
		err = p.Reload(ctx)
	}
	return err
}

func orFailed(f *future.Future[int], err error) *future.Future[int] {
	if err != nil {
		return future.Failed[int](err)
	}
	return f
}

func TestRandomWaitsAllEndAndFailOnlyInACycle(t *testing.T) {
	for name, layered := range map[string]bool{"with cycles": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			deadlocks := 0
			eachHomeInBubble(t, func(s stage) {
				r := rand.New(rand.NewPCG(testutil.Seed(s), 0))
				w := newWeb(s, r, layered)
				for range 12 {
					var wg sync.WaitGroup
					for range 6 {
						first := strand{Web: transfer.Share(w), Dice: r.Uint64()}
						wg.Go(func() { testutil.Must(follow(s.ctx, first)) })
					}
					wg.Wait()
					time.Sleep(100 * time.Millisecond) // for the work that nobody waits for
					require.NoError(s, s.ctx.Err())
				}
				deadlocks += w.deadlocks.Len()
				if layered {
					assert.Empty(s, w.deadlocks.All())
				}
			})
			assert.Equal(t, layered, deadlocks == 0)
		})
	}
}
