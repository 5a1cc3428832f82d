package actor_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

// whenOpen stashes itself until the instance has been opened, and then counts.
func whenOpen(ctx context.Context, p *puppet) (int, error) {
	if p.count == 0 {
		return 0, actor.Stash(ctx)
	}
	return count(ctx, p)
}

func openUp(ctx context.Context, p *puppet) (int, error) {
	p.count = 10
	return 0, actor.UnstashAll(ctx)
}

func TestStashedMessagesComeBackFirstAndInOrder(t *testing.T) {
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{})
		release := s.hold(r)
		first := s.request(r, whenOpen)
		s.tell(r, whenOpen)
		s.tell(r, do(actor.UnstashAll)) // they are stashed again
		third := s.request(r, whenOpen)
		s.tell(r, explode)
		s.tell(r, openUp)
		last := s.request(r, count)
		release()
		assert.Equal(s, []int{11, 13, 14}, testutil.Must(future.All(s.ctx, first, third, last)))
	})
}

func TestAStashIsBoundedAndAccountedFor(t *testing.T) {
	eachHome(t, func(s stage) {
		var dead testutil.Trail[actor.DeadLetter]
		r := s.spawn(hooks{}, actor.WithMailboxSize(2), actor.WithDeadLetterHandler(dead.Add))
		impatient := s.request(r, whenOpen)
		s.tell(r, whenOpen)
		require.ErrorIs(s, s.askErr(r, whenOpen), actor.ErrStashFull)

		impatient.Cancel()
		patient := s.request(r, whenOpen)
		require.NoError(s, r.Stop(s.ctx))
		require.ErrorIs(s, s.failure(patient), actor.ErrStopped)
		assert.Equal(s, 1, dead.Len())
	})
}

func TestAMessageThatPanicsIsNotStashed(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		r := s.spawn(hooks{})
		require.ErrorContains(s, s.askErr(r, do(func(ctx context.Context) error {
			defer fail()
			return actor.Stash(ctx)
		})), "supervision: remote")
		s.ask(r, openUp)
		assert.Equal(s, 11, s.ask(r, count))
	})
}

func TestAStashKeepsItsStatesThroughARestart(t *testing.T) {
	eachHome(t, func(s stage) {
		instances := 0
		r := testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(ctx context.Context, _ int) (actor.Actor[*state, int], error) {
			instances++
			return actor.Func[*state, int](func(ctx context.Context, st *state) (int, error) {
				if st != nil && instances == 1 {
					return 0, actor.Stash(ctx)
				} else if st == nil {
					panic(errBoom)
				}
				return complete(ctx, st)
			}), actor.UnstashAll(ctx)
		}), 0, s.home, quiet))
		f, st := future.New[int]()
		require.NoError(s, r.Tell(s.ctx, st))
		require.NoError(s, r.Tell(s.ctx, nil))
		assert.Equal(s, 7, s.value(f))
		require.NoError(s, r.Stop(s.ctx))
	})
}
