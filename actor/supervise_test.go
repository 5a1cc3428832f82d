package actor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

func eachFailure(t *testing.T, test func(s stage, fail func())) {
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) { eachHome(t, func(s stage) { test(s, fail) }) })
	}
}

func TestTheMailboxSurvivesARestart(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		var causes testutil.Trail[error]
		r := s.spawn(hooks{stop: func(_ context.Context, cause error) { causes.Add(cause) }})
		release := s.hold(r)
		fs := []*future.Future[int]{s.request(r, count), s.request(r, failing(fail)), s.request(r, count), s.request(r, count)}
		release()
		got := testutil.Must(future.AllSettled(s.ctx, fs...))
		var ex *supervision.RemoteException
		require.ErrorAs(s, got[1].Err, &ex)
		assert.Equal(s, []int{1, 1, 2}, []int{got[0].Value, got[2].Value, got[3].Value})
		assert.Equal(s, []error{ex}, causes.All())
	})
}

func TestEachRestartGetsAFreshArgumentAndThereIsNoDefaultLimit(t *testing.T) {
	ctx := testutil.Start(t)
	r := testutil.Must(actor.Spawn(ctx, func(_ context.Context, seed []int) (actor.Actor[bool, int], error) {
		seed[0]++
		return actor.Func[bool, int](func(_ context.Context, fail bool) (int, error) {
			if fail {
				panic(errBoom)
			}
			return seed[0], nil
		}), nil
	}, []int{1}, quiet))
	for range 50 {
		require.NoError(t, r.Tell(ctx, true))
	}
	assert.Equal(t, 2, testutil.Must(r.Ask(ctx, false)))
	require.NoError(t, r.Stop(ctx))
}

func TestDirectives(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		resumed := s.spawn(hooks{}, actor.WithPolicy(always(supervision.Resume)))
		s.ask(resumed, count)
		s.tell(resumed, failing(fail))
		assert.Equal(s, 2, s.ask(resumed, count))

		broken := supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive { fail(); return supervision.Resume }}
		for _, policy := range []supervision.Policy{always(supervision.Stop), always(supervision.Escalate), always(99), broken} {
			r := s.spawn(hooks{}, actor.WithPolicy(policy))
			release := s.hold(r)
			s.tell(r, explode)
			queued := s.request(r, count)
			release()
			_, err := queued.Await(s.ctx)
			require.ErrorIs(s, err, actor.ErrStopped)
			require.ErrorIs(s, err, errBoom)
			require.ErrorIs(s, s.stopped(r), errBoom)
		}
	})
}

func TestRestartsRunOutAndTheStopHookFailsToo(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		var hooksRun atomic.Int32
		r := s.spawn(hooks{stop: func(context.Context, error) { hooksRun.Add(1); fail() }},
			actor.WithPolicy(supervision.Policy{MaxRestarts: 2, Window: time.Hour}))
		for range 3 {
			s.tell(r, failing(func() { panic("the cause") }))
		}
		require.ErrorContains(s, s.stopped(r), "the cause")
		assert.EqualValues(s, 3, hooksRun.Load(), "once for each instance")
	})
}

func TestRestartsOutsideTheWindowDoNotCount(t *testing.T) {
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithPolicy(supervision.Policy{MaxRestarts: 1, Window: time.Nanosecond}))
		for range 10 {
			s.tell(r, explode)
		}
		assert.Equal(s, 1, s.ask(r, count))
	})
}

func TestAnActorThatIsBackingOffHoldsItsMailAndCanBeStopped(t *testing.T) {
	eachHome(t, func(s stage) {
		slow := actor.WithPolicy(supervision.Policy{Backoff: supervision.Backoff{Min: time.Hour, Max: time.Hour}})
		r := s.spawn(hooks{}, slow)
		require.Error(s, s.askErr(r, explode))
		queued := s.request(r, count)
		require.NoError(s, r.StopNow(s.ctx))
		_, err := queued.Await(s.ctx)
		require.ErrorIs(s, err, actor.ErrStopped)

		var causes testutil.Trail[error]
		s.tell(s.spawn(hooks{stop: func(_ context.Context, cause error) { causes.Add(cause) }}, slow), explode)
		require.ErrorIs(s, causes.Await(s, 1)[0], errBoom, "the failed instance does not wait out the delay")
	})
}

