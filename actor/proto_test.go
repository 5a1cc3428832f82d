package actor_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/mailbox"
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
		s.oneThread(ids.Await(s, 4))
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
	eachHome(t, func(s stage) {
		system, _ := newSystem()
		var seen testutil.Trail[actor.Terminated]
		target := s.spawn(hooks{}, actor.WithSystem(system))
		s.ask(s.spawn(hooks{terminated: seen.Add}), do(func(ctx context.Context) error { return actor.Watch(ctx, target) }))
		s.tell(target, do(func(ctx context.Context) error {
			system.Root.Stop(target.PID())
			<-ctx.Done()
			return nil
		}))
		assert.Equal(s, target.String(), seen.Await(s, 1)[0].Actor)
	})
}

type strategyFunc func(proto.Supervisor, *proto.PID)

func (f *strategyFunc) HandleFailure(_ *proto.ActorSystem, sup proto.Supervisor, child *proto.PID, _ *proto.RestartStatistics, _, _ any) {
	(*f)(sup, child)
}

func TestAGuardianCanAskANeighbour(t *testing.T) {
	s := newStage(t, 1)
	judge, system := s.spawn(hooks{}), mailbox.NewSystem()
	var errs testutil.Trail[error]
	strategy := strategyFunc(func(sup proto.Supervisor, child *proto.PID) {
		_, err := judge.Ask(s.ctx, count)
		errs.Add(err)
		sup.StopChildren(child)
	})
	props := proto.PropsFromFunc(func(c proto.Context) {
		if c.Message() == "fail" {
			panic(errBoom)
		}
	}, proto.WithGuardian(&strategy))
	system.Root.Send(system.Root.Spawn(testutil.Must(actor.PinProps(props, s.home, quiet))), "fail")
	require.NoError(t, errs.Await(t, 1)[0])
}

func TestAWatchAcrossSystemsDoesNotKeepItsWatcher(t *testing.T) {
	s := newStage(t, 0)
	target := s.spawn(hooks{}, actor.WithSystem(mailbox.NewSystem()))
	watcher := testutil.Must(s.spawnUnder(s.ctx, hooks{start: func(ctx context.Context) error { return actor.Watch(ctx, target) }}))
	require.NoError(t, watcher.Stop(s.ctx))
	gone := weak.Make(watcher)
	testutil.Collected(t, "the watcher is freed", func() bool { return gone.Value() == nil })
}

// An earshot is a process that acts on a system message in the sender's own call.
type earshot struct {
	proto.Process
	heard func()
}

func (e earshot) SendSystemMessage(*proto.PID, any) { e.heard() }

func TestANameIsFreeWhenPlainWatchersHearOfTheStop(t *testing.T) {
	eachHome(t, func(s stage) {
		system := mailbox.NewSystem()
		r := s.spawn(hooks{}, actor.WithSystem(system), actor.WithName("phoenix"))
		var errs testutil.Trail[error]
		watcher, _ := system.ProcessRegistry.Add(earshot{heard: func() {
			_, err := actor.Lookup[order, int]("phoenix")
			errs.Add(err)
		}}, "watcher")
		process, _ := system.ProcessRegistry.Get(r.PID())
		process.SendSystemMessage(r.PID(), &proto.Watch{Watcher: watcher})
		system.Root.Poison(r.PID())
		require.ErrorIs(s, errs.Await(s, 1)[0], actor.ErrNotFound)
	})
}

func TestAWrongMessageToANameThatIsBeingSpawned(t *testing.T) {
	s := newStage(t, 1)
	testutil.CaptureLog(t)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	system := mailbox.NewSystem()
	var over atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer over.Store(true)
	wg.Go(func() {
		for !over.Load() {
			assert.NotPanics(t, func() { system.Root.Send(system.NewLocalPID("late"), "no order") })
			runtime.Gosched()
		}
	})
	for range 3000 {
		r := testutil.Must(s.spawnUnder(s.ctx, hooks{}, actor.WithSystem(system), actor.WithName("late")))
		require.NoError(t, r.Stop(s.ctx))
	}
}
