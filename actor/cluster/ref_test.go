package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

type starter = func(...cluster.AnyKind) *cluster.Member

func newCounter(context.Context, string) (actor.Actor[int, int], error) {
	sum := 0
	return actor.Func[int, int](func(_ context.Context, n int) (int, error) {
		sum += n
		return sum, nil
	}), nil
}

func TestEachIDIsOneActorFromEveryMember(t *testing.T) {
	s := newStage(t)
	counters := cluster.NewKind("counter", newCounter)
	members := []*cluster.Member{s.join(counters, whereabouts), s.join(counters, whereabouts), s.join(counters, whereabouts)}
	for i, m := range members {
		assert.Len(t, m.Members(), 3)
		for id := range 10 {
			assert.Equal(t, i+1, testutil.Must(counters.Ref(m, fmt.Sprint(id)).Ask(s.ctx, 1)))
		}
	}
	shares := map[string]int{}
	for id := range 900 {
		shares[testutil.Must(whereabouts.Ref(members[0], fmt.Sprint(id)).Ask(s.ctx, 0))]++
	}
	for _, m := range members {
		assert.Greater(t, shares[m.Address()], 150)
	}
	assert.Same(t, counters.Ref(members[0], "a"), counters.Ref(members[0], "a"))
	assert.Equal(t, "counter/a", counters.Ref(members[0], "a").String())
}

func TestErrorsAndPanicsReachTheAsker(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		kind := kindOf("k", func(_ context.Context, what string) (any, error) {
			switch what {
			case "panic":
				panic(io.ErrShortWrite)
			case "channel":
				return make(chan int), nil
			}
			return nil, fmt.Errorf("wrapped: %w", io.EOF)
		}, actor.WithPanicHandler(func(*supervision.RemoteException) {}))
		ref := kind.Ref(start(kind), "a")

		_, err := ref.Ask(s.ctx, "panic")
		var ex *supervision.RemoteException
		require.ErrorAs(t, err, &ex)
		assert.ErrorIs(t, err, io.ErrShortWrite)
		assert.Contains(t, ex.RemoteStack(), "ref_test.go")
		assert.Equal(t, "string", ex.MessageType())
		assert.Contains(t, ex.Actor(), "k/a")

		_, err = ref.Ask(s.ctx, "error")
		assert.ErrorIs(t, err, io.EOF)
		_, err = ref.Ask(s.ctx, "channel")
		assert.ErrorContains(t, err, "cannot send value (type chan int)")
	})
}

func TestAFailedConstructorFailsEachMessage(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		kind := cluster.NewKind("k", func(context.Context, string) (actor.Actor[int, int], error) { return nil, io.EOF },
			actor.WithErrorHandler(func(error) {}), actor.WithDeadLetterHandler(func(actor.DeadLetter) {}))
		ref := kind.Ref(start(kind), "a")
		for i := range 20 {
			_, err := ref.Ask(s.ctx, i)
			require.ErrorIs(t, err, io.EOF)
			require.NoError(t, ref.Tell(s.ctx, i))
			letter := receive(s, s.letters)
			require.Equal(t, i, letter.Message)
			require.ErrorIs(t, letter.Reason, io.EOF)
		}
	})
}

func TestDeadlineSpanAndCancellationGoAlong(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		contexts := make(chan context.Context)
		kind := kindOf("k", func(ctx context.Context, wait bool) (int, error) {
			if contexts <- ctx; wait {
				<-ctx.Done()
			}
			return 0, nil
		})
		ref := kind.Ref(start(kind), "a")
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		ctx, cancel := context.WithCancel(trace.ContextWithSpanContext(s.ctx, span))

		require.NoError(t, ref.Tell(ctx, false))
		told := receive(s, contexts)
		assert.Equal(t, span.TraceID(), trace.SpanContextFromContext(told).TraceID())
		_, limited := told.Deadline()
		assert.False(t, limited)

		outcome := make(chan error)
		go func() {
			_, err := ref.Ask(ctx, true)
			outcome <- err
		}()
		asked := receive(s, contexts)
		assert.Equal(t, span.SpanID(), trace.SpanContextFromContext(asked).SpanID())
		want, _ := ctx.Deadline()
		got, _ := asked.Deadline()
		assert.WithinDuration(t, want, got, 2*time.Second)
		cancel()
		assert.ErrorIs(t, receive(s, outcome), context.Canceled)
		receive(s, asked.Done())
	})
}

