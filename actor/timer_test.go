package actor_test

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestATimerThatIsStoppedIsNotHandled(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{})
		s.ask(r, do(func(context.Context) error {
			defer testutil.Must(r.TellAfter(time.Millisecond, count))()
			defer testutil.Must(r.TellEvery(time.Millisecond, count))()
			time.Sleep(time.Second)
			return nil
		}))
		assert.Equal(s, 1, s.ask(r, count))

		require.Error(s, s.askErr(r, failing(func() {
			testutil.Must(r.TellAfter(time.Millisecond, count))
			time.Sleep(time.Second)
			panic(errBoom)
		})))
		assert.Equal(s, 1, s.ask(r, count), "nor is one that the last instance set for itself")
	})
}

func TestTimersKeepTheirOrder(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		var got testutil.Trail[int]
		r := serve(s, func(_ context.Context, n int) (int, error) { got.Add(n); return 0, nil }, actor.WithMailboxSize(1))
		testutil.Must(r.TellAfter(2*time.Millisecond, 100))
		testutil.Must(r.TellAfter(1<<63-1, -1))
		for i := range 100 {
			testutil.Must(r.TellAfter(time.Millisecond, i))
		}
		time.Sleep(time.Second)
		require.Len(s, got.All(), 101)
		assert.True(s, slices.IsSorted(got.All()))
	})
}

func TestTicksNeverPileUp(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{})
		release := s.hold(r)
		stop := testutil.Must(r.TellEvery(time.Second, count))
		defer stop()
		time.Sleep(10500 * time.Millisecond)
		assert.Equal(s, 1, r.Inspect().Mailbox)
		release()
		time.Sleep(2 * time.Second)
		assert.Equal(s, 4, s.ask(r, count), "the one that waited, and those at 11 and 12 seconds")
	})
}

func TestEachTickIsAFreshCopy(t *testing.T) {
	eachHome(t, func(s stage) {
		var got testutil.Trail[int]
		r := serve(s, func(_ context.Context, msg []int) (int, error) { msg[0]++; got.Add(msg[0]); return 0, nil })
		defer testutil.Must(r.TellEvery(time.Microsecond, []int{0}))()
		assert.Equal(s, []int{1, 1, 1}, got.Await(s, 3)[:3])
	})
}

func TestAnIdleActorStops(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithIdleTimeout(time.Second))
		for _, o := range []order{count, explode, failing(func() { time.Sleep(3 * time.Second) }), count} {
			time.Sleep(900 * time.Millisecond)
			_, err := r.Ask(s.ctx, o)
			require.NotErrorIs(s, err, actor.ErrStopped)
		}
		last := time.Now()
		require.NoError(s, s.stopped(r))
		assert.Equal(s, time.Second, time.Since(last))

		_, err := s.spawnUnder(s.ctx, hooks{}, actor.WithIdleTimeout(-1))
		require.ErrorContains(s, err, "idle timeout of -1ns")
	})
}

func TestTheIdleTimeoutOfAKindSparesUnfinishedWork(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		asKind := remoteref.AsKind("k", time.Second)("a").(actor.Option)
		r, impatient := s.spawn(hooks{}, asKind), s.spawn(hooks{}, asKind, actor.WithIdleTimeout(time.Second))
		stashed, dropped := s.request(r, whenOpen), s.request(impatient, whenOpen)
		require.ErrorIs(s, s.failure(dropped), actor.ErrStopped)
		time.Sleep(10 * time.Second)
		s.tell(r, openUp)
		assert.Equal(s, 11, s.value(stashed))
		last := time.Now()
		require.NoError(s, s.stopped(r))
		assert.Equal(s, time.Second, time.Since(last))
	})
}

type dozer struct{ puppet }

func (d *dozer) OnIdle(context.Context) { d.count += 10 }

func TestAnIdlerDecidesForItself(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[order, int], error) {
			return new(dozer), nil
		}), 0, s.home, actor.WithIdleTimeout(time.Second)))
		time.Sleep(3 * time.Second)
		synctest.Wait()
		assert.Equal(s, 31, s.ask(r, count))
		require.NoError(s, r.Stop(s.ctx))
	})
}

func TestASetterLetsGoOfATickThatDiesWithItsTarget(t *testing.T) {
	eachHome(t, func(s stage) {
		setter := s.spawn(hooks{})
		var freed atomic.Bool
		func() {
			target := testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[order, int], error) {
				return new(dozer), nil
			}), 0))
			runtime.AddCleanup(target, func(freed *atomic.Bool) { freed.Store(true) }, &freed)
			halted := make(chan struct{})
			require.NoError(s, target.Tell(s.ctx, do(func(ctx context.Context) error { close(halted); <-ctx.Done(); return nil })))
			<-halted
			s.ask(setter, do(func(context.Context) error { _, err := target.TellEvery(time.Microsecond, count); return err }))
			testutil.Until(s, "a tick is in the mailbox", func() bool { return target.Inspect().Mailbox == 1 })
			require.NoError(s, target.StopNow(s.ctx))
		}()
		testutil.Collected(s, "the target", freed.Load)
	})
}
