package actor_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// untilDone is an order that sends its context to seen, and then waits for that to end.
func untilDone(seen chan<- context.Context) order {
	return do(func(ctx context.Context) error {
		seen <- ctx
		never, keep := future.New[int]()
		defer runtime.KeepAlive(keep)
		_, _ = never.Await(ctx) // which, unlike a channel, lets the neighbours run
		return nil
	})
}

// submitting is an order that has p carry out o, and does not wait.
func submitting(p *threadpool.Pool, o order) order {
	return do(func(ctx context.Context) error {
		_, err := threadpool.Submit(ctx, p, o, nil)
		return err
	})
}

func TestAHandlersReturnCancelsNothingThatItStarted(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		p, r, other := s.pool(1), s.spawn(hooks{}), s.spawn(hooks{})
		var errs testutil.Trail[error]
		late := do(func(ctx context.Context) error { time.Sleep(time.Second); errs.Add(ctx.Err()); return nil })
		var own context.Context
		s.ask(r, do(func(ctx context.Context) error {
			own = ctx
			testutil.Must(threadpool.Submit(ctx, p, late, nil))
			testutil.Must(threadpool.Submit(ctx, p, late, nil))
			testutil.Must(actor.SpawnThread(ctx, late, nil))
			testutil.Must(other.Request(ctx, late))
			return nil
		}))
		<-own.Done() // once nothing needs it
		assert.Equal(s, make([]error, 4), errs.All())
	})
}

func TestAnAskersCancellationAndDeadlineReachWhatTheHandlersStart(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		p, a, b := s.pool(1), s.spawn(hooks{}), s.spawn(hooks{})
		seen := make(chan context.Context, 1)
		own, cancel := context.WithCancelCause(s.ctx)
		testutil.Must(a.Ask(own, asking(b, submitting(p, untilDone(seen)))))
		task := <-seen
		require.NoError(s, task.Err())
		cancel(errBoom)
		require.ErrorIs(s, context.Cause(task), errBoom)

		timed, stop := context.WithTimeout(s.ctx, time.Second)
		defer stop()
		testutil.Must(a.Ask(timed, asking(b, submitting(p, untilDone(seen)))))
		task = <-seen
		<-task.Done()
		require.ErrorIs(s, task.Err(), context.DeadlineExceeded)
		require.NoError(s, s.ctx.Err())

		testutil.CaptureLog(s) // a's Ask fails with nobody to tell
		request := s.request(a, asking(b, untilDone(seen)))
		handler := <-seen
		request.CancelWith(errBoom)
		require.ErrorIs(s, context.Cause(handler), errBoom)
		s.ask(a, count)
	})
}

func TestActorsCanHandOnToEachOtherInFlatMemory(t *testing.T) {
	for name, wrap := range testutil.Hops() {
		t.Run(name, func(t *testing.T) {
			s := mixedStage(t)
			relay := testutil.NewRelay(s.ctx)
			var ring [3]*actor.Ref[int, []byte]
			for i := range ring {
				ring[i] = testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[int, []byte], error) {
					return actor.Func[int, []byte](func(ctx context.Context, hop int) (_ []byte, err error) {
						if relay.Pass(ctx, hop) {
							_, err = ring[(hop+1)%len(ring)].Request(wrap(ctx, hop), hop+1)
						}
						return relay.Result(), err
					}), nil
				}), 0, s.home))
				t.Cleanup(func() { require.NoError(t, ring[i].Stop(s.ctx)) })
			}
			testutil.Must(ring[0].Request(relay.Context, 0))
			relay.CheckFlat(t)
		})
	}
}

func TestTheContextOfATellBoundsOnlyTheWaitForRoom(t *testing.T) {
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{}, actor.WithMailboxSize(2))
		release := s.hold(r)
		ended, cancel := context.WithCancel(s.ctx)
		cancel()
		require.NoError(s, r.Tell(ended, count))
		request, err := r.Request(ended, count)
		require.NoError(s, err)
		require.ErrorIs(s, r.Tell(ended, count), context.Canceled, "now that there is no room")
		release()
		assert.Equal(s, 2, testutil.Must(request.Await(s.ctx)))
		assert.Equal(s, 3, s.ask(r, count))
	})
}

// afterTheAskerLeaves is an order that takes two seconds, whatever its context says.
func afterTheAskerLeaves(fn func(ctx context.Context) error) order {
	return do(func(ctx context.Context) error { time.Sleep(2 * time.Second); return fn(ctx) })
}

// impatiently asks r, and gives up after a second.
func impatiently(ctx context.Context, r *ref, o order) error {
	short, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := r.Ask(short, o)
	return err
}

func TestAHandlerWhoseAskerHasLeftCanTellAndItsErrorIsReported(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		var errs testutil.Trail[error]
		r, ledger := s.spawn(hooks{}, actor.WithErrorHandler(errs.Add)), s.spawn(hooks{})
		began := time.Now()
		err := impatiently(s.ctx, r, afterTheAskerLeaves(func(ctx context.Context) error { return ledger.Tell(ctx, count) }))
		require.ErrorIs(s, err, context.DeadlineExceeded)
		assert.Equal(s, time.Second, time.Since(began))
		s.ask(r, count)
		assert.Equal(s, 2, s.ask(ledger, count))
		assert.Empty(s, errs.All())

		fail := afterTheAskerLeaves(func(context.Context) error { return errBoom })
		require.NotErrorIs(s, impatiently(s.ctx, r, fail), errBoom)
		s.ask(r, count)
		request := s.request(r, fail)
		synctest.Wait()
		request.Cancel()
		s.ask(r, count)
		require.Len(s, errs.All(), 2)
		for _, err := range errs.All() {
			require.ErrorIs(s, err, errBoom)
		}
	})
}

func TestAnErrorThatRacesItsAskersLeavingIsToldOnce(t *testing.T) {
	eachHome(t, func(s stage) {
		var told atomic.Int32
		note := func(err error) {
			if errors.Is(err, errBoom) {
				told.Add(1)
			}
		}
		r := s.spawn(hooks{}, actor.WithErrorHandler(note))
		for range 200 {
			own, cancel := context.WithCancel(s.ctx)
			_, err := r.Ask(own, do(func(context.Context) error { cancel(); return errBoom }))
			require.Error(s, err)
			note(err)
		}
		s.ask(r, count)
		assert.EqualValues(s, 200, told.Load())
	})
}

// testing.T's Fatal does that.
func TestAnErrorHandlerMayCallGoexit(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		asker, r := s.spawn(hooks{}), s.spawn(hooks{}, actor.WithErrorHandler(func(error) { runtime.Goexit() }))
		s.ask(asker, do(func(ctx context.Context) error {
			assert.ErrorIs(s, impatiently(ctx, r, afterTheAskerLeaves(func(context.Context) error { return errBoom })), context.DeadlineExceeded)
			return nil
		}))
		assert.Equal(s, 1, s.ask(r, count))

		var starts atomic.Int32
		flaky := s.spawn(hooks{start: func(context.Context) error {
			if starts.Add(1) == 2 {
				return errBoom
			}
			return nil
		}}, actor.WithErrorHandler(func(error) { runtime.Goexit() }))
		s.tell(flaky, explode)
		assert.Equal(s, 1, s.ask(flaky, count))
	})
}
