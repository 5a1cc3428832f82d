package actor_test

import (
	"context"
	"fmt"
	"strings"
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

func self(ctx context.Context) *ref { return testutil.Must(actor.Self[order, int](ctx)) }

func TestACrashLoopBacksOffAndItsLogIsLimited(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		log := testutil.CaptureLog(s)
		var failures atomic.Int32
		r := s.spawn(hooks{start: func(ctx context.Context) error {
			return self(ctx).Tell(ctx, failing(func() { failures.Add(1); panic(errBoom) }))
		}}, actor.WithPanicHandler(nil))
		time.Sleep(10 * time.Second)
		require.NoError(s, r.StopNow(s.ctx))
		assert.InDelta(s, 32, failures.Load(), 5)

		lines, counted := strings.Count(log.String(), "cloister: panic"), 0
		for _, rest := range strings.Split(log.String(), " count=")[1:] {
			var n int
			testutil.Must(fmt.Sscan(rest, &n))
			counted += n
		}
		assert.LessOrEqual(s, lines, 15)
		assert.EqualValues(s, failures.Load(), lines+counted)
	})
}

func TestBadRequestsAmongGoodOnesSlowNothing(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r, begun := s.spawn(hooks{}), time.Now()
		for range 20 {
			for range 5 {
				s.tell(r, explode)
			}
			s.ask(r, count)
		}
		assert.Zero(s, time.Since(begun))

		for range 100 {
			s.tell(r, explode)
		}
		s.ask(r, count)
		assert.Less(s, time.Since(begun), time.Second, "a good request is not kept long behind a run of bad ones")

		parent := s.spawn(hooks{}, actor.WithChildPolicy(always(supervision.Escalate)))
		begun = time.Now()
		for range 30 {
			child := s.child(parent, hooks{})
			s.ask(child, count)
			s.tell(child, explode)
			synctest.Wait()
		}
		assert.Zero(s, time.Since(begun), "nor does a child that escalates them")
	})
}

func TestAnActorOutlivesAnOutage(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		log := testutil.CaptureLog(s)
		var down atomic.Bool
		r := s.spawn(hooks{start: func(context.Context) error {
			if down.Load() {
				return errBoom
			}
			return nil
		}})
		down.Store(true)
		s.tell(r, explode)
		queued := s.request(r, count)
		time.Sleep(20 * time.Second)
		assert.Equal(s, "restarting", r.Inspect().State)
		down.Store(false)
		assert.Equal(s, 1, s.value(queued))
		assert.LessOrEqual(s, strings.Count(log.String(), "did not restart"), 20)
	})
}

func TestAnActorWhoseArgumentHasMovedStopsAtOnce(t *testing.T) {
	eachHome(t, func(s stage) {
		var errs testutil.Trail[error]
		r := testutil.Must(actor.Spawn(s.ctx, func(_ context.Context, m transfer.Moved[int]) (actor.Actor[order, int], error) {
			_, err := m.Take()
			return new(puppet), err
		}, transfer.Move(new(1)), s.home, quiet, actor.WithErrorHandler(errs.Add)))
		s.tell(r, explode)
		require.ErrorIs(s, s.stopped(r), transfer.ErrTaken)
		require.ErrorIs(s, r.Err(), errBoom)
		assert.Equal(s, []error{r.Err()}, errs.All())

		_, st := future.New[int]()
		r = testutil.Must(actor.Spawn(s.ctx, func(context.Context, *state) (actor.Actor[order, int], error) {
			return new(puppet), nil
		}, st, s.home, quiet, actor.WithErrorHandler(errs.Add)))
		s.tell(r, explode)
		require.ErrorIs(s, s.stopped(r), future.ErrMoved)
	})
}

