package cluster_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

// A tour is the ids that a message is still to visit.
type tour []string

// startTours joins two members, and returns a function that gives the Ref of an id. An actor that
// gets a tour calls visit with the Ref of its first id and the rest of it.
func startTours(s *stage, visit func(context.Context, *actor.Ref[tour, int], tour) (int, error), opts ...actor.Option) func(string) *actor.Ref[tour, int] {
	var kind *cluster.Kind[tour, int]
	kind = cluster.NewKind("stop", transfer.Trust(func(ctx context.Context, _ string) (actor.Actor[tour, int], error) {
		m := cluster.MemberOf(ctx)
		return actor.Func[tour, int](func(ctx context.Context, rest tour) (int, error) {
			if len(rest) == 0 {
				return 1, nil
			}
			return visit(ctx, kind.Ref(m, rest[0]), rest[1:])
		}), nil
	}), append(opts, actor.WithoutPinning())...)
	s.timeout = 2 * time.Second
	s.join(kind)
	m := s.join(kind)
	return func(id string) *actor.Ref[tour, int] { return kind.Ref(m, id) }
}

func TestAnAskThatComesBackRoundIsADeadlock(t *testing.T) {
	s := newStage(t)
	ref := startTours(s, func(ctx context.Context, next *actor.Ref[tour, int], rest tour) (int, error) {
		return next.Ask(ctx, rest)
	})
	_, err := ref("a").Ask(s.ctx, tour{"b", "c", "d", "e", "b"})
	require.ErrorIs(t, err, actor.ErrDeadlock)
	require.ErrorContains(t, err, "stop/")
	assert.Equal(t, 1, testutil.Must(ref("a").Ask(s.ctx, tour{"b", "c", "d", "e"})))
}

func TestOfActorsThatAskEachOtherJustOneGivesWay(t *testing.T) {
	s := newStage(t)
	var together sync.WaitGroup
	together.Add(3)
	ref := startTours(s, func(ctx context.Context, next *actor.Ref[tour, int], rest tour) (int, error) {
		together.Done()
		together.Wait()
		return next.Ask(ctx, rest)
	})
	var asks []*future.Future[int]
	for from, to := range map[string]string{"a": "b", "b": "c", "c": "a"} {
		asks = append(asks, testutil.Must(ref(from).Request(s.ctx, tour{to})))
	}
	deadlocks := 0
	for _, ask := range asks {
		if _, err := ask.Await(s.ctx); errors.Is(err, actor.ErrDeadlock) {
			deadlocks++
		} else {
			require.NoError(t, err)
		}
	}
	assert.Equal(t, 1, deadlocks)
}

func TestActorsThatFillEachOthersMailboxesLoseNothing(t *testing.T) {
	s := newStage(t)
	var together sync.WaitGroup
	together.Add(2)
	ref := startTours(s, func(ctx context.Context, next *actor.Ref[tour, int], _ tour) (int, error) {
		together.Done()
		together.Wait()
		return 0, errors.Join(next.Tell(ctx, nil), next.Tell(ctx, nil), next.Tell(ctx, nil))
	}, actor.WithMailboxSize(1))
	_, err := future.All(s.ctx, testutil.Must(ref("a").Request(s.ctx, tour{"b"})), testutil.Must(ref("b").Request(s.ctx, tour{"a"})))
	require.NoError(t, err)
	assert.Empty(t, s.letters)
}

func TestAChainThatEndsInASlowActorIsNoCycle(t *testing.T) {
	s := newStage(t)
	ref := startTours(s, func(ctx context.Context, next *actor.Ref[tour, int], rest tour) (int, error) {
		if len(rest) == 0 {
			<-ctx.Done()
			return 0, ctx.Err()
		}
		return next.Ask(ctx, rest)
	})
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout) // time for several probes
	defer cancel()
	_, err := ref("a").Ask(ctx, tour{"b", "c", "a"})
	require.Error(t, err)
	assert.NotErrorIs(t, err, actor.ErrDeadlock)
}
