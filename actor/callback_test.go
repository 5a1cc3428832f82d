package actor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// attach has r attach fn to f, and returns the derived future.
func (s stage) attach(r *ref, f *future.Future[int], fn func(p *puppet, v int) int) (derived *future.Future[int]) {
	s.ask(r, transfer.Trust(func(_ context.Context, p *puppet) (int, error) {
		derived = future.Then(f, func(v int) (int, error) { return fn(p, v), nil })
		return 0, nil
	}))
	return derived
}

func add(p *puppet, v int) int {
	p.count += v
	return p.count
}

func TestCallbacksRunInTheTurnOfTheActorThatAttachedThem(t *testing.T) {
	eachHome(t, func(s stage) {
		const n = 2000
		r, other := s.spawn(hooks{}), s.spawn(hooks{})
		var threads testutil.Trail[uint64]
		for range n {
			s.tell(r, transfer.Trust(func(ctx context.Context, p *puppet) (int, error) {
				p.count++
				future.Finally(testutil.Must(other.Request(ctx, count)), func() error {
					p.count++
					threads.Add(osthread.ID())
					return nil
				})
				return 0, nil
			}))
		}
		ids := threads.Await(s, n)
		assert.Equal(s, 2*n+1, s.ask(r, count))
		s.oneThread(append(ids, uint64(s.ask(r, threadID))))
	})
}

func TestAnActorCanAwaitItsOwnCallbacks(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{})
		never, _ := future.New[int]()
		for name, wait := range map[string]func(context.Context, *future.Future[int]) (int, error){
			"Await": func(ctx context.Context, f *future.Future[int]) (int, error) { return f.Await(ctx) },
			"Race":  func(ctx context.Context, f *future.Future[int]) (int, error) { return future.Race(ctx, never, f) },
			"All": func(ctx context.Context, f *future.Future[int]) (int, error) {
				values, err := future.All(ctx, f, f)
				return values[1], err
			},
		} {
			for _, delay := range []time.Duration{0, time.Millisecond} {
				assert.Equal(s, 1001, s.ask(r, transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) {
					f, st := future.New[int]()
					time.AfterFunc(delay, func() { assert.NoError(s, st.Complete(0)) })
					var log []string
					note := func(f *future.Future[int], what string) *future.Future[int] {
						return future.Then(f, func(v int) (int, error) { log = append(log, what); return v + 1, nil })
					}
					note(future.Completed(0), "unrelated")
					note(f, "earlier")
					f = note(f, "awaited")
					for range 1000 {
						f = future.Then(f, func(v int) (int, error) { return v + 1, nil })
					}
					defer func() { assert.Equal(s, []string{"earlier", "awaited"}, log, name) }()
					return wait(ctx, f)
				})))
			}
		}
	})
}

func TestACallbackDoesNotInterruptAHandler(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		r := s.spawn(hooks{})
		f, st := future.New[int]()
		derived := s.attach(r, f, add)
		release := s.hold(r)
		require.NoError(s, st.Complete(5))
		synctest.Wait()
		assert.False(s, derived.IsCompleted())
		release()
		assert.Equal(s, 5, s.value(derived))
	})
}

func TestACallbackThatAwaitsItselfIsADeadlock(t *testing.T) {
	eachHome(t, func(s stage) {
		require.ErrorIs(s, s.askErr(s.spawn(hooks{}), do(func(ctx context.Context) error {
			var f *future.Future[int]
			f = future.Then(future.Completed(0), func(int) (int, error) { return f.Await(ctx) })
			_, err := f.Await(ctx)
			return err
		})), actor.ErrDeadlock)
	})
}

func TestACallbacksFailureIsTheActorsAndDropsTheRest(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		r := s.spawn(hooks{})
		f, st := future.New[int]()
		never, keep := future.New[int]()
		s.ask(r, count)
		failed, due, pending := s.attach(r, f, func(*puppet, int) int { fail(); return 0 }), s.attach(r, f, add), s.attach(r, never, add)
		release := s.hold(r)
		require.NoError(s, st.Complete(5))
		release()
		require.ErrorContains(s, s.failure(failed), "supervision: remote")
		require.ErrorIs(s, s.failure(due), actor.ErrStopped)
		require.ErrorIs(s, s.failure(pending), actor.ErrStopped)
		require.NoError(s, keep.Complete(5))
		assert.Equal(s, 1, s.ask(r, count))
	})
}