func TestAChildThatExceedsItsLimitIsReportedAndCanEscalate(t *testing.T) {
	eachHome(t, func(s stage) {
		for _, c := range []struct {
			escalate  bool
			directive supervision.Directive
			count     int // of the parent afterwards; 0 if it stops
		}{{false, supervision.Stop, 2}, {true, supervision.Resume, 2}, {true, supervision.Restart, 1}, {true, supervision.Stop, 0}} {
			var errs testutil.Trail[error]
			parent := s.spawn(hooks{}, actor.WithErrorHandler(errs.Add), actor.WithPolicy(always(c.directive)),
				actor.WithChildPolicy(supervision.Policy{MaxRestarts: 2, EscalateLimit: c.escalate}))
			child := s.child(parent, hooks{})
			s.ask(parent, count)
			for range 3 {
				s.tell(child, explode)
			}
			require.ErrorIs(s, s.stopped(child), supervision.ErrTooManyRestarts)
			require.ErrorIs(s, child.Err(), errBoom)
			assert.Equal(s, []error{child.Err()}, errs.All())
			if c.count == 0 {
				require.ErrorIs(s, s.stopped(parent), supervision.ErrTooManyRestarts)
			} else {
				assert.Equal(s, c.count, s.ask(parent, count))
			}
		}
		_, err := s.spawnUnder(s.ctx, hooks{}, actor.WithPolicy(supervision.Policy{EscalateLimit: true}))
		require.ErrorContains(s, err, "set MaxRestarts")
	})
}

// A family is a parent with the children a, b and c, whose steps take time and are logged.
type family struct {
	parent  *ref
	kids    map[string]*ref
	log     testutil.Trail[string]
	onStart atomic.Pointer[func(name string) error]
}

func newFamily(s stage, strategy supervision.Strategy) *family {
	f := &family{parent: s.spawn(hooks{}, actor.WithChildPolicy(supervision.Policy{Strategy: strategy})), kids: map[string]*ref{}}
	for i, name := range []string{"a", "b", "c"} {
		born := false
		f.kids[name] = s.child(f.parent, hooks{
			start: func(context.Context) error {
				if hook := f.onStart.Load(); hook != nil {
					if err := (*hook)(name); err != nil {
						return err
					}
				}
				if time.Sleep(time.Duration(3-i) * time.Millisecond); born {
					f.log.Add("+" + name)
				}
				born = true
				return nil
			},
			stop: func(context.Context, error) {
				time.Sleep(time.Duration(i) * time.Millisecond)
				f.log.Add("-" + name)
			},
		}, actor.WithErrorHandler(func(error) {}))
	}
	return f
}

func (f *family) settled() string {
	time.Sleep(3 * time.Second)
	return strings.Join(f.log.All(), " ")
}

func TestSiblingsStopYoungestFirstAndStartOldestFirst(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		for _, c := range []struct {
			strategy     supervision.Strategy
			failed, want string
		}{
			{supervision.RestForOne, "a", "-c -b -a +a +b +c"},
			{supervision.RestForOne, "b", "-c -b +b +c"},
			{supervision.OneForAll, "b", "-c -b -a +a +b +c"},
			{supervision.OneForAll, "c", "-c -b -a +a +b +c"},
		} {
			f := newFamily(s, c.strategy)
			s.tell(f.kids[c.failed], explode)
			assert.Equal(s, c.want, f.settled())
		}
	})
}

func TestYoungerSiblingsWaitOutAnOlderOnesOutage(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		outage := func(name string) error {
			if name == "a" {
				return errBoom
			}
			return nil
		}
		f := newFamily(s, supervision.RestForOne)
		f.onStart.Store(&outage)
		s.tell(f.kids["a"], explode)
		assert.Equal(s, "-c -b -a", f.settled())
		require.NoError(s, f.kids["b"].Stop(s.ctx))
		f.onStart.Store(nil)
		assert.Equal(s, "-c -b -a +a +c", f.settled())

		f.onStart.Store(&outage)
		s.tell(f.kids["a"], explode)
		f.settled()
		require.NoError(s, f.parent.Stop(s.ctx), "a stop does not wait for the outage to end")
	})
}

