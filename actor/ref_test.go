package actor_test

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

type (
	entry  struct{ Sender, N int }
	ledger struct{ last map[int]int }
)

func newLedger(context.Context, int) (actor.Actor[entry, map[int]int], error) {
	return &ledger{last: map[int]int{}}, nil
}

func (l *ledger) Receive(_ context.Context, e entry) (map[int]int, error) {
	if e.N == l.last[e.Sender]+1 {
		l.last[e.Sender] = e.N
	}
	return l.last, nil
}

func TestOrderHoldsPerSenderAndRepliesAreCopies(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		eachHome(t, func(s stage) {
			r := testutil.Must(actor.Spawn(s.ctx, newLedger, 0, s.home, actor.WithMailboxSize(3)))
			var wg sync.WaitGroup
			for sender := range 4 {
				wg.Go(func() {
					for n := 1; n <= 500; n++ {
						assert.NoError(s, r.Tell(s.ctx, entry{sender, n}))
					}
				})
			}
			wg.Wait()
			clear(testutil.Must(r.Ask(s.ctx, entry{})))
			assert.Equal(s, map[int]int{0: 500, 1: 500, 2: 500, 3: 500}, testutil.Must(r.Ask(s.ctx, entry{})))
			require.NoError(s, r.Stop(s.ctx))
		})
	})
}

func TestATellAllocatesNothing(t *testing.T) {
	eachHome(t, func(s stage) {
		r := testutil.Must(actor.Spawn(s.ctx, newLedger, 0, s.home))
		assert.Zero(s, testing.AllocsPerRun(5000, func() { _ = r.Tell(s.ctx, entry{}) }))
		require.NoError(s, r.Stop(s.ctx))
	})
}

func TestOneThreadFromConstructorToStopHook(t *testing.T) {
	eachHome(t, func(s stage) {
		var ids testutil.Trail[uint64]
		note := func(context.Context) error {
			time.Sleep(time.Microsecond) // an unpinned goroutine could move here
			ids.Add(osthread.ID())
			return nil
		}
		r, other := s.spawn(hooks{start: note, stop: func(ctx context.Context, _ error) { _ = note(ctx) }}), s.spawn(hooks{})
		for range 10 {
			s.ask(other, asking(r, do(note)))
		}
		require.NoError(s, r.Stop(s.ctx))
		require.Equal(s, 12, ids.Len())
		s.oneThread(ids.All())
	})
}

func TestErrorsReachTheAskerOrTheHandler(t *testing.T) {
	eachHome(t, func(s stage) {
		log := testutil.CaptureLog(s)
		var errs testutil.Trail[error]
		fail := do(func(context.Context) error { return errBoom })
		r := s.spawn(hooks{}, actor.WithErrorHandler(errs.Add))
		s.ask(r, count)
		assert.Same(s, errBoom, s.askErr(r, fail))
		s.tell(r, fail)
		assert.Equal(s, 2, s.ask(r, count), "an error is no failure")
		require.Len(s, errs.All(), 1)
		require.ErrorIs(s, errs.All()[0], errBoom)
		assert.Empty(s, log.String())

		plain := s.spawn(hooks{})
		s.tell(plain, fail)
		s.ask(plain, count)
		assert.Contains(s, log.String(), "boom")
	})
}

func TestAFullMailboxMakesSendersWait(t *testing.T) {
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithMailboxSize(2))
		release := s.hold(r)
		require.NoError(s, r.TryTell(count))
		require.NoError(s, r.TryTell(count))
		require.ErrorIs(s, r.TryTell(count), actor.ErrMailboxFull)
		short, cancel := context.WithTimeout(s.ctx, time.Millisecond)
		defer cancel()
		require.ErrorIs(s, r.Tell(short, count), context.DeadlineExceeded)

		waiting := s.request(s.spawn(hooks{}), asking(r, count))
		release()
		assert.Equal(s, 3, testutil.Must(waiting.Await(s.ctx)))
	})
}

type ctxKey struct{}

func TestWhatEachContextBounds(t *testing.T) {
	eachHome(t, func(s stage) {
		own, cancel := context.WithCancel(context.WithValue(s.ctx, ctxKey{}, 5))
		r := testutil.Must(s.spawnUnder(own, hooks{}))
		release := s.hold(r)
		require.NoError(s, r.Tell(own, count))
		request := testutil.Must(r.Request(own, func(ctx context.Context, _ *puppet) (int, error) { return ctx.Value(ctxKey{}).(int), ctx.Err() }))
		s.request(r, count).Cancel()
		ask := inBackground(func() error { _, err := r.Ask(own, count); return err })
		cancel()
		_, err := ask.Await(s.ctx)
		require.ErrorIs(s, err, context.Canceled)
		release()
		assert.Equal(s, 5, testutil.Must(request.Await(s.ctx)))
		assert.Equal(s, 2, s.ask(r, count), "the Tell was handled; the Ask and the canceled Request were not")

		own, cancel = context.WithCancel(s.ctx)
		_, err = r.Ask(own, do(func(ctx context.Context) error { cancel(); <-ctx.Done(); return ctx.Err() }))
		require.ErrorIs(s, err, context.Canceled)
		require.NoError(s, r.Stop(s.ctx))
	})
}