func TestAHandlerSeesThatItsAskersDeadlineHasPassed(t *testing.T) {
	s := newStage(t)
	started, ended := make(chan struct{}), make(chan [2]error, 1)
	back := kindOf("back", func(ctx context.Context, _ int) (int, error) {
		derived, cancel := context.WithCancel(ctx)
		defer cancel()
		started <- struct{}{}
		<-derived.Done()
		ended <- [2]error{ctx.Err(), derived.Err()}
		return 0, nil
	})
	var middle *cluster.Member
	front := kindOf("front", func(ctx context.Context, n int) (int, error) { return 0, actor.Forward(ctx, back.Ref(middle, "b"), n) })
	s.join(back)
	middle = s.join(front)
	m := s.join()
	for _, ref := range []*actor.Ref[int, int]{back.Ref(m, "b"), front.Ref(m, "f")} {
		ctx, deadline, _, _ := transport.ParseContext(transport.AppendContext(s.ctx, nil)) // one that can pass here first
		go func() {
			<-started
			_ = deadline.Obey(transport.Expire)
		}()
		_, err := ref.Ask(ctx, 0)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, [2]error{context.DeadlineExceeded, context.DeadlineExceeded}, receive(s, ended))
	}
}

func TestAReplyThatTheDeadlineCutShortIsNoSuccess(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		kind := kindOf("k", func(ctx context.Context, _ int) (string, error) {
			<-ctx.Done()
			return "partial", nil
		})
		_, err := kind.Ref(start(kind), "a").Ask(testutil.Lagging(t, s.ctx, 50*time.Millisecond), 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAFullMailboxMakesOnlyItsSendersWait(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		handled := make(chan int)
		kind := kindOf("k", func(_ context.Context, n int) (int, error) {
			if n >= 0 {
				handled <- n
			}
			return n, nil
		}, actor.WithMailboxSize(3))
		m := start(kind)
		ref := kind.Ref(m, "slow")
		for n := range 4 {
			require.NoError(t, ref.TryTell(n))
		}
		assert.ErrorIs(t, ref.TryTell(9), actor.ErrMailboxFull)
		brief, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, ref.Tell(brief, 9), context.DeadlineExceeded)
		assert.Equal(t, -1, testutil.Must(kind.Ref(m, "other").Ask(s.ctx, -1)))

		go func() { assert.NoError(t, ref.Tell(s.ctx, 4)) }()
		for n := range 5 {
			assert.Equal(t, n, receive(s, handled))
		}
	})
}

func TestAnOversizeValueHarmsNoOtherMessage(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		kind := kindOf("k", func(_ context.Context, data []byte) ([]byte, error) { return append(data, data...), nil })
		ref := kind.Ref(start(kind), "a")
		before := testutil.Must(ref.Request(s.ctx, make([]byte, 5<<20)))
		assert.ErrorIs(t, ref.Tell(s.ctx, make([]byte, cluster.MaxMessageSize+1)), cluster.ErrTooLarge)
		_, err := ref.Ask(s.ctx, make([]byte, cluster.MaxMessageSize/2+1))
		assert.ErrorIs(t, err, cluster.ErrTooLarge)
		assert.Equal(t, 10<<20, len(testutil.Must(before.Await(s.ctx))))
		assert.Equal(t, []byte("aa"), testutil.Must(ref.Ask(s.ctx, []byte("a"))))
	})
}

func TestWhatCannotBeDeliveredSaysWhy(t *testing.T) {
	s := newStage(t)
	type unregistered struct{ N int }
	anything := kindOf("anything", func(_ context.Context, v any) (any, error) { return v, nil })
	s.join(cluster.NewKind("k", newCounter), anything)
	m := s.join()

	other := kindOf("k", func(context.Context, string) (int, error) { return 0, nil }).Ref(m, "a")
	_, err := other.Ask(s.ctx, "x")
	assert.ErrorIs(t, err, cluster.ErrTypeMismatch)
	require.NoError(t, other.Tell(s.ctx, "x"))
	assert.ErrorIs(t, receive(s, s.letters).Reason, cluster.ErrTypeMismatch)

	err = whereabouts.Ref(m, "a").Tell(s.ctx, 0)
	assert.ErrorIs(t, err, cluster.ErrUnavailable)
	assert.ErrorContains(t, err, `no member runs the kind "where"`)

	ref := anything.Ref(m, "a")
	_, err = ref.Ask(s.ctx, unregistered{})
	assert.ErrorContains(t, err, "remote.RegisterType")
	assert.ErrorAs(t, ref.Tell(s.ctx, func() {}), new(*transfer.Error))
	assert.ErrorContains(t, anything.Ref(m, string(make([]byte, 5000))).Tell(s.ctx, 1), "at most 4096")
	assert.Error(t, anything.Ref(nil, "a").Tell(s.ctx, 1))
	assert.Equal(t, 1, testutil.Must(ref.Ask(s.ctx, 1)))
}