func TestSiblingsThatWaitForEachOtherStillRestart(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		f := newFamily(s, supervision.OneForAll)
		release := s.hold(f.kids["a"])
		s.tell(f.kids["a"], explode)
		stuck := s.request(f.kids["b"], asking(f.kids["a"], count))
		synctest.Wait()
		release()
		require.ErrorIs(s, s.failure(stuck), actor.ErrDeadlock)
		assert.Equal(s, "-c -b -a +a +b +c", f.settled())

		f = newFamily(s, supervision.OneForAll)
		f.onStart.Store(new(func(name string) (err error) {
			if name == "a" {
				_, err = f.kids["c"].Ask(s.ctx, count)
			}
			return err
		}))
		s.tell(f.kids["a"], explode)
		assert.Equal(s, "-c -b -a +c +a +b", f.settled())
	})
}

type drainer struct {
	*puppet
	onDrain func(context.Context)
}

func (d drainer) OnDrain(ctx context.Context) { d.onDrain(ctx) }

func (s stage) spawnDrainer(h hooks, onDrain func(context.Context)) *ref {
	return testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[order, int], error) {
		return drainer{&puppet{hooks: h}, onDrain}, nil
	}), 0, s.home, quiet))
}

func TestChildrenReportToAParentThatIsStopping(t *testing.T) {
	eachHome(t, func(s stage) {
		var log testutil.Trail[string]
		var parent, child, grandchild *ref
		report := func(what string) order {
			return do(func(ctx context.Context) error {
				_, err := parent.Ask(ctx, do(func(context.Context) error { log.Add(what); return nil }))
				return err
			})
		}
		parent = s.spawnDrainer(hooks{stop: func(context.Context, error) { log.Add("stopped") }}, func(ctx context.Context) {
			assert.NoError(s, grandchild.Tell(ctx, report("goodbye")))
		})
		child = s.child(parent, hooks{stop: func(ctx context.Context, _ error) { testutil.Must(report("last words")(ctx, nil)) }})
		grandchild = s.child(child, hooks{})
		release := s.hold(grandchild)
		for range 3 {
			s.tell(parent, do(func(ctx context.Context) error { return grandchild.Tell(ctx, report("result")) }))
		}
		s.beginStop(parent)
		require.ErrorIs(s, parent.Tell(s.ctx, count), actor.ErrStopped)
		release()
		require.NoError(s, parent.Stop(s.ctx))
		assert.Equal(s, []string{"result", "result", "result", "goodbye", "last words", "stopped"}, log.All())

		hasty := s.spawnDrainer(hooks{}, func(context.Context) { s.Error("OnDrain is only for a graceful stop") })
		require.NoError(s, hasty.StopNow(s.ctx))
	})
}

func TestAStopEndsThoughParentAndChildKeepEachOtherBusy(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		parent := s.spawnDrainer(hooks{}, func(context.Context) { fail() })
		child := s.child(parent, hooks{})
		var toChild, toParent order
		toChild = do(func(ctx context.Context) error { _ = child.Tell(ctx, toParent); return nil })
		toParent = do(func(ctx context.Context) error { return parent.Tell(ctx, toChild) })
		for range 100 {
			s.tell(parent, toChild)
		}
		require.NoError(s, parent.Stop(s.ctx))
		require.NoError(s, s.stopped(child))
	})
}

func TestAStoppingParentGetsTheRepliesOfItsChildren(t *testing.T) {
	eachHome(t, func(s stage) {
		parent := s.spawn(hooks{})
		child := s.child(parent, hooks{})
		release := s.hold(child)
		f, _ := s.deferring(parent, func(ctx context.Context, later *reply) error {
			return actor.Reenter(ctx, testutil.Must(child.Request(ctx, count)), func(_ context.Context, v int, _ error) {
				assert.NoError(s, later.Complete(v))
			})
		})
		s.beginStop(parent)
		release()
		assert.Equal(s, 1, s.value(f))
	})
}
