package actor_test

import (
	"context"
	"errors"
	"runtime/debug"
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

type reply = actor.Reply[int]

// serve spawns an actor whose handler is fn.
func serve[M, R any](s stage, fn func(context.Context, M) (R, error), opts ...actor.Option) *actor.Ref[M, R] {
	s.Helper()
	r, err := actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[M, R], error) {
		return actor.Func[M, R](fn), nil
	}), 0, append([]actor.Option{s.home, quiet}, opts...)...)
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, r.Stop(s.ctx)) })
	return r
}

// beginStop starts a graceful stop, and does not wait for it.
func (s stage) beginStop(r *ref) {
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	_ = r.Stop(ended)
}

func (s stage) value(f *future.Future[int]) int {
	s.Helper()
	v, err := f.Await(s.ctx)
	require.NoError(s, err)
	return v
}

func (s stage) failure(f *future.Future[int]) error {
	s.Helper()
	_, err := f.Await(s.ctx)
	require.Error(s, err)
	require.NoError(s, s.ctx.Err())
	return err
}

// deferring has r defer a request and then call then, and returns both ends once it has.
func (s stage) deferring(r *ref, then func(context.Context, *reply) error) (*future.Future[int], *reply) {
	var replies testutil.Trail[*reply]
	f := s.request(r, do(func(ctx context.Context) error {
		replies.Add(testutil.Must(actor.Defer[int](ctx)))
		if then == nil {
			return nil
		}
		return then(ctx, replies.All()[0])
	}))
	s.ask(r, count)
	return f, replies.All()[0]
}

func forwarding(to *ref, o order) order {
	return do(func(ctx context.Context) error { return actor.Forward(ctx, to, o) })
}

func TestADeferredReplyComesLaterAndOnce(t *testing.T) {
	eachHome(t, func(s stage) {
		var errs testutil.Trail[error]
		var handlers context.Context
		r := s.spawn(hooks{}, actor.WithErrorHandler(errs.Add))
		f, later := s.deferring(r, func(ctx context.Context, _ *reply) error { handlers = ctx; return errBoom })
		assert.False(s, f.IsCompleted() || later.IsCompleted())
		require.NoError(s, handlers.Err(), "the context lasts until the reply")
		require.ErrorIs(s, errs.All()[0], errBoom)

		require.NoError(s, later.Complete(7))
		assert.Equal(s, 7, s.value(f))
		require.Error(s, handlers.Err())
		require.ErrorIs(s, later.Complete(8), future.ErrCompleted)
		require.ErrorIs(s, later.Fail(errBoom), future.ErrCompleted)

		f, _ = s.deferring(r, func(ctx context.Context, later *reply) error {
			return errors.Join(later.Fail(errBoom), ctx.Err())
		})
		assert.Same(s, errBoom, s.failure(f))
		assert.Equal(s, 1, errs.Len(), "an early answer does not end the handler's context")

		f, _ = s.deferring(r, func(context.Context, *reply) error { panic(errBoom) })
		require.ErrorIs(s, s.failure(f), errBoom)
	})
}

func TestAnAskerThatGivesUpEndsADeferredRequest(t *testing.T) {
	eachHome(t, func(s stage) {
		var errs testutil.Trail[error]
		var handlers context.Context
		r := s.spawn(hooks{}, actor.WithErrorHandler(errs.Add))
		f, later := s.deferring(r, func(ctx context.Context, _ *reply) error { handlers = ctx; return nil })
		f.Cancel()
		require.ErrorIs(s, handlers.Err(), context.Canceled)
		assert.True(s, later.IsCompleted())
		require.ErrorIs(s, later.Fail(errBoom), future.ErrCompleted)
		require.ErrorIs(s, errs.All()[0], errBoom)
	})
}

