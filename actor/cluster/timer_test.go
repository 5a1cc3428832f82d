package cluster_test

import (
	"context"
	"errors"
	"strings"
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

// A ticked is a Kind whose actors reply with how many ticks they have handled.
type ticked struct {
	*cluster.Kind[string, int]
	self    atomic.Pointer[actor.Ref[string, int]]
	release chan struct{}
	ticks   atomic.Int64
	stashes atomic.Bool // ticks
}

func newTicked(opts ...actor.Option) *ticked {
	k := &ticked{release: make(chan struct{})}
	k.Kind = kindOf("k", func(ctx context.Context, msg string) (int, error) {
		k.self.Store(testutil.Must(actor.Self[string, int](ctx)))
		switch {
		case msg == "hold":
			select {
			case <-k.release:
			case <-ctx.Done():
			}
		case msg == "open":
			k.stashes.Store(false)
			return 0, actor.UnstashAll(ctx)
		case msg == "tick" && k.stashes.Load():
			k.ticks.Add(1000)
			return 0, actor.Stash(ctx)
		case msg == "tick":
			k.ticks.Add(1)
		}
		return int(k.ticks.Load()), nil
	}, opts...)
	return k
}

// hold keeps the actor busy until release is closed.
func (k *ticked) hold(s *stage, ref *actor.Ref[string, int]) {
	k.self.Store(nil)
	require.NoError(s.t, ref.Tell(s.ctx, "hold"))
	testutil.Until(s.t, "the actor is busy", func() bool { return k.self.Load() != nil })
}

func (k *ticked) awaitMailbox(t *testing.T, n int) {
	t.Helper()
	testutil.Until(t, "the messages wait", func() bool { return k.self.Load().Inspect().Mailbox == n })
}

func TestAStoppedTimersMessageIsTakenOutOfTheMailbox(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		k := newTicked(actor.WithMailboxSize(1))
		ref := k.Ref(start(k), "a")
		k.hold(s, ref)
		require.NoError(t, ref.Tell(s.ctx, "fills the mailbox"))
		stopEvery, stopOnce := testutil.Must(ref.TellEvery(time.Microsecond, "tick")), testutil.Must(ref.TellAfter(0, "tick"))
		testutil.Must(ref.TellAfter(20*time.Millisecond, "tick")) // by when thousands have been skipped
		k.awaitMailbox(t, 4)
		stopEvery()
		stopOnce()
		close(k.release)
		assert.Equal(t, 1, testutil.Must(ref.Ask(s.ctx, "")))
		stopOnce()
		assert.Empty(t, s.letters)
	})
}

func TestTicksAreSkippedWhileOneIsStashed(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		k := newTicked()
		ref := k.Ref(start(k), "a")
		k.stashes.Store(true)
		testutil.Must(ref.TellEvery(time.Hour, "tick"))()
		stop := testutil.Must(ref.TellEvery(time.Microsecond, "tick"))
		testutil.Until(t, "a tick is stashed", func() bool { return k.ticks.Load() > 0 })
		for range 20 {
			require.Equal(t, 1000, testutil.Must(ref.Ask(s.ctx, "")))
		}
		stop()
		testutil.Must(ref.Ask(s.ctx, "open"))
		assert.Equal(t, 1000, testutil.Must(ref.Ask(s.ctx, "")), "it was taken out of the stash")

		k.stashes.Store(true)
		defer testutil.Must(ref.TellEvery(time.Microsecond, "tick"))()
		testutil.Until(t, "a tick is stashed", func() bool { return k.ticks.Load() == 2000 })
		testutil.Must(ref.Ask(s.ctx, "open"))
		testutil.Until(t, "the ticks go on", func() bool { return k.ticks.Load() > 2010 })
	})
}

