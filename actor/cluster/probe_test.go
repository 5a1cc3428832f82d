package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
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

// newTours returns a kind whose actors, given a tour, call visit with the Ref of its first id and the
// rest of it. Those given an empty one count it in ends.
func newTours(s *stage, visit func(context.Context, *actor.Ref[tour, int], tour) (int, error), opts ...actor.Option) (kind *cluster.Kind[tour, int], ends *atomic.Int32) {
	s.timeout, ends = 3*time.Second, new(atomic.Int32)
	kind = cluster.NewKind("stop", transfer.Trust(func(ctx context.Context, _ string) (actor.Actor[tour, int], error) {
		m := cluster.MemberOf(ctx)
		return actor.Func[tour, int](func(ctx context.Context, rest tour) (int, error) {
			if len(rest) == 0 {
				ends.Add(1)
				return 1, nil
			}
			return visit(ctx, kind.Ref(m, rest[0]), rest[1:])
		}), nil
	}), append(opts, actor.WithoutPinning())...)
	return kind, ends
}

// spread joins three members, and returns a function that gives the Ref of an id.
func spread[M, R any](s *stage, kind *cluster.Kind[M, R]) func(string) *actor.Ref[M, R] {
	s.join(kind)
	s.join(kind)
	m := s.join(kind)
	return func(id string) *actor.Ref[M, R] { return kind.Ref(m, id) }
}

// askTogether returns a visit that asks once n actors have come to it.
func askTogether(n int, together *sync.WaitGroup) func(context.Context, *actor.Ref[tour, int], tour) (int, error) {
	together.Add(n)
	return func(ctx context.Context, next *actor.Ref[tour, int], rest tour) (int, error) {
		together.Done()
		together.Wait()
		return next.Ask(ctx, rest)
	}
}

func countDeadlocks(s *stage, asks []*future.Future[int]) (deadlocks int) {
	for _, ask := range asks {
		if _, err := ask.Await(s.ctx); errors.Is(err, actor.ErrDeadlock) {
			deadlocks++
		} else {
			require.NoError(s.t, err)
		}
	}
	return deadlocks
}

func TestAnAskThatComesBackRoundIsADeadlock(t *testing.T) {
	s := newStage(t)
	kind, _ := newTours(s, func(ctx context.Context, next *actor.Ref[tour, int], rest tour) (int, error) {
		return next.Ask(ctx, rest)
	})
	ref := spread(s, kind)
	_, err := ref("a").Ask(s.ctx, tour{"b", "c", "d", "e", "b"})
	require.ErrorIs(t, err, actor.ErrDeadlock)
	require.ErrorContains(t, err, "stop/")
	assert.Equal(t, 1, testutil.Must(ref("a").Ask(s.ctx, tour{"b", "c", "d", "e"})))
}

func TestInEachRingJustOneAskGivesWayAndIsNotHandled(t *testing.T) {
	const rings, size = 100, 3
	s := newStage(t)
	kind, ends := newTours(s, askTogether(rings*size, new(sync.WaitGroup)))
	ref := spread(s, kind)
	var asks []*future.Future[int]
	for i := range rings * size {
		next := i - i%size + (i+1)%size
		asks = append(asks, testutil.Must(ref(fmt.Sprint(i)).Request(s.ctx, tour{fmt.Sprint(next)})))
	}
	assert.Equal(t, rings, countDeadlocks(s, asks))
	for i := range rings * size {
		testutil.Must(ref(fmt.Sprint(i)).Ask(s.ctx, nil))
	}
	assert.EqualValues(t, rings*(size-1)+rings*size, ends.Load())
}

