package actor_test

import (
	"context"
	"testing"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/router"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

func (s stage) pin(system *proto.ActorSystem, props *proto.Props) *proto.PID {
	return s.spawnProps(system, testutil.Must(actor.PinProps(props, s.home, quiet)))
}

func (s stage) spawnProps(system *proto.ActorSystem, props *proto.Props) *proto.PID {
	pid := system.Root.Spawn(props)
	s.Cleanup(func() { system.Root.Stop(pid) })
	return pid
}

func (s stage) puppetProps(h hooks, opts ...actor.Option) *proto.Props {
	return testutil.Must(actor.Props(newPuppet, transfer.Share(h), append([]actor.Option{s.home, quiet}, opts...)...))
}

func TestTypedActorsCanBeRoutees(t *testing.T) {
	eachHome(t, func(s stage) {
		system := mailbox.NewSystem()
		pool := s.spawnProps(system, router.NewRoundRobinPool(3, actor.Routees(s.puppetProps(hooks{}))))
		var got []any
		for range 6 {
			got = append(got, call(s.T, system, pool, count))
		}
		assert.Equal(s, []any{1, 1, 1, 2, 2, 2}, got)
	})
}

func TestTypedPropsStartAndStopWithTheirPID(t *testing.T) {
	eachHome(t, func(s stage) {
		system := mailbox.NewSystem()
		var log testutil.Trail[string]
		props := s.puppetProps(hooks{stop: func(context.Context, error) { log.Add("stopped") }}, actor.WithPolicy(always(supervision.Stop)))
		pid := system.Root.Spawn(props.Clone(proto.WithReceiverMiddleware(func(next proto.ReceiverFunc) proto.ReceiverFunc {
			return func(ctx proto.ReceiverContext, env *proto.MessageEnvelope) {
				if _, ok := env.Message.(order); ok {
					log.Add("middleware")
				}
				next(ctx, env)
			}
		})))
		stopped := watchPID(s.T, system, pid)
		system.Root.Send(pid, failing(func() { log.Add("handled") }))
		system.Root.Poison(pid)
		stopped()
		assert.Equal(s, []string{"middleware", "handled", "stopped"}, log.All())

		pid = system.Root.Spawn(props)
		stopped = watchPID(s.T, system, pid)
		assert.IsType(s, &supervision.RemoteException{}, call(s.T, system, pid, explode))
		stopped()

		_, err := actor.Props(newPuppet, transfer.Share(hooks{}), actor.WithName("many"))
		require.ErrorContains(s, err, "SpawnNamed")
	})
}

func TestAPlainAskerGetsLaterReplies(t *testing.T) {
	eachHome(t, func(s stage) {
		system := mailbox.NewSystem()
		r, other := s.spawn(hooks{}, actor.WithSystem(system)), s.spawn(hooks{})
		assert.Equal(s, 1, call(s.T, system, r.PID(), forwarding(other, count)))
		assert.Equal(s, 7, call(s.T, system, r.PID(), do(func(ctx context.Context) error {
			return testutil.Must(actor.Defer[int](ctx)).Complete(7)
		})))
	})
}

// An outbox is a process that stands for Proto.Actor's remote.
type outbox struct {
	proto.Process
	testutil.Trail[any]
}

func (o *outbox) SendUserMessage(_ *proto.PID, msg any) { o.Add(msg) }

func TestARemoteAskerGetsOnlyProtobufMessages(t *testing.T) {
	s := unpinnedStage(t)
	system, sent := mailbox.NewSystem(), new(outbox)
	system.ProcessRegistry.RegisterAddressResolver(func(*proto.PID) (proto.Process, bool) { return sent, true })
	r := serve(s, func(_ context.Context, msg any) (any, error) {
		err, _ := msg.(error)
		return msg, err
	}, actor.WithSystem(system))
	for _, msg := range []any{wrapperspb.String("good"), errBoom, 7} {
		system.Root.RequestWithCustomSender(r.PID(), msg, proto.NewPID("elsewhere", "asker"))
	}
	got := sent.Await(t, 3)
	assert.Equal(t, "good", got[0].(*wrapperspb.StringValue).GetValue())
	assert.Equal(t, "boom", got[1].(*status.Status).GetMessage())
	assert.Contains(t, got[2].(*status.Status).GetMessage(), "reply with a protobuf message")
}

func TestWatchingAPlainActor(t *testing.T) {
	eachHome(t, func(s stage) {
		system := mailbox.NewSystem()
		var seen testutil.Trail[actor.Terminated]
		watcher := s.spawn(hooks{terminated: seen.Add}, actor.WithSystem(system))
		plain := proto.PropsFromFunc(func(proto.Context) {})
		watched, forgotten, missing := system.Root.Spawn(plain), system.Root.Spawn(plain), system.NewLocalPID("missing")
		for _, pid := range []*proto.PID{watched, watched, forgotten, missing} {
			s.ask(watcher, do(func(ctx context.Context) error { return actor.WatchPID(ctx, pid) }))
		}
		assert.Equal(s, "missing", seen.Await(s, 1)[0].Actor)
		s.ask(watcher, do(func(ctx context.Context) error { return actor.UnwatchPID(ctx, forgotten) }))
		stopped := watchPID(s.T, system, forgotten)
		system.Root.Stop(forgotten)
		stopped()
		system.Root.Stop(watched)
		assert.True(s, watched.Equal(seen.Await(s, 2)[1].PID))
		require.NoError(s, watcher.Stop(s.ctx))
		assert.Equal(s, 2, seen.Len())

		require.ErrorContains(s, s.askErr(s.spawn(hooks{}), do(func(ctx context.Context) error { return actor.WatchPID(ctx, watched) })), "WithSystem")
	})
}

func TestPinningAPoolRouterPinsItsRoutees(t *testing.T) {
	eachHome(t, func(s stage) {
		system, local := mailbox.NewSystem(), actor.NewLocal[int](nil)
		pool := s.pin(system, router.NewRoundRobinPool(4, proto.WithFunc(func(c proto.Context) {
			if msg, ok := c.Message().([]int); ok {
				msg[0]++
				assert.NoError(s, local.Set(s.ctx, 1))
				c.Respond(c.Self().Id)
			}
		})))
		seen, msg := map[any]bool{}, []int{0}
		for range 8 {
			seen[call(s.T, system, pool, msg)] = true
		}
		assert.Len(s, seen, 4)
		assert.Zero(s, msg[0])
	})
}

func TestARouteeThatGetsNoThreadStopsAndIsLogged(t *testing.T) {
	s := newStage(t, 0)
	log, group := testutil.CaptureLog(t), testutil.Must(actor.NewGroup(1))
	require.NoError(t, group.Close(s.ctx))
	s.home = actor.WithGroup(group)
	s.pin(mailbox.NewSystem(), router.NewRoundRobinPool(1, proto.WithFunc(func(proto.Context) { t.Error("it has run") })))
	assert.Contains(t, log.String(), "the group is closed")
}

func TestPinPropsRefusesWhatItWouldChange(t *testing.T) {
	testutil.Start(t)
	nothing := func(proto.Context) {}
	pinned := testutil.Must(actor.PinProps(proto.PropsFromFunc(nothing)))
	for props, want := range map[*proto.Props]string{
		proto.PropsFromFunc(nothing, proto.WithMailbox(proto.BoundedDropping(8))):              "mailbox or dispatcher",
		proto.PropsFromFunc(nothing, proto.WithDispatcher(proto.NewSynchronizedDispatcher(1))): "mailbox or dispatcher",
		router.NewBroadcastGroup(): "group router",
		pinned:                     "pinned already",
	} {
		_, err := actor.PinProps(props)
		require.ErrorContains(t, err, want)
	}
	_, err := mailbox.NewSystem().Root.SpawnNamed(pinned.Clone(proto.WithMailbox(proto.Bounded(8))), "bounded")
	require.ErrorContains(t, err, "another mailbox")
}

type heartbeat struct{}

func (heartbeat) NotInfluenceReceiveTimeout() {}

func TestPinnedPropsKeepTheirReceiveTimeout(t *testing.T) {
	if testutil.Race {
		t.Skip("Proto.Actor's receive timeout races with its actor, pinned or not")
	}
	eachHome(t, func(s stage) {
		var fired testutil.Trail[bool]
		s.pin(mailbox.NewSystem(), proto.PropsFromFunc(func(c proto.Context) {
			switch c.Message().(type) {
			case *proto.Started:
				c.SetReceiveTimeout(5 * time.Millisecond)
				c.Send(c.Self(), heartbeat{})
			case heartbeat:
				c.Send(c.Self(), heartbeat{})
			case *proto.ReceiveTimeout:
				fired.Add(true)
			}
		}))
		fired.Await(s, 1)
	})
}

func TestRepliesToAPinnedActorsFuturesAreCopies(t *testing.T) {
	eachHome(t, func(s stage) {
		system, state := mailbox.NewSystem(), []int{1}
		owner := s.spawnProps(system, proto.PropsFromFunc(func(c proto.Context) {
			if c.Message() == "get" {
				c.Respond(state)
			}
		}))
		var replies testutil.Trail[[]int]
		s.pin(system, proto.PropsFromFunc(func(c proto.Context) {
			if _, ok := c.Message().(*proto.Started); ok {
				c.ReenterAfter(c.RequestFuture(owner, "get", time.Minute), func(reply any, _ error) { replies.Add(reply.([]int)) })
				future.Then(future.Completed(0), func(int) (int, error) {
					_, err := actor.NewLocal[int](nil).Get(s.ctx)
					assert.NoError(s, err, "a callback runs in a pinned actor's turn too")
					replies.Add([]int{1})
					return 0, nil
				})
			}
		}))
		for _, reply := range replies.Await(s, 2) {
			assert.Equal(s, state, reply)
			assert.NotSame(s, &state[0], &reply[0])
		}
	})
}