func TestTicksEndWithTheirSetterOrItsMember(t *testing.T) {
	for _, memberLeaves := range []bool{false, true} {
		s := newStage(t)
		k := newTicked()
		owner, m := s.join(k), s.join()
		ref := k.Ref(m, "a")
		k.stashes.Store(true)
		setter := spawn(s, handling(func(context.Context, int) (int, error) {
			_, every := ref.TellEvery(time.Microsecond, "tick")
			_, once := ref.TellAfter(0, "tick")
			return 0, errors.Join(every, once)
		}))
		testutil.Must(setter.Ask(s.ctx, 0))
		testutil.Until(t, "both are stashed", func() bool { return k.ticks.Load() == 2000 })
		if memberLeaves {
			require.NoError(t, m.Leave(s.ctx))
		} else {
			require.NoError(t, setter.Stop(s.ctx))
		}
		testutil.Must(k.Ref(owner, "a").Ask(s.ctx, "open"))
		assert.Equal(t, 2001, testutil.Must(k.Ref(owner, "a").Ask(s.ctx, "")), "a single message that was due is like a Tell")
		assert.Empty(t, s.letters)
	}
}

func TestAMessageWhoseRecallIsNotConfirmedIsInDoubt(t *testing.T) {
	s := newStage(t)
	s.timeout = 1500 * time.Millisecond
	k := newTicked()
	var c cable
	s.joinWith(s.through(&c, s.config(k)))
	ref := k.Ref(s.joinWith(s.through(&c, s.config())), "a")
	k.hold(s, ref)
	stop := testutil.Must(ref.TellAfter(0, "tick"))
	k.awaitMailbox(t, 1)
	c.set(true)
	stop()
	assert.Equal(t, "hold", receive(s, s.letters).Message)
	letter := receive(s, s.letters)
	assert.Equal(t, "tick", letter.Message)
	assert.ErrorIs(t, letter.Reason, cluster.ErrMemberLost)
}

func TestWhatHasBeenTakenBackDoesNotHoldUpLeave(t *testing.T) {
	s := newStage(t)
	s.timeout = time.Hour // which is the grace for a stash
	k := newTicked()
	owner, m := s.join(k), s.join()
	ref := k.Ref(m, "a")
	k.stashes.Store(true)
	stop := testutil.Must(ref.TellAfter(0, "tick"))
	testutil.Until(t, "it is stashed", func() bool { return k.ticks.Load() > 0 })
	stop()
	k.hold(s, k.Ref(owner, "a"))
	stop, request := testutil.Must(ref.TellAfter(0, "tick")), testutil.Must(ref.Request(s.ctx, "tick"))
	k.awaitMailbox(t, 2)
	stop()
	request.Cancel()
	require.NoError(t, m.Leave(s.ctx))
	close(k.release)
	require.NoError(t, owner.Leave(s.ctx))
	assert.EqualValues(t, 1000, k.ticks.Load())
	assert.Empty(t, s.letters)
}

type intReply = *actor.Reply[int]

// deferTo returns the future of a request whose Reply has been given to pass.
func deferTo(s *stage, pass func(context.Context, intReply)) *future.Future[int] {
	front := spawn(s, handling(func(ctx context.Context, first bool) (int, error) {
		if first {
			pass(ctx, testutil.Must(actor.Defer[int](ctx)))
		}
		return 0, nil
	}))
	asked := testutil.Must(front.Request(s.ctx, true))
	testutil.Must(front.Ask(s.ctx, false))
	return asked
}

func TestAReplyInATimersMessageIsAbandonedWhenTheTimerEnds(t *testing.T) {
	for _, how := range []string{"stop in the stash", "its actor stops", "its member leaves", "its member dies"} {
		t.Run(how, func(t *testing.T) {
			s := newStage(t)
			stashed := make(chan struct{})
			stasher := spawn(s, handling(func(ctx context.Context, _ intReply) (int, error) {
				close(stashed)
				return 0, actor.Stash(ctx)
			}))
			giver := kindOf("giver", func(context.Context, int) (*actor.Ref[intReply, int], error) { return stasher, nil })
			s.join(giver)
			m := s.join()
			ref, delay := testutil.Must(giver.Ref(m, "a").Ask(s.ctx, 0)), time.Hour
			if how == "stop in the stash" {
				delay = 0
			}
			var stop func()
			asked := deferTo(s, func(_ context.Context, r intReply) { stop = testutil.Must(ref.TellAfter(delay, r)) })
			switch how {
			case "stop in the stash":
				receive(s, stashed)
				stop()
			case "its actor stops":
				require.NoError(t, ref.Stop(s.ctx))
			case "its member leaves":
				require.NoError(t, m.Leave(s.ctx))
			default:
				crash(m)
			}
			_, err := asked.Await(s.ctx)
			assert.ErrorIs(t, err, future.ErrAbandoned)
			assert.Empty(t, s.letters)
		})
	}
}