func TestStopDrainsAndThenRefuses(t *testing.T) {
	eachHome(t, func(s stage) {
		var causes testutil.Trail[error]
		r := s.spawn(hooks{stop: func(ctx context.Context, cause error) {
			assert.NoError(s, ctx.Err())
			causes.Add(cause)
		}})
		release := s.hold(r)
		s.tell(r, count)
		last := s.request(r, count)
		ended, cancel := context.WithCancel(s.ctx)
		cancel()
		require.ErrorIs(s, r.Stop(ended), context.Canceled)
		require.ErrorIs(s, r.Tell(s.ctx, count), actor.ErrStopped)

		release()
		require.NoError(s, r.Stop(s.ctx))
		require.NoError(s, r.StopNow(s.ctx))
		assert.Equal(s, 2, testutil.Must(last.Await(s.ctx)))
		require.ErrorIs(s, s.askErr(r, count), actor.ErrStopped)
		assert.Equal(s, []error{nil}, causes.All())
		require.NoError(s, s.stopped(r))
	})
}

func TestStopNowAccountsForWhatItLeaves(t *testing.T) {
	eachHome(t, func(s stage) {
		var dead testutil.Trail[actor.DeadLetter]
		r := s.spawn(hooks{}, actor.WithDeadLetterHandler(dead.Add), actor.WithName("hasty"))
		var entered testutil.Trail[bool]
		running := s.request(r, do(func(ctx context.Context) error { entered.Add(true); <-ctx.Done(); return context.Cause(ctx) }))
		entered.Await(s, 1)
		s.tell(r, count)
		queued := s.request(r, count)

		require.NoError(s, r.StopNow(s.ctx))
		for _, result := range testutil.Must(future.AllSettled(s.ctx, running, queued)) {
			require.ErrorIs(s, result.Err, actor.ErrStopped)
		}
		require.Len(s, dead.All(), 1)
		assert.Equal(s, "hasty", dead.All()[0].Actor)
		assert.NotNil(s, dead.All()[0].Message)
	})
}

func TestDeadLettersAreCountedInTheLogByDefault(t *testing.T) {
	eachHome(t, func(s stage) {
		log := testutil.CaptureLog(s)
		r := s.spawn(hooks{})
		release := s.hold(r)
		s.tell(r, do(func(ctx context.Context) error { return r.StopNow(ctx) }))
		s.tell(r, count)
		s.tell(r, count)
		release()
		require.NoError(s, s.stopped(r))
		assert.Contains(s, log.String(), "count=2")
	})
}

type misspelt struct{ idler }

func (*misspelt) OnStop() {}

func TestSpawnFailures(t *testing.T) {
	eachHome(t, func(s stage) {
		_, err := s.spawnUnder(s.ctx, hooks{start: func(context.Context) error { return errBoom }}, actor.WithName("again"))
		require.ErrorIs(s, err, errBoom)
		for _, fail := range failures {
			_, err = s.spawnUnder(s.ctx, hooks{start: func(context.Context) error { fail(); return nil }}, actor.WithName("again"))
			require.ErrorContains(s, err, "supervision: remote")
		}
		_, err = actor.Spawn(s.ctx, func(context.Context, int) (actor.Actor[int, int], error) { return nil, nil }, 0, s.home)
		require.ErrorContains(s, err, "nil Actor")

		_, err = actor.Spawn(s.ctx, func(context.Context, int) (actor.Actor[int, int], error) { return misspelt{}, nil }, 0, s.home)
		require.ErrorContains(s, err, "would never be called")

		own, cancel := context.WithCancel(s.ctx)
		_, err = s.spawnUnder(own, hooks{start: func(ctx context.Context) error { cancel(); <-ctx.Done(); return ctx.Err() }})
		require.ErrorIs(s, err, context.Canceled)
	})
}