func TestAReplyIsCopiedAndCanBeSentOnAndOn(t *testing.T) {
	eachHome(t, func(s stage) {
		type later = *actor.Reply[[]int]
		state := []int{1}
		pool := s.pool(1)
		next := serve(s, func(ctx context.Context, r later) (int, error) {
			_, err := threadpool.Go(ctx, pool, func(context.Context) (int, error) { return 0, r.Complete([]int{5}) })
			return 0, err
		})
		for range 3 {
			to := next
			next = serve(s, func(ctx context.Context, r later) (int, error) { return 0, to.Tell(ctx, r) })
		}
		first := serve(s, func(ctx context.Context, pass bool) ([]int, error) {
			r := testutil.Must(actor.Defer[[]int](ctx))
			if pass {
				return nil, next.Tell(ctx, r)
			}
			return nil, r.Complete(state)
		})
		assert.Equal(s, []int{5}, testutil.Must(first.Ask(s.ctx, true)))
		testutil.Must(first.Ask(s.ctx, false))[0]++
		assert.Equal(s, []int{1}, state)
	})
}

func TestAReplyFailsWhenItsLastHolderEnds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that the garbage collector is not what notices
	eachHome(t, func(s stage) {
		r := s.spawn(hooks{})
		f, _ := s.deferring(r, nil)
		s.tell(r, explode)
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned)
		require.ErrorContains(s, s.failure(f), r.String()+" has stopped or restarted (its last panic: ")

		keep := func(context.Context, *reply) (int, error) { return 0, nil }
		a, b := serve(s, keep), serve(s, keep)
		f, _ = s.deferring(r, func(ctx context.Context, later *reply) error {
			return errors.Join(a.Tell(ctx, later), b.Tell(ctx, later))
		})
		require.NoError(s, errors.Join(r.Stop(s.ctx), a.Stop(s.ctx)))
		assert.False(s, f.IsCompleted(), "one holder is left")
		require.NoError(s, b.Stop(s.ctx))
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned)

		r = s.spawn(hooks{})
		f, _ = s.deferring(r, func(ctx context.Context, later *reply) error {
			_, err := actor.Go(ctx, func(context.Context) (bool, error) { return later.IsCompleted(), nil })
			return err
		})
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned, "a closure takes the duty with it")

		f, _ = s.deferring(r, func(ctx context.Context, later *reply) error {
			assert.ErrorIs(s, a.Tell(ctx, later), actor.ErrStopped)
			return nil
		})
		assert.False(s, f.IsCompleted(), "a refused send leaves the duty with the sender")
		require.NoError(s, r.Stop(s.ctx))
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned)
	})
}

func TestADroppedReplyFailsItsAsker(t *testing.T) {
	eachHome(t, func(s stage) {
		f, _ := s.deferring(s.spawn(hooks{}), nil)
		testutil.Collected(s, "the asker has an outcome", f.IsCompleted)
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned)
	})
}

func TestDeferringATellIsHarmless(t *testing.T) {
	s := unpinnedStage(t)
	var errs testutil.Trail[error]
	r := s.spawn(hooks{}, actor.WithErrorHandler(errs.Add))
	s.tell(r, do(func(ctx context.Context) error { return testutil.Must(actor.Defer[int](ctx)).Complete(1) }))
	s.tell(r, do(func(ctx context.Context) error { _, err := actor.Defer[int](ctx); return err }))
	s.tell(r, do(func(ctx context.Context) error { return testutil.Must(actor.Defer[int](ctx)).Fail(errBoom) }))
	require.NoError(t, r.Stop(s.ctx))
	require.Len(t, errs.All(), 1)
	require.ErrorIs(t, errs.All()[0], errBoom)
}