func TestAFailureThatWrapsAnAbandonmentIsStillAnAnswer(t *testing.T) {
	s := newStage(t)
	failer := kindOf("failer", func(_ context.Context, r intReply) (int, error) { return 0, r.Fail(future.ErrAbandoned) })
	s.join(failer)
	ref := failer.Ref(s.join(), "a")
	_, err := deferTo(s, func(ctx context.Context, r intReply) {
		testutil.Must(ref.TellAfter(time.Hour, r)) // which also has the duty
		assert.NoError(t, ref.Tell(ctx, r))
	}).Await(s.ctx)
	assert.ErrorIs(t, err, future.ErrAbandoned)
}

func TestAReplyThatAnActorsOwnTimerBringsBackIsGivenDuringAHandover(t *testing.T) {
	s := newStage(t)
	s.timeout = 20 * time.Second
	deferred := make(chan struct{})
	kind := kindOf("delayer", func(ctx context.Context, r intReply) (int, error) {
		if r != nil {
			return 0, r.Complete(7)
		}
		self := testutil.Must(actor.Self[intReply, int](ctx))
		close(deferred)
		testutil.Until(t, "the handover begins", func() bool { return self.Inspect().State == "stopping" })
		testutil.Must(self.TellAfter(0, testutil.Must(actor.Defer[int](ctx))))
		testutil.Until(t, "it is due", func() bool { return self.Inspect().Mailbox > 0 })
		return 0, nil
	})
	m := s.join(kind)
	asked := testutil.Must(kind.Ref(m, "a").Request(s.ctx, nil))
	receive(s, deferred)
	require.NoError(t, m.Leave(s.ctx))
	assert.Equal(t, 7, testutil.Must(asked.Await(s.ctx)))
}

func TestOwnTicksDoNotHoldUpTheHandoverOfAnActorThatOwesNothing(t *testing.T) {
	s := newStage(t)
	s.timeout = time.Hour // which is its grace
	kind := kindOf("poller", func(ctx context.Context, first bool) (int, error) {
		self := testutil.Must(actor.Self[bool, int](ctx))
		if first {
			testutil.Must(self.TellEvery(time.Microsecond, false))
		} else {
			testutil.Until(t, "the next tick waits", func() bool { return self.Inspect().Mailbox > 0 })
		}
		return 0, nil
	})
	m := s.join(kind)
	testutil.Must(kind.Ref(m, "a").Ask(s.ctx, true))
	require.NoError(t, m.Leave(s.ctx))
}

func TestTicksFollowAnActorThroughStopsAndMoves(t *testing.T) {
	s := newStage(t)
	k := newTicked()
	first, client := s.join(k), s.join()
	ref := k.Ref(client, "a")
	defer testutil.Must(ref.TellEvery(time.Microsecond, "tick"))()
	goOn := func() {
		before := k.ticks.Load()
		testutil.Until(t, "the ticks go on", func() bool { return k.ticks.Load() > before+5 })
	}
	goOn()
	require.NoError(t, ref.Stop(s.ctx))
	goOn()
	s.join(k)
	require.NoError(t, first.Leave(s.ctx))
	goOn()

	s.timeout = time.Hour // for answers, which a stashed tick must not make it wait out
	leaver := s.join()
	k.stashes.Store(true)
	before := k.ticks.Load()
	testutil.Must(k.Ref(leaver, "b").TellEvery(time.Microsecond, "tick"))
	testutil.Until(t, "both are stashed", func() bool {
		return k.ticks.Load() >= before+1000 && testutil.Must(k.Ref(leaver, "b").Ask(s.ctx, "")) >= 2000
	})
	require.NoError(t, leaver.Leave(s.ctx))
	assert.Empty(t, s.letters)
	_, err := k.Ref(leaver, "b").TellAfter(0, "tick")
	assert.ErrorIs(t, err, cluster.ErrUnavailable)
}

