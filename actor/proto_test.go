package actor_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
)

func newSystem() (*proto.ActorSystem, *testutil.Trail[any]) {
	system := proto.NewActorSystem(proto.WithDeadLetterThrottleInterval(time.Millisecond),
		proto.WithLoggerFactory(func(*proto.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	dead := new(testutil.Trail[any])
	system.EventStream.Subscribe(func(event any) {
		if letter, ok := event.(*proto.DeadLetterEvent); ok {
			dead.Add(letter.Message)
		}
	})
	return system, dead
}

// call makes a request from a plain actor. Proto.Actor's own futures race.
func call(t *testing.T, system *proto.ActorSystem, to *proto.PID, msg any) any {
	var replies testutil.Trail[any]
	system.Root.Spawn(proto.PropsFromFunc(func(c proto.Context) {
		switch reply := c.Message().(type) {
		case *proto.Started:
			c.Request(to, msg)
		case proto.AutoReceiveMessage:
		default:
			replies.Add(reply)
			c.Stop(c.Self())
		}
	}))
	return replies.Await(t, 1)[0]
}

// watchPID returns a function that waits until Proto.Actor says that pid has stopped.
func watchPID(t *testing.T, system *proto.ActorSystem, pid *proto.PID) func() {
	var events testutil.Trail[bool]
	system.Root.Spawn(proto.PropsFromFunc(func(c proto.Context) {
		switch c.Message().(type) {
		case *proto.Started:
			c.Watch(pid)
			events.Add(true)
		case *proto.Terminated:
			events.Add(true)
			c.Stop(c.Self())
		}
	}))
	events.Await(t, 1)
	return func() { events.Await(t, 2) }
}

func newBumper(context.Context, int) (actor.Actor[[]int, []int], error) {
	return actor.Func[[]int, []int](func(_ context.Context, s []int) ([]int, error) {
		if s[0]++; s[0] == 0 {
			return nil, errBoom
		}
		return s, nil
	}), nil
}

func TestPlainActorsCanUseARefsPID(t *testing.T) {
	ctx := testutil.Start(t)
	system, dead := newSystem()
	var letters testutil.Trail[actor.DeadLetter]
	r := testutil.Must(actor.Spawn(ctx, newBumper, 0, actor.WithSystem(system), actor.WithName("bumper"), actor.WithDeadLetterHandler(letters.Add)))
	pid := system.NewLocalPID("bumper")
	assert.True(t, pid.Equal(r.PID()))

	msg := []int{1}
	assert.Equal(t, []int{2}, call(t, system, pid, msg))
	assert.Equal(t, []int{1}, msg)
	assert.Equal(t, errBoom, call(t, system, pid, []int{-1}))
	assert.IsType(t, &proto.DeadLetterResponse{}, call(t, system, pid, "wrong type"))
	system.Root.Send(pid, nil)
	assert.ElementsMatch(t, []any{"wrong type", nil}, dead.Await(t, 2))
	require.ErrorContains(t, letters.Await(t, 2)[0].Reason, "takes a []int")

	stopped := watchPID(t, system, pid)
	system.Root.Poison(pid)
	stopped()
	require.NoError(t, r.Stop(ctx))

	_, err := actor.Spawn(ctx, newBumper, 0, actor.WithSystem(system), actor.WithName("deadletter"))
	require.ErrorIs(t, err, actor.ErrNameTaken)
}

func TestPinnedPropsCopyBothWaysOnOneThread(t *testing.T) {
	eachHome(t, func(s stage) {
		log := testutil.CaptureLog(s)
		system, dead := newSystem()
		var ids testutil.Trail[uint64]
		var kept []int
		pid := system.Root.Spawn(testutil.Must(actor.PinProps(proto.PropsFromFunc(func(c proto.Context) {
			ids.Add(osthread.ID())
			if msg, ok := c.Message().([]int); ok {
				msg[0]++
				kept = msg
				c.Respond(msg)
			}
		}), s.home)))

		msg := []int{1}
		reply := call(s.T, system, pid, msg).([]int)
		reply[0] *= 10
		assert.Equal(s, [][]int{{1}, {2}, {20}}, [][]int{msg, kept, reply})
		system.Root.Send(pid, make(chan int))
		assert.Len(s, dead.All(), 1)
		assert.Contains(s, log.String(), "chan int")

		stopped := watchPID(s.T, system, pid)
		system.Root.Poison(pid)
		stopped()
		for _, id := range ids.Await(s, 4) {
			assert.Equal(s, ids.All()[0], id)
		}
	})
}

func TestPinnedPropsSurviveAFailureAtEveryStage(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		system, _ := newSystem()
		var seen testutil.Trail[string]
		var childStopped func()
		pid := system.Root.Spawn(testutil.Must(actor.PinProps(proto.PropsFromFunc(func(c proto.Context) {
			switch msg := c.Message().(type) {
			case *proto.Terminated:
			case *proto.Started:
				seen.Add("Started")
			case int:
				childStopped = watchPID(s.T, system, c.Spawn(proto.PropsFromFunc(func(proto.Context) {})))
				c.Respond(msg)
			default:
				seen.Add(fmt.Sprintf("%T", msg))
				fail()
			}
		}), s.home, quiet)))

		system.Root.Send(pid, "poison")
		assert.Equal(s, 1, call(s.T, system, pid, 1))
		stopped := watchPID(s.T, system, pid)
		system.Root.Stop(pid)
		stopped()
		childStopped()
		assert.Equal(s, []string{"Started", "string", "*actor.Restarting", "Started", "*actor.Stopping", "*actor.Stopped"}, seen.All())
	})
}

func TestPinnedPropsThatDoNotStartKeepNoThread(t *testing.T) {
	testutil.Start(t)
	system, _ := newSystem()
	props := testutil.Must(actor.PinProps(proto.PropsFromFunc(func(proto.Context) {})))
	_, err := system.Root.SpawnNamed(props, "deadletter")
	require.ErrorIs(t, err, proto.ErrNameExists)
	assert.Panics(t, func() {
		system.Root.Spawn(testutil.Must(actor.PinProps(proto.PropsFromProducer(func() proto.Actor { panic(errBoom) }))))
	})
}

func TestProtoActorsStopInterruptsAndIsSeenFromAnotherSystem(t *testing.T) {
	s := newStage(t, 0)
	system, _ := newSystem()
	var seen testutil.Trail[actor.Terminated]
	target := s.spawn(hooks{}, actor.WithSystem(system))
	s.ask(s.spawn(hooks{terminated: seen.Add}), do(func(ctx context.Context) error { return actor.Watch(ctx, target) }))
	s.tell(target, do(func(ctx context.Context) error {
		system.Root.Stop(target.PID())
		<-ctx.Done()
		return nil
	}))
	assert.Equal(t, target.String(), seen.Await(t, 1)[0].Actor)
}