func TestForwardHasAnotherActorAnswer(t *testing.T) {
	type key struct{}
	eachHome(t, func(s stage) {
		a, b, c := s.spawn(hooks{}), s.spawn(hooks{}), s.spawn(hooks{})
		release := s.hold(c)
		f := testutil.Must(a.Request(context.WithValue(s.ctx, key{}, 42), forwarding(b, forwarding(c, transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) {
			assert.Same(s, c, testutil.Must(actor.Self[order, int](ctx)))
			return ctx.Value(key{}).(int), ctx.Err()
		})))))
		require.NoError(s, a.Stop(s.ctx))
		s.ask(b, count)
		require.NoError(s, b.StopNow(s.ctx))
		release()
		assert.Equal(s, 42, s.value(f), "those who passed it on are no longer needed")

		d := s.spawn(hooks{})
		require.ErrorIs(s, s.askErr(d, forwarding(c, explode)), errBoom)
		require.ErrorIs(s, s.askErr(d, forwarding(a, count)), actor.ErrStopped)
		s.tell(d, forwarding(c, count))
		assert.Equal(s, 2, s.ask(d, forwarding(c, count)))
	})
}

func TestGivingUpReachesTheEndOfAForward(t *testing.T) {
	eachHome(t, func(s stage) {
		a, b, c := s.spawn(hooks{}), s.spawn(hooks{}), s.spawn(hooks{})
		var seen testutil.Trail[error]
		f := s.request(a, forwarding(b, forwarding(c, do(func(ctx context.Context) error {
			seen.Add(nil)
			_, err := testutil.Must(b.Request(ctx, do(actor.Stash))).Await(ctx)
			seen.Add(err)
			return nil
		}))))
		seen.Await(s, 1)
		s.ask(b, count)
		f.Cancel()
		require.ErrorIs(s, seen.Await(s, 2)[1], context.Canceled)
	})
}

func TestALongChainOfForwardsTakesNoMemory(t *testing.T) {
	s := unpinnedStage(t)
	const hops = 50_000
	var heaps []int64
	r := serve(s, func(ctx context.Context, left int) (int, error) {
		if left == hops-100 || left == 0 {
			heaps = append(heaps, testutil.Heap())
		}
		if left == 0 {
			return 42, nil
		}
		return 0, actor.Forward(ctx, testutil.Must(actor.Self[int, int](ctx)), left-1)
	})
	assert.Equal(t, 42, testutil.Must(r.Ask(s.ctx, hops)))
	assert.Less(t, heaps[1]-heaps[0], int64(8*hops))
}

func TestCyclesAreFollowedThroughLaterReplies(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		a, b, c := s.spawn(hooks{}), s.spawn(hooks{}), s.spawn(hooks{})
		require.ErrorIs(s, s.askErr(a, asking(b, forwarding(a, count))), actor.ErrDeadlock)
		require.ErrorIs(s, s.askErr(a, asking(b, forwarding(c, asking(a, count)))), actor.ErrDeadlock)
		require.ErrorIs(s, s.askErr(a, asking(b, do(func(ctx context.Context) error {
			later := testutil.Must(actor.Defer[int](ctx))
			_, err := a.Ask(s.ctx, count)
			return later.Fail(err)
		}))), actor.ErrDeadlock)

		// Once b has passed the request on, it is free to wait for the asker.
		release := s.hold(c)
		f := s.request(a, asking(b, forwarding(c, count)))
		synctest.Wait()
		behind := s.request(b, asking(a, count))
		time.Sleep(5 * time.Second)
		release()
		s.value(f)
		s.value(behind)
	})
}

