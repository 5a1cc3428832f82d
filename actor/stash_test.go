package actor_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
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
		require.ErrorContains(s, s.failure(patient), "in its stash")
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

func TestATimersMessageIsStillTheTimersInAStash(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithMailboxSize(3))
		stopOnce, stopTicks := testutil.Must(r.TellAfter(time.Second, whenOpen)), testutil.Must(r.TellEvery(time.Second, whenOpen))
		s.ask(r, do(func(context.Context) error { _, err := r.TellAfter(time.Second, whenOpen); return err }))
		time.Sleep(5 * time.Second)
		stopOnce()
		stopTicks()
		require.ErrorIs(s, s.askErr(r, explode), errBoom)
		waiting := s.request(r, whenOpen) // which needs the room of one of them
		s.ask(r, openUp)
		assert.Equal(s, 11, s.value(waiting))
		assert.Equal(s, 12, s.ask(r, count))

		r = s.spawn(hooks{})
		stopOnce = testutil.Must(r.TellAfter(time.Second, whenOpen))
		defer testutil.Must(r.TellEvery(time.Second, whenOpen))()
		time.Sleep(5*time.Second + time.Millisecond)
		stopOnce()
		s.ask(r, do(actor.UnstashAll)) // the tick is stashed again
		s.ask(r, openUp)
		assert.Equal(s, 12, s.ask(r, count), "one tick has waited")
		time.Sleep(time.Second)
		assert.Equal(s, 14, s.ask(r, count), "and they go on")
	})
}

// A gate stashes every message until it drains.
type gate struct{ open bool }

func (g *gate) Receive(ctx context.Context, n int) (int, error) {
	if !g.open {
		return 0, actor.Stash(ctx)
	}
	return n, nil
}

func (g *gate) OnDrain(ctx context.Context) { g.open = actor.UnstashAll(ctx) == nil }

func TestOnDrainCanEmptyTheStash(t *testing.T) {
	eachHome(t, func(s stage) {
		r := testutil.Must(actor.Spawn(s.ctx, func(context.Context, int) (actor.Actor[int, int], error) { return new(gate), nil }, 0, s.home))
		waiting := testutil.Must(r.Request(s.ctx, 7))
		require.NoError(s, r.Stop(s.ctx))
		assert.Equal(s, 7, s.value(waiting))
	})
}

func TestAStashedRequestHearsOfTheFailureThatStoppedItsActor(t *testing.T) {
	s := unpinnedStage(t)
	r := s.spawn(hooks{}, actor.WithPolicy(always(supervision.Stop)))
	waiting := s.request(r, whenOpen)
	s.tell(r, explode)
	require.ErrorIs(s, s.failure(waiting), errBoom)
}

func TestStoppingATimerAbandonsTheStateInItsStashedMessage(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := serve(s, func(ctx context.Context, _ *state) (int, error) { return 0, actor.Stash(ctx) })
		f, st := future.New[int]()
		stop := testutil.Must(r.TellAfter(0, st))
		time.Sleep(time.Second)
		stop()
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned)
	})
}