func TestBadInputIsRefused(t *testing.T) {
	s := newStage(t, 0)
	for want, opt := range map[string]actor.Option{
		"mailbox size -1": actor.WithMailboxSize(-1),
		"zero Group":      actor.WithGroup(nil),
		"is nil":          actor.WithBootloader[int](nil, 0),
	} {
		_, err := s.spawnUnder(s.ctx, hooks{}, opt)
		require.ErrorContains(t, err, want)
	}
	for _, none := range []*ref{nil, {}} {
		require.ErrorContains(t, none.Tell(s.ctx, count), "zero Ref")
		require.ErrorContains(t, s.askErr(none, count), "zero Ref")
		require.ErrorContains(t, none.Stop(s.ctx), "zero Ref")
	}
	r := s.spawn(hooks{})
	var refusal *transfer.Error
	require.ErrorAs(t, r.Tell(s.ctx, func(context.Context, *puppet) (int, error) { return 0, s.ctx.Err() }), &refusal)
	assert.Equal(t, 1, s.ask(r, count))
}

func TestNamesAndSelf(t *testing.T) {
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithName("known"))
		assert.Equal(s, "known", fmt.Sprint(r))
		assert.Same(s, r, testutil.Must(actor.Lookup[order, int]("known")))
		assert.Same(s, r, testutil.Must(transfer.Copy(r)))
		_, err := actor.Lookup[string, int]("known")
		require.ErrorContains(s, err, "message and reply types")
		_, err = s.spawnUnder(s.ctx, hooks{}, actor.WithName("known"))
		require.ErrorIs(s, err, actor.ErrNameTaken)

		s.ask(s.spawn(hooks{}), asking(r, do(func(ctx context.Context) error {
			self, err := actor.Self[order, int](ctx)
			assert.Same(s, r, self)
			return err
		})))
		_, err = actor.Self[order, int](s.ctx)
		require.Error(s, err)

		require.NoError(s, r.Stop(s.ctx))
		_, err = actor.Lookup[order, int]("known")
		require.ErrorIs(s, err, actor.ErrNotFound)
		s.spawn(hooks{}, actor.WithName("known"))
	})
}

func TestTimers(t *testing.T) {
	eachHome(t, func(s stage) {
		var ticks testutil.Trail[string]
		tick := func(name string) order { return do(func(context.Context) error { ticks.Add(name); return nil }) }
		r := s.spawn(hooks{})
		testutil.Must(r.TellAfter(time.Hour, tick("never")))
		testutil.Must(r.TellAfter(0, tick("once")))
		assert.Equal(s, []string{"once"}, ticks.Await(s, 1))
		stop := testutil.Must(r.TellEvery(100*time.Microsecond, tick("again")))
		ticks.Await(s, 4)
		stop()
		_, err := r.TellEvery(0, count)
		require.ErrorContains(s, err, "interval")
		require.NoError(s, r.Stop(s.ctx))
		_, err = r.TellAfter(0, count)
		require.ErrorIs(s, err, actor.ErrStopped)
	})
}

func TestATimerEndsWithItsTargetOrWithTheInstanceThatSetIt(t *testing.T) {
	for _, who := range []string{"target", "setter"} {
		s := newStage(t, 0)
		target := testutil.Must(actor.Spawn(s.ctx, func(context.Context, int) (actor.Actor[*state, int], error) {
			return actor.Func[*state, int](complete), nil
		}, 0))
		setter := s.spawn(hooks{})
		f, st := future.New[int]()
		s.ask(setter, do(func(context.Context) error { _, err := target.TellAfter(time.Hour, st); return err }))
		if who == "target" {
			require.NoError(t, target.Stop(s.ctx))
		} else {
			s.tell(setter, explode)
		}
		_, err := f.Await(s.ctx)
		require.ErrorIs(t, err, future.ErrAbandoned, "the timer let go of its message")
		require.NoError(t, target.Stop(s.ctx))
	}
}

func TestProfilesNameTheActor(t *testing.T) {
	eachHome(t, func(s stage) {
		var profile strings.Builder
		s.ask(s.spawn(hooks{}), asking(s.spawn(hooks{}, actor.WithName("labelled")), do(func(context.Context) error {
			return pprof.Lookup("goroutine").WriteTo(&profile, 1)
		})))
		assert.Contains(s, profile.String(), `"cloister.actor":"labelled"`)
		assert.Contains(s, profile.String(), `"cloister.actor":"actor_test.newPuppet"`)
	})
}

func TestAHandlerTellsItsAskersDeadlineFromACancellation(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{})
		var seen []error
		short, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		_, err := r.Ask(short, do(func(ctx context.Context) error {
			time.Sleep(2 * time.Second)
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			seen = []error{ctx.Err(), child.Err()}
			return nil
		}))
		require.ErrorIs(s, err, context.DeadlineExceeded)
		s.ask(r, count)
		assert.Equal(s, []error{context.DeadlineExceeded, context.DeadlineExceeded}, seen)
	})
}