func TestMisusedRepliesAreRefused(t *testing.T) {
	s := unpinnedStage(t)
	r, texts := s.spawn(hooks{}), serve(s, func(context.Context, int) (string, error) { return "", nil })
	anything := serve(s, func(_ context.Context, v any) (any, error) { return v, nil })
	_, err := actor.Defer[int](s.ctx)
	require.ErrorContains(t, err, "outside an actor")
	_, err = s.spawnUnder(s.ctx, hooks{start: actor.Stash})
	require.ErrorContains(t, err, "no message in hand")
	require.ErrorContains(t, s.askErr(r, forwarding(nil, count)), "zero Ref")
	for _, wrong := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := actor.Defer[string](ctx); return err },
		func(ctx context.Context) error { return actor.Forward(ctx, texts, 0) },
		func(ctx context.Context) error { return actor.Forward(ctx, anything, "text") },
	} {
		require.ErrorIs(t, s.askErr(r, do(wrong)), actor.ErrReplyType)
	}
	assert.Equal(t, 3, s.ask(r, do(func(ctx context.Context) error { return actor.Forward(ctx, anything, 3) })))

	s.deferring(r, func(ctx context.Context, later *reply) error {
		assert.ErrorContains(t, actor.Stash(ctx), "deferred already")
		assert.ErrorContains(t, later.Fail(nil), "nil error")
		return nil
	})
	require.ErrorContains(t, new(reply).Complete(1), "zero Reply")

	var refusal *transfer.Error
	_, err = serve(s, func(ctx context.Context, _ int) (any, error) {
		assert.Error(t, testutil.Must(actor.Defer[chan int](ctx)).Complete(make(chan int)))
		return nil, nil
	}).Ask(s.ctx, 0)
	require.ErrorAs(t, err, &refusal)
}

type (
	length struct {
		actor.Returns[int]
		Text string
	}
	initial struct {
		actor.Returns[string]
		Text string
	}
	ping     struct{ actor.Returns[struct{}] }
	confused struct{ actor.Returns[int] }
)

func TestCallKnowsTheTypeOfEachReply(t *testing.T) {
	eachHome(t, func(s stage) {
		r := serve(s, func(ctx context.Context, msg any) (any, error) {
			switch msg := msg.(type) {
			case length:
				return len(msg.Text), nil
			case *initial:
				return nil, testutil.Must(actor.Defer[string](ctx)).Complete(msg.Text[:1])
			case confused:
				return "seven", nil
			}
			return nil, nil
		})
		assert.Equal(s, 3, testutil.Must(actor.Call(s.ctx, r, length{Text: "abc"})))
		assert.Equal(s, "a", testutil.Must(actor.Call(s.ctx, r, &initial{Text: "abc"})))
		testutil.Must(actor.Call(s.ctx, r, ping{}))
		_, err := actor.Call(s.ctx, r, confused{})
		require.ErrorIs(s, err, actor.ErrReplyType)
		require.ErrorContains(s, err, "the reply to actor_test.confused must be of type int")
		_, err = actor.Call(s.ctx, r, initial{})
		require.ErrorIs(s, err, actor.ErrReplyType, "nil is no string")

		narrow := serve(s, func(_ context.Context, msg length) (int, error) { return len(msg.Text), nil })
		assert.Equal(s, 1, testutil.Must(actor.Call(s.ctx, narrow, length{Text: "a"})))
		_, err = actor.Call(s.ctx, narrow, ping{})
		require.ErrorContains(s, err, "takes a actor_test.length")
	})
}

func TestAReplyThatHasLeftInAnAnswerIsInNoCycleWithItsGiver(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		var kept *reply
		asker := s.spawn(hooks{})
		giver := testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[string, any], error) {
			return actor.Func[string, any](func(ctx context.Context, msg string) (_ any, err error) {
				switch msg {
				case "hold":
					kept, err = actor.Defer[int](ctx)
					return nil, err
				case "give":
					return kept, nil
				}
				return asker.Ask(ctx, count)
			}), nil
		}), 0, s.home))
		held := s.request(asker, do(func(ctx context.Context) error { _, err := giver.Ask(ctx, "hold"); return err }))
		synctest.Wait()
		given := testutil.Must(giver.Ask(s.ctx, "give")).(*reply)
		back := testutil.Must(giver.Request(s.ctx, "ask back"))
		time.Sleep(5 * time.Second)
		require.NoError(s, given.Complete(0))
		s.value(held)
		assert.Equal(s, 1, testutil.Must(back.Await(s.ctx)))
		require.NoError(s, giver.Stop(s.ctx))
	})
}