func TestFinallyOutlivesItsInstanceAndStillTakesTurns(t *testing.T) {
	for name, end := range map[string]func(stage, *ref){
		"stop":    func(s stage, r *ref) { require.NoError(s, r.Stop(s.ctx)) },
		"restart": func(s stage, r *ref) { require.ErrorIs(s, s.askErr(r, explode), errBoom) },
	} {
		t.Run(name, func(t *testing.T) {
			eachHomeInBubble(t, func(s stage) {
				r := s.spawn(hooks{})
				work, st := future.New[int]()
				var log []string // which stands for the actor's state
				var last *future.Future[int]
				s.ask(r, transfer.Trust(func(context.Context, *puppet) (int, error) {
					last = future.Finally(future.Finally(work, func() error {
						future.Then(future.Completed(0), func(int) (int, error) { log = append(log, "nested"); return 0, nil })
						time.Sleep(time.Second)
						log = append(log, "inner")
						return errBoom
					}), func() error { log = append(log, "outer"); return nil })
					return 0, nil
				}))
				end(s, r)
				synctest.Wait()
				assert.False(s, last.IsCompleted())
				require.NoError(s, st.Complete(0))
				require.ErrorIs(s, s.failure(last), errBoom)
				assert.Equal(s, []string{"inner", "nested", "outer"}, log)
			})
		})
	}
}

func TestAFinallyThatOutlivesItsActorStillHasItsPanicHandler(t *testing.T) {
	s := unpinnedStage(t)
	var panics testutil.Trail[*supervision.RemoteException]
	r := s.spawn(hooks{}, actor.WithPanicHandler(panics.Add))
	work, st := future.New[int]()
	s.ask(r, do(func(context.Context) error {
		future.Finally(work, func() error { panic(errBoom) })
		return nil
	}))
	require.NoError(s, r.Stop(s.ctx))
	require.NoError(s, st.Complete(0))
	require.ErrorIs(s, panics.Await(t, 1)[0], errBoom)
}

func TestCallbacksThatAreCanceledOrAwaitedLeaveNothingBehind(t *testing.T) {
	s := unpinnedStage(t)
	const n = 20_000
	never, keep := future.New[int]()
	done, r := future.Completed(0), s.spawn(hooks{})
	s.ask(r, do(func(ctx context.Context) error {
		before := testutil.Heap()
		for range n {
			future.Then(never, func(int) (int, error) { return 0, nil }).Cancel()
			testutil.Must(future.Then(done, func(int) (int, error) { return 0, nil }).Await(ctx))
		}
		assert.Less(t, testutil.Heap()-before, int64(8*n))
		assert.LessOrEqual(t, r.Inspect().Mailbox, 1)
		return nil
	}))
	require.NoError(t, keep.Complete(0))
}

func TestReenterAnswersWithoutHoldingUpTheActor(t *testing.T) {
	type key struct{}
	eachHome(t, func(s stage) {
		r, slow := s.spawn(hooks{}), s.spawn(hooks{})
		lookUp := transfer.Trust(func(ctx context.Context, p *puppet) (int, error) {
			later := testutil.Must(actor.Defer[int](ctx))
			ctx, cancel := context.WithCancel(context.WithValue(ctx, key{}, 100))
			defer cancel()
			return 0, actor.Reenter(ctx, testutil.Must(slow.Request(ctx, count)), func(ctx context.Context, v int, err error) {
				assert.NoError(s, err)
				assert.NoError(s, ctx.Err())
				assert.Same(s, r, testutil.Must(actor.Self[order, int](ctx)))
				assert.NoError(s, later.Complete(add(p, v)+ctx.Value(key{}).(int)))
			})
		})
		release := s.hold(slow)
		f := s.request(r, lookUp)
		assert.Equal(s, 1, s.ask(r, count))
		release()
		assert.Equal(s, 102, s.value(f))

		release = s.hold(slow)
		f = s.request(r, lookUp)
		s.tell(r, explode)
		require.ErrorIs(s, s.failure(f), future.ErrAbandoned)
		release()
		s.ask(slow, count)
		assert.Equal(s, 1, s.ask(r, count), "the old instance's continuation is dropped")

		require.ErrorContains(s, actor.Reenter(s.ctx, f, func(context.Context, int, error) {}), "outside an actor")
		require.ErrorContains(s, s.askErr(r, do(func(ctx context.Context) error { return actor.Reenter(ctx, f, nil) })), "needs a future and a function")
	})
}