func TestATimersMessageIsRefusedAtOnceOrIsADeadLetter(t *testing.T) {
	s := newStage(t)
	k := newTicked()
	ref := k.Ref(s.join(), "a")
	_, err := ref.TellAfter(time.Hour, strings.Repeat("x", cluster.MaxMessageSize+1))
	require.ErrorIs(t, err, cluster.ErrTooLarge)

	testutil.Must(ref.TellAfter(0, "tick"))
	letter := receive(s, s.letters)
	assert.Equal(t, "tick", letter.Message)
	assert.ErrorIs(t, letter.Reason, cluster.ErrUnavailable)
}

func TestAReplyInAStoppedTimersMessageIsAbandonedByItsLastHolder(t *testing.T) {
	s := newStage(t)
	self := make(chan *actor.Ref[*actor.Reply[int], int], 1)
	release := make(chan struct{})
	keeper := kindOf("keeper", func(ctx context.Context, r *actor.Reply[int]) (int, error) {
		assert.Nil(t, r)
		self <- testutil.Must(actor.Self[*actor.Reply[int], int](ctx))
		<-release
		return 0, nil
	})
	s.join(keeper)
	ref := keeper.Ref(s.join(), "a")
	require.NoError(t, ref.Tell(s.ctx, nil))
	instance := receive(s, self)
	var later, due func()
	asked := deferTo(s, func(_ context.Context, r intReply) {
		later, due = testutil.Must(ref.TellAfter(time.Hour, r)), testutil.Must(ref.TellAfter(0, r))
	})
	later()
	testutil.Until(t, "the other copy waits", func() bool { return instance.Inspect().Mailbox == 1 })
	assert.False(t, asked.IsCompleted())
	due()
	_, err := asked.Await(s.ctx)
	close(release)
	assert.ErrorIs(t, err, future.ErrAbandoned)
}

func TestAnActorCanStopATimerThatItSetOnItsKindsRef(t *testing.T) {
	s := newStage(t)
	var ref *actor.Ref[string, int]
	ticks := 0
	kind := kindOf("k", func(ctx context.Context, msg string) (int, error) {
		switch msg {
		case "tick":
			ticks++
		case "set":
			defer testutil.Must(ref.TellEvery(time.Microsecond, "tick"))()
			self := testutil.Must(actor.Self[string, int](ctx))
			assert.Equal(t, "k/a", self.String())
			testutil.Until(t, "a tick waits", func() bool { return self.Inspect().Mailbox > 0 })
		}
		return ticks, nil
	})
	ref = kind.Ref(s.join(kind), "a")
	testutil.Must(ref.Ask(s.ctx, "set"))
	assert.Zero(t, testutil.Must(ref.Ask(s.ctx, "")))
}

func TestAnActorsOwnTimersReachItDuringAHandover(t *testing.T) {
	s := newStage(t)
	s.timeout = 20 * time.Second
	stashed := make(chan struct{}, 1)
	kind := cluster.NewKind("retrier", transfer.Trust(func(context.Context, string) (actor.Actor[string, int], error) {
		open := false
		return actor.Func[string, int](func(ctx context.Context, msg string) (int, error) {
			self := testutil.Must(actor.Self[string, int](ctx))
			switch {
			case open:
				return 7, nil
			case msg == "open":
				open = true
				return 0, actor.UnstashAll(ctx)
			}
			stashed <- struct{}{}
			testutil.Until(t, "the handover begins", func() bool { return self.Inspect().State == "stopping" })
			testutil.Must(self.TellAfter(time.Millisecond, "open"))
			return 0, actor.Stash(ctx)
		}), nil
	}), actor.WithoutPinning())
	leaver, client := s.join(kind, whereabouts), s.join()
	ask := testutil.Must(kind.Ref(client, "a").Request(s.ctx, "stash"))
	receive(s, stashed)
	left := s.handOver(leaver, client, kind)
	assert.Equal(t, 7, testutil.Must(ask.Await(s.ctx)))
	require.NoError(t, receive(s, left))
}
