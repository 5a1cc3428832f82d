package actor_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// A parcel is a message that records its own outcomes.
type parcel struct {
	Outcomes transfer.Shared[*atomic.Int32]
	Dice     uint64
}

type courier = actor.Ref[parcel, int]

// A forest is random trees of actors that pass parcels on, fail and stop.
type forest struct {
	homes   []actor.Option // each actor gets one of them
	actors  testutil.Trail[*courier]
	parcels testutil.Trail[*atomic.Int32]
	futures testutil.Trail[*future.Future[int]]
}

type branch struct {
	Forest transfer.Shared[*forest]
	Depth  int
	Dice   uint64
}

func (f *forest) plant(ctx context.Context, depth int, r *rand.Rand) error {
	directives := []supervision.Directive{supervision.Restart, supervision.Restart, supervision.Resume, supervision.Escalate, supervision.Stop}
	policy := always(directives[r.IntN(len(directives)-2*min(depth, 1))])
	if depth == 1 {
		policy.Decide = always(directives[r.IntN(4)]).Decide
	}
	policy.Strategy = supervision.Strategy(r.IntN(3))
	policy.Backoff = supervision.Backoff{Min: 1, Max: 100_000}
	ref, err := actor.Spawn(ctx, newBranch, branch{transfer.Share(f), depth, r.Uint64()},
		f.homes[r.IntN(len(f.homes))], quiet, actor.WithPolicy(policy), actor.WithMailboxSize(1+r.IntN(3)),
		actor.WithErrorHandler(func(error) {}),
		actor.WithDeadLetterHandler(func(d actor.DeadLetter) { d.Message.(parcel).Outcomes.Value().Add(1) }))
	if err == nil {
		f.actors.Add(ref)
	}
	return err
}

func newBranch(ctx context.Context, b branch) (actor.Actor[parcel, int], error) {
	f, r := b.Forest.Value(), rand.New(rand.NewPCG(b.Dice, 0))
	for i := 0; i < 2 && b.Depth > 0; i++ {
		if err := f.plant(ctx, b.Depth-1, r); err != nil {
			return nil, err
		}
	}
	return actor.Func[parcel, int](func(ctx context.Context, p parcel) (int, error) {
		p.Outcomes.Value().Add(1)
		r := rand.New(rand.NewPCG(p.Dice, 0))
		switch n := r.IntN(100); {
		case n < 3:
			panic(errBoom)
		case n < 5:
			runtime.Goexit()
		case n < 60:
			f.act(ctx, r)
		}
		return 0, nil
	}), nil
}

// act does one random thing to one of the newest actors.
func (f *forest) act(ctx context.Context, r *rand.Rand) {
	actors := f.actors.All()
	to := actors[len(actors)-1-r.IntN(min(len(actors), 14))]
	outcomes := new(atomic.Int32)
	p := parcel{transfer.Share(outcomes), r.Uint64()}
	var err error
	switch n := r.IntN(200); {
	case n == 0:
		_ = to.Stop(ctx)
		return
	case n == 1:
		_ = to.StopNow(ctx)
		return
	case n < 50:
		_, _ = to.Ask(ctx, p) // which returns, whatever happens to it
		return
	case n < 100:
		var reply *future.Future[int]
		if reply, err = to.Request(ctx, p); err == nil {
			var outside sync.WaitGroup // an actor's own callback would end with its instance
			outside.Go(func() {
				f.futures.Add(future.Catch(reply, func(err error) (int, error) {
					if errors.Is(err, actor.ErrStopped) {
						outcomes.Add(1)
					}
					return 0, nil
				}))
			})
			outside.Wait()
		}
	default:
		err = to.Tell(ctx, p)
	}
	if err != nil {
		outcomes.Add(1)
	}
	f.parcels.Add(outcomes)
}

func TestEveryMessageIsHandledRefusedOrReported(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		s := newStage(t, 2)
		r := rand.New(rand.NewPCG(testutil.Seed(t), 0))
		own, group, unpinned := actor.Option(nil), s.home, actor.WithoutPinning()
		for _, homes := range [][]actor.Option{
			{own}, {group}, {unpinned}, {own, group}, {own, unpinned}, {group, unpinned}, {own, group, unpinned}, {own, group, unpinned},
		} {
			f := &forest{homes: homes}
			require.NoError(t, errors.Join(f.plant(s.ctx, 2, r), f.plant(s.ctx, 2, r)))
			roots := []*courier{f.actors.All()[6], f.actors.All()[13]}
			var wg sync.WaitGroup
			for range 3 {
				dice := rand.New(rand.NewPCG(r.Uint64(), 0))
				wg.Go(func() {
					for range 150 {
						f.act(s.ctx, dice)
					}
				})
			}
			wg.Wait()
			require.NoError(t, errors.Join(roots[0].Stop(s.ctx), roots[1].StopNow(s.ctx)))
			for _, ref := range f.actors.All() {
				require.ErrorIs(t, ref.TryTell(parcel{}), actor.ErrStopped)
			}
			_, err := future.All(s.ctx, f.futures.All()...)
			require.NoError(t, err)
			for _, outcomes := range f.parcels.All() {
				assert.EqualValues(t, 1, outcomes.Load())
			}
		}
	})
}