func TestAConstructorThatFailsOnRestart(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		var calls atomic.Int32
		var errs testutil.Trail[error]
		r := s.spawn(hooks{start: func(context.Context) error {
			switch calls.Add(1) {
			case 1, 4:
				return nil
			case 2:
				fail()
			}
			return errBoom
		}}, actor.WithErrorHandler(errs.Add), actor.WithPolicy(supervision.Policy{Backoff: supervision.Backoff{Min: 1, Max: 1000}}))
		s.tell(r, explode)
		assert.Equal(s, 1, s.ask(r, count))
		assert.Equal(s, 1, errs.Len())

		release := s.hold(r)
		s.tell(r, failing(fail))
		queued := s.request(r, count)
		s.beginStop(r)
		release()
		_, err := queued.Await(s.ctx)
		require.ErrorIs(s, err, errBoom)
		assert.EqualValues(s, 14, calls.Load(), "an actor that is stopping tries ten times")
	})
}

func TestStrategies(t *testing.T) {
	eachHome(t, func(s stage) {
		for strategy, want := range map[supervision.Strategy][]int{
			supervision.OneForOne: {2, 1, 2}, supervision.OneForAll: {1, 1, 1}, supervision.RestForOne: {2, 1, 1},
		} {
			parent := s.spawn(hooks{}, actor.WithChildPolicy(supervision.Policy{Strategy: strategy}))
			var kids []*ref
			var starts [3]testutil.Trail[bool]
			for i := range starts {
				kids = append(kids, s.child(parent, hooks{start: func(context.Context) error { starts[i].Add(true); return nil }}))
				s.ask(kids[i], count)
			}
			s.tell(kids[1], explode)
			for i, n := range want {
				if n == 1 { // a sibling can take one more message before it sees that it is to restart
					starts[i].Await(s, 2)
				}
			}
			assert.Equal(s, want, []int{s.ask(kids[0], count), s.ask(kids[1], count), s.ask(kids[2], count)})
		}
	})
}

func TestAParentCanWaitForAChildThatRestarts(t *testing.T) {
	eachHome(t, func(s stage) {
		parent := s.spawn(hooks{})
		child := s.child(parent, hooks{})
		assert.Equal(s, 1, s.ask(parent, transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) {
			_, err := child.Ask(ctx, explode)
			assert.ErrorIs(s, err, errBoom)
			return child.Ask(ctx, count)
		})))
	})
}

func TestEscalation(t *testing.T) {
	eachHome(t, func(s stage) {
		escalate := actor.WithChildPolicy(always(supervision.Escalate))
		for _, directive := range []supervision.Directive{supervision.Resume, supervision.Restart, supervision.Stop} {
			top := s.spawn(hooks{}, escalate, actor.WithPolicy(always(directive)))
			middle := s.child(top, hooks{}, escalate)
			leaf := s.child(middle, hooks{})
			s.ask(top, count)
			s.ask(leaf, count)
			s.tell(leaf, explode)
			switch directive {
			case supervision.Resume:
				assert.Equal(s, 2, s.ask(leaf, count))
			case supervision.Restart:
				require.ErrorIs(s, s.stopped(leaf), errBoom)
				require.NoError(s, s.stopped(middle))
				assert.Equal(s, 1, s.ask(top, count))
			default:
				require.ErrorIs(s, s.stopped(top), errBoom)
			}
		}
	})
}

