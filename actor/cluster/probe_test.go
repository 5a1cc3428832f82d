package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
	"github.com/cloister-go/cloister/threadpool"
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

// An order tells an actor what to do, and may bring it a Reply.
type order struct {
	Do    string
	Reply *actor.Reply[int]
}

// A player is one of the actors of a scene, and has the id SCENE:ROLE.
type player struct {
	scene, role string
	stashed     bool
	kept        *actor.Reply[int]
	ref         func(id string) *actor.Ref[order, int]
	dawdle      time.Duration
	waitEnded   func(scene string, err error)
}

func (p *player) peer(role string) *actor.Ref[order, int] { return p.ref(p.scene + ":" + role) }

func (p *player) Receive(ctx context.Context, o order) (_ int, err error) {
	switch verb, object, _ := strings.Cut(o.Do, " "); verb {
	case "ask": // b, to do what follows
		_, err = p.peer("b").Ask(ctx, order{Do: object})
		p.waitEnded(p.scene, err)
	case "race":
		var runners []*future.Future[int]
		for i, do := range strings.Fields(object) {
			runners = append(runners, testutil.Must(p.peer(fmt.Sprint(i)).Request(context.WithoutCancel(ctx), order{Do: do})))
		}
		_, err = future.Race(ctx, runners...)
		p.waitEnded(p.scene, err)
	case "map": // of which one item is in a cycle, and the other outlasts it
		polling, stopPolling := context.WithCancel(ctx)
		pool := testutil.Must(threadpool.New(2))
		defer pool.Close()
		poll := testutil.Must(p.peer("c").Request(polling, order{Do: "poll"}))
		return 0, threadpool.ForEach(ctx, pool, []bool{true, false}, transfer.Trust(func(ctx context.Context, polls bool) error {
			if polls {
				_, _ = poll.Await(polling) // it only ends with its context
				return nil
			}
			defer stopPolling()
			_, err := p.peer("b").Ask(ctx, order{Do: "call-back"})
			p.waitEnded(p.scene, err)
			return nil
		}))
	case "jam": // c's mailbox, and then forward to it
		err = p.peer("c").Tell(ctx, order{Do: "call-back"})
		for err == nil {
			err = p.peer("c").TryTell(order{})
		}
		return 0, actor.Forward(ctx, p.peer("c"), order{})
	case "poll":
		p.kept, err = actor.Defer[int](ctx)
		return 0, err
	case "stop":
		p.waitEnded(p.scene, errors.Join(p.peer("b").Tell(ctx, order{Do: "call-back"}), p.peer("b").Stop(ctx)))
	case "call-back":
		_, err = p.peer("a").Ask(context.WithoutCancel(ctx), order{})
		p.waitEnded(p.scene, err)
	case "dawdle":
		time.Sleep(p.dawdle)
	case "forward":
		return 0, actor.Forward(ctx, p.peer(p.role+object), order{Do: "call-back"})
	case "defer":
		return 0, p.peer(p.role+object).Tell(ctx, order{"call-back", testutil.Must(actor.Defer[int](ctx))})
	case "delegate":
		err = p.peer("c").Tell(ctx, order{"dawdle", testutil.Must(actor.Defer[int](ctx))})
		return 0, errors.Join(err, p.peer(p.role).Tell(ctx, order{Do: "call-back"}))
	case "stash":
		if !p.stashed {
			p.stashed = true
			return 0, errors.Join(actor.Stash(ctx), p.peer(p.role).Tell(ctx, order{Do: "call-back"}))
		}
	}
	if o.Reply != nil {
		_ = o.Reply.Complete(1) // its asker may have given way
	}
	return 1, actor.UnstashAll(ctx)
}

// In each scene the actor a waits for others, which ask a meanwhile.
func TestACycleIsFoundWhicheverWayItGoes(t *testing.T) {
	type tally struct{ waits, deadlocks int }
	want := map[string]tally{
		"ask forward":                        {2, 1}, // to itself
		"ask forward on":                     {2, 1},
		"ask defer":                          {2, 1}, // and keep the Reply
		"ask defer on":                       {2, 1},
		"ask stash":                          {2, 1},
		"race call-back forward defer stash": {5, 1},
		"race call-back dawdle":              {2, 0},
		"ask delegate":                       {2, 0},
		"ask jam":                            {2, 1},
		"map":                                {2, 1},
		"stop":                               {2, 0},
	}
	s := newStage(t)
	s.timeout = 2 * time.Second
	type ending struct {
		scene string
		err   error
	}
	endings := make(chan ending, 100)
	var ref func(string) *actor.Ref[order, int]
	ref = spread(s, cluster.NewKind("player", transfer.Trust(func(_ context.Context, id string) (actor.Actor[order, int], error) {
		scene, role, _ := strings.Cut(id, ":")
		return &player{
			scene: scene, role: role, ref: ref, dawdle: 3 * time.Second, // longer than a cycle takes to find
			waitEnded: func(scene string, err error) { endings <- ending{scene, err} },
		}, nil
	}), actor.WithoutPinning()))

	waits, got := 0, map[string]tally{}
	for scene, expected := range want {
		require.NoError(t, ref(scene+":a").Tell(s.ctx, order{Do: scene}))
		waits += expected.waits
	}
	for range waits {
		e := receive(s, endings)
		count := got[e.scene]
		if count.waits++; e.err != nil {
			require.ErrorIs(t, e.err, actor.ErrDeadlock)
			count.deadlocks++
		}
		got[e.scene] = count
	}
	assert.Equal(t, want, got)
}
