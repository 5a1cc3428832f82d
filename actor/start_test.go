package actor_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

func (s stage) startUnder(ctx context.Context, h hooks, opts ...actor.Option) *ref {
	r := testutil.Must(actor.Start(ctx, newPuppet, transfer.Share(h), append([]actor.Option{s.home, quiet}, opts...)...))
	s.Cleanup(func() { require.NoError(s, r.Stop(s.ctx)) })
	return r
}

// slowStart is a constructor that waits until finish is called, and then ends as fn does.
func slowStart(fn func() error) (h hooks, finish func()) {
	gate, open := future.New[int]()
	return hooks{start: func(ctx context.Context) error {
		if _, err := gate.Await(ctx); err != nil {
			return err
		}
		return fn()
	}}, func() { _ = open.Complete(0) }
}

func TestStartDoesNotWaitAndMessagesQueue(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		h, finish := slowStart(func() error { return nil })
		own, cancel := context.WithCancel(s.ctx)
		r := s.startUnder(own, h, actor.WithName("starting"))
		cancel() // which no longer concerns the actor
		assert.Same(s, r, testutil.Must(actor.Lookup[order, int]("starting")))
		s.tell(r, count)
		last := s.request(r, count)
		stop := inBackground(func() error { return r.Stop(s.ctx) })
		synctest.Wait()
		assert.False(s, last.IsCompleted())

		finish()
		assert.Equal(s, 2, testutil.Must(last.Await(s.ctx)), "Stop lets it start and drain")
		testutil.Must(stop.Await(s.ctx))
		require.NoError(s, r.Err())
	})
}

func TestAFailedStartReachesEverybody(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errBoom }, "panic": func() error { panic(errBoom) }} {
		t.Run(name, func(t *testing.T) {
			eachHome(t, func(s stage) {
				var reports testutil.Trail[error]
				var dead testutil.Trail[actor.DeadLetter]
				var seen testutil.Trail[actor.Terminated]
				h, finish := slowStart(fail)
				r := s.startUnder(s.ctx, h, actor.WithName("stillborn"), actor.WithErrorHandler(reports.Add), actor.WithDeadLetterHandler(dead.Add),
					actor.WithPanicHandler(func(ex *supervision.RemoteException) { reports.Add(ex) }))
				s.spawn(hooks{terminated: seen.Add, start: func(ctx context.Context) error { return actor.Watch(ctx, r) }})
				s.tell(r, count)
				request := s.request(r, count)
				finish()

				_, asked := request.Await(s.ctx)
				require.ErrorIs(s, asked, actor.ErrStopped)
				for who, err := range map[string]error{
					"asker": asked, "Err": s.stopped(r), "later asker": s.askErr(r, count),
					"watcher": seen.Await(s, 1)[0].Cause, "dead letter": dead.Await(s, 1)[0].Reason, "handler": reports.Await(s, 1)[0],
				} {
					require.ErrorIs(s, err, errBoom, who)
				}
				assert.Equal(s, 1, reports.Len())
				s.spawn(hooks{}, actor.WithName("stillborn"))
			})
		})
	}
}

func TestStopNowInterruptsAStart(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		h, _ := slowStart(nil)
		r := s.startUnder(s.ctx, h, actor.WithErrorHandler(func(error) {}))
		request := s.request(r, count)
		synctest.Wait()
		require.NoError(s, r.StopNow(s.ctx))
		_, err := request.Await(s.ctx)
		require.ErrorIs(s, err, actor.ErrStopped)
	})
}

func TestAStartedChildCanAskItsParentFromItsConstructor(t *testing.T) {
	eachHome(t, func(s stage) {
		parent := s.spawn(hooks{})
		var child *ref
		s.ask(parent, do(func(ctx context.Context) error {
			child = s.startUnder(ctx, hooks{start: func(ctx context.Context) error { _, err := parent.Ask(ctx, count); return err }})
			return nil
		}))
		assert.Equal(s, 1, s.ask(child, count))
		assert.Equal(s, 2, s.ask(parent, count))
		require.NoError(s, parent.Stop(s.ctx))
		require.ErrorIs(s, child.TryTell(count), actor.ErrStopped)
	})
}

// On one thread, the sibling's failure comes before the new child's first turn.
func TestAChildThatIsRestartedBeforeItHasStartedCanHaveChildren(t *testing.T) {
	s := newStage(t, 1)
	parent := s.spawn(hooks{}, actor.WithChildPolicy(supervision.Policy{Strategy: supervision.OneForAll}))
	sibling := s.child(parent, hooks{})
	var child *ref
	s.ask(parent, do(func(ctx context.Context) error {
		s.tell(sibling, explode)
		child = s.startUnder(ctx, hooks{})
		return nil
	}))
	s.child(child, hooks{})
}

func TestARequestToAnActorWhoseSpawnIsThenRefusedFails(t *testing.T) {
	s := unpinnedStage(t)
	system, _ := newSystem()
	// The system has a process of this name, which Spawn finds out after it has taken the name.
	spawning := inBackground(func() error {
		for range 2000 {
			if _, err := s.spawnUnder(s.ctx, hooks{}, actor.WithSystem(system), actor.WithName("deadletter")); !errors.Is(err, actor.ErrNameTaken) {
				return errBoom
			}
		}
		return nil
	})
	var accepted []*future.Future[int]
	for !spawning.IsCompleted() {
		if r, err := actor.Lookup[order, int]("deadletter"); err != nil {
			runtime.Gosched()
		} else if f, err := r.Request(s.ctx, count); err == nil {
			accepted = append(accepted, f)
		}
	}
	testutil.Must(spawning.Await(s.ctx))
	for _, f := range accepted {
		require.True(t, f.IsCompleted())
	}
}

func TestBadInputToStartIsRefusedAtOnce(t *testing.T) {
	s := newStage(t, 1)
	_, err := actor.Start(s.ctx, newIdler, 0, s.home, actor.WithoutPinning())
	require.ErrorContains(t, err, "leave one out")
	_, err = actor.Start[int, int, int](s.ctx, nil, 0)
	require.ErrorContains(t, err, "nil")
	var refusal *transfer.Error
	_, err = actor.Start(s.ctx, func(context.Context, chan int) (actor.Actor[int, int], error) { return idler{}, nil }, make(chan int))
	require.ErrorAs(t, err, &refusal)
}