type double struct {
	actor.Returns[int]
	N int
}

func TestCall(t *testing.T) {
	remote.RegisterType[double]()
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		kind := kindOf("k", func(_ context.Context, msg any) (any, error) { return 2 * msg.(double).N, nil })
		assert.Equal(t, 6, testutil.Must(actor.Call(s.ctx, kind.Ref(start(kind), "a"), double{N: 3})))
	})
}

func TestStopAndWatchConcernOneInstance(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		counters := cluster.NewKind("counter", newCounter)
		ref := counters.Ref(start(counters), "a")
		require.NoError(t, ref.Stop(s.ctx), "with no instance")
		for _, stop := range []func(context.Context) error{ref.Stop, ref.StopNow} {
			told, done := watch(s, ref), ref.Done()
			assert.Equal(t, 5, testutil.Must(ref.Ask(s.ctx, 5)))
			require.NoError(t, stop(s.ctx))
			assert.Equal(t, actor.Terminated{Actor: "counter/a", PID: ref.PID()}, receive(s, told))
			receive(s, done)
			assert.NoError(t, ref.Err())
		}
	})
}

func TestAnIdleActorStopsAndLosesNothing(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		var last atomic.Int64
		kind := kindOf("k", func(_ context.Context, n int64) (int64, error) {
			assert.Equal(t, n-1, last.Swap(n))
			return n, nil
		}, actor.WithIdleTimeout(time.Nanosecond))
		ref := kind.Ref(start(kind), "a")
		receive(s, ref.Done())
		for n := int64(1); n < 1000; n += 2 {
			require.NoError(t, ref.Tell(s.ctx, n))
			testutil.Must(ref.Ask(s.ctx, n+1))
		}
	})
}

func TestAnActorMayUseItsOwnRef(t *testing.T) {
	s := newStage(t)
	var kind *cluster.Kind[string, string]
	kind = cluster.NewKind("k", transfer.Trust(func(ctx context.Context, id string) (actor.Actor[string, string], error) {
		self := kind.Ref(cluster.MemberOf(ctx), id)
		return actor.Func[string, string](func(ctx context.Context, what string) (string, error) {
			switch what {
			case "ask":
				return self.Ask(ctx, "")
			case "tell":
				return "", errors.Join(self.Tell(ctx, ""), self.Tell(ctx, ""), self.Tell(ctx, ""))
			case "stop":
				return "", self.Stop(ctx)
			}
			return "", nil
		}), nil
	}), actor.WithMailboxSize(1))
	ref := kind.Ref(s.join(kind), "a")
	_, err := ref.Ask(s.ctx, "ask")
	assert.ErrorIs(t, err, actor.ErrDeadlock)
	testutil.Must(ref.Ask(s.ctx, "tell"))
	testutil.Must(ref.Ask(s.ctx, "stop"))
}

func TestTimersAndTopicsReachTheActor(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		got := make(chan string, 1)
		kind := kindOf("k", func(_ context.Context, msg string) (int, error) {
			got <- msg
			return 0, nil
		})
		ref := kind.Ref(start(kind), "a")
		testutil.Must(ref.TellAfter(time.Millisecond, "later"))
		assert.Equal(t, "later", receive(s, got))

		topic := actor.NewTopic[string]()
		testutil.Must(actor.Subscribe(topic, ref))
		require.NoError(t, topic.Publish(s.ctx, "news"))
		assert.Equal(t, "news", receive(s, got))
		require.NoError(t, ref.Stop(s.ctx))
		testutil.Until(t, "the subscription ends", func() bool { return topic.Len() == 0 })
	})
}

func TestNothingIsKeptOfActorsThatHaveGone(t *testing.T) {
	s := newStage(t)
	s.timeout = 2 * time.Second
	kind := kindOf("k", func(context.Context, *actor.Ref[int, int]) (int, error) { return 0, nil }, actor.WithIdleTimeout(time.Millisecond))
	a, b := s.join(kind), s.join(kind)
	for id := range 50 {
		local, ref := testutil.Must(actor.Spawn(s.ctx, newCounter, "", actor.WithoutPinning())), kind.Ref(a, fmt.Sprint(id))
		testutil.Must(ref.Ask(s.ctx, local))
		receive(s, ref.Done())
		require.NoError(t, local.Stop(s.ctx))
	}
	testutil.Collected(t, "the tables", func() bool { return cluster.Tables(a)+cluster.Tables(b) == 0 })
}