func TestACycleIsBrokenWhileItsActorsAreHandedOver(t *testing.T) {
	s := newStage(t)
	var together sync.WaitGroup
	together.Add(1) // for the test itself
	var started testutil.Trail[bool]
	const pairs = 20
	ask := askTogether(2*pairs, &together)
	kind, _ := newTours(s, func(ctx context.Context, next *actor.Ref[tour, int], rest tour) (int, error) {
		started.Add(true)
		return ask(ctx, next, rest)
	})
	leaver, client := s.join(kind), s.join()
	var asks []*future.Future[int]
	for i := range 2 * pairs { // a route that is in use already holds the Ask back, and a new one does not
		from := []*cluster.Member{leaver, client}[i/2%2]
		asks = append(asks, testutil.Must(kind.Ref(from, fmt.Sprint(i)).Request(s.ctx, tour{fmt.Sprint(i ^ 1)})))
	}
	started.Await(t, 2*pairs)
	s.join(kind)
	left := make(chan error)
	go func() { left <- leaver.Leave(s.ctx) }()
	together.Done()
	assert.Equal(t, pairs, countDeadlocks(s, asks))
	require.NoError(t, receive(s, left))
}

func TestActorsThatFillEachOthersMailboxesLoseNothing(t *testing.T) {
	const tells = 200 // far more than there is time for, if each waited for a probe
	s := newStage(t)
	var together sync.WaitGroup
	together.Add(2)
	kind, ends := newTours(s, func(ctx context.Context, next *actor.Ref[tour, int], _ tour) (_ int, err error) {
		together.Done()
		together.Wait()
		for i := 0; i < tells && err == nil; i++ {
			err = next.Tell(ctx, nil)
		}
		return 0, err
	}, actor.WithMailboxSize(1))
	ref := spread(s, kind)
	_, err := future.All(s.ctx, testutil.Must(ref("a").Request(s.ctx, tour{"b"})), testutil.Must(ref("b").Request(s.ctx, tour{"a"})))
	require.NoError(t, err)
	testutil.Until(t, "every Tell is handled", func() bool { return ends.Load() == 2*tells })
}

func TestAWaitForRoomGivesWayBeforeAnAsk(t *testing.T) {
	s := newStage(t)
	var ref func(string) *actor.Ref[string, int]
	answered := make(chan error, 1)
	helper := testutil.Must(actor.Spawn(s.ctx, handling(func(ctx context.Context, msg string) (int, error) {
		if msg == "ask" {
			_, err := ref("a").Ask(ctx, "")
			answered <- err
		}
		return 0, nil
	}), "", actor.WithoutPinning(), actor.WithMailboxSize(1)))
	s.timeout = 3 * time.Second
	ref = spread(s, kindOf("k", func(ctx context.Context, msg string) (int, error) {
		switch msg {
		case "start":
			return ref("b").Ask(ctx, "fill")
		case "fill":
			return 0, errors.Join(helper.Tell(ctx, "ask"), helper.Tell(ctx, ""), helper.Tell(ctx, ""))
		}
		return 0, nil
	}))
	testutil.Must(ref("a").Ask(s.ctx, "start"))
	require.NoError(t, receive(s, answered))
	require.NoError(t, helper.Stop(s.ctx))
}

// b asks a while a waits for the request that b has passed to c, and c outlasts several probes.
func TestAForwardedRequestIsNoPartOfACycle(t *testing.T) {
	s := newStage(t)
	var ref func(string) *actor.Ref[string, int]
	answered := make(chan error, 1)
	s.timeout = 3 * time.Second
	ref = spread(s, kindOf("k", func(ctx context.Context, msg string) (int, error) {
		switch msg {
		case "start":
			return ref("b").Ask(ctx, "pass")
		case "pass":
			err := actor.Forward(ctx, ref("c"), "dawdle")
			if err == nil {
				_, err = ref("a").Ask(context.WithoutCancel(ctx), "")
			}
			answered <- err
		case "dawdle":
			time.Sleep(s.timeout)
		}
		return 1, nil
	}))
	assert.Equal(t, 1, testutil.Must(ref("a").Ask(s.ctx, "start")))
	require.NoError(t, receive(s, answered))
}