func TestChildrenStopYoungestFirstEvenWhileOneRestarts(t *testing.T) {
	eachHome(t, func(s stage) {
		var stops testutil.Trail[string]
		named := func(name string) hooks {
			return hooks{stop: func(ctx context.Context, cause error) {
				_, err := s.spawnUnder(ctx, hooks{})
				assert.ErrorIs(s, err, actor.ErrStopped)
				if cause == nil {
					stops.Add(name)
				}
			}}
		}
		parent := s.spawn(named("parent"))
		first, second := s.child(parent, named("first")), s.child(parent, named("second"))
		s.child(first, named("grandchild"))
		s.child(parent, named("third"))
		s.tell(second, explode)
		last := s.request(second, count)
		require.NoError(s, parent.Stop(s.ctx))
		assert.Equal(s, []string{"third", "second", "grandchild", "first", "parent"}, stops.All())
		assert.Equal(s, 1, testutil.Must(last.Await(s.ctx)))
	})
}

func TestAParentRestartsWhileItsChildAsksIt(t *testing.T) {
	eachHome(t, func(s stage) {
		parent := s.spawn(hooks{})
		child := s.child(parent, hooks{})
		release := s.hold(parent)
		s.tell(parent, explode)
		var entered testutil.Trail[bool]
		stubborn := s.request(child, do(func(context.Context) error {
			entered.Add(true)
			_, err := parent.Ask(s.ctx, count)
			return err
		}))
		entered.Await(s, 1)
		release()
		_, err := stubborn.Await(s.ctx)
		require.ErrorIs(s, err, actor.ErrDeadlock)
		assert.Equal(s, 1, s.ask(parent, count))
	})
}

func TestWatch(t *testing.T) {
	eachHome(t, func(s stage) {
		var seen testutil.Trail[actor.Terminated]
		watcher := s.spawn(hooks{terminated: seen.Add})
		watch := func(r *ref) { s.ask(watcher, do(func(ctx context.Context) error { return actor.Watch(ctx, r) })) }
		failed, dead, forgotten := s.spawn(hooks{}, actor.WithPolicy(always(supervision.Stop))), s.spawn(hooks{}), s.spawn(hooks{})

		watch(forgotten)
		s.ask(watcher, do(func(ctx context.Context) error { return actor.Unwatch(ctx, forgotten) }))
		require.NoError(s, forgotten.Stop(s.ctx))
		watch(failed)
		watch(failed)
		s.tell(failed, explode)
		require.ErrorIs(s, seen.Await(s, 1)[0].Cause, errBoom)
		require.NoError(s, dead.Stop(s.ctx))
		watch(dead)
		assert.Equal(s, actor.Terminated{Actor: dead.String(), PID: dead.PID()}, seen.Await(s, 2)[1])
		require.NoError(s, watcher.Stop(s.ctx))
		assert.Equal(s, 2, seen.Len())

		require.Error(s, actor.Watch(s.ctx, dead))
		_, err := actor.Spawn(s.ctx, func(ctx context.Context, r *ref) (actor.Actor[int, int], error) {
			return idler{}, actor.Watch(ctx, r)
		}, dead, s.home)
		require.ErrorContains(s, err, "OnTerminated")
	})
}

func TestAPolicyCanAskANeighbour(t *testing.T) {
	s := newStage(t, 1)
	judge := s.spawn(hooks{})
	r := s.spawn(hooks{}, actor.WithPolicy(supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive {
		_, _ = judge.Ask(s.ctx, count)
		return supervision.Resume
	}}))
	s.tell(r, explode)
	s.ask(r, count)
	assert.Equal(t, 2, s.ask(judge, count))
}

func TestStopDoesNotWaitOutABackoffWithNothingLeftToHandle(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithPolicy(supervision.Policy{Backoff: supervision.Backoff{Min: time.Hour, Max: time.Hour}}))
		release := s.hold(r)
		s.tell(r, explode)
		stop := inBackground(func() error { return r.Stop(s.ctx) })
		synctest.Wait()
		release()
		_, err := stop.Await(s.ctx)
		require.NoError(s, err)
	})
}
