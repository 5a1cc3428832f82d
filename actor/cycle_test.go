package actor_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func TestACycleOfAsksFailsAndIsNamed(t *testing.T) {
	eachHome(t, func(s stage) {
		a, b, c := s.spawn(hooks{}, actor.WithName("a")), s.spawn(hooks{}, actor.WithName("b")), s.spawn(hooks{}, actor.WithName("c"))
		err := s.askErr(a, asking(a, count))
		require.ErrorIs(s, err, actor.ErrDeadlock)
		assert.Contains(s, err.Error(), "a -> a")

		err = s.askErr(a, asking(b, asking(c, asking(a, count))))
		require.ErrorIs(s, err, actor.ErrDeadlock)
		assert.Regexp(s, "a -> b -> c -> a|b -> c -> a -> b|c -> a -> b -> c", err.Error())
		assert.Equal(s, 1, s.ask(a, count), "the Asks that failed were withdrawn")

		require.ErrorIs(s, s.askErr(a, do(func(ctx context.Context) error {
			_, err := future.All(ctx, s.request(b, asking(a, count)))
			return err
		})), actor.ErrDeadlock)
	})
}

func askBack(ctx context.Context, a *ref) (int, error) { return a.Ask(ctx, count) }

func TestACycleThroughAPoolOrAThreadEnds(t *testing.T) {
	type pool = *threadpool.Pool
	submit := func(ctx context.Context, p pool, a *ref, n int) (fs []*future.Future[int]) {
		for range n {
			fs = append(fs, testutil.Must(threadpool.Submit(ctx, p, askBack, a)))
		}
		return fs
	}
	firstError := func(ctx context.Context, fs []*future.Future[int]) error {
		_, err := future.All(ctx, fs...)
		return err
	}
	for name, handler := range map[string]func(ctx context.Context, p pool, a *ref) error{
		"thread": func(ctx context.Context, _ pool, a *ref) error {
			_, err := spawnThread(ctx, askBack, a).Await(ctx)
			return err
		},
		"running task": func(ctx context.Context, p pool, a *ref) error { return firstError(ctx, submit(ctx, p, a, 1)) },
		"queued task":  func(ctx context.Context, p pool, a *ref) error { return firstError(ctx, submit(ctx, p, a, 3)[2:]) },
		"full queue":   func(ctx context.Context, p pool, a *ref) error { return firstError(ctx, submit(ctx, p, a, 20)) },
		"Map": func(ctx context.Context, p pool, a *ref) error {
			_, err := threadpool.Map(ctx, p, []*ref{a}, askBack)
			return err
		},
		"Close": func(ctx context.Context, p pool, a *ref) error {
			fs := submit(ctx, p, a, 1)
			return errors.Join(p.Shutdown(ctx), firstError(ctx, fs))
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachHome(t, func(s stage) {
				p, a := s.pool(2), s.spawn(hooks{})
				require.ErrorIs(s, s.askErr(a, do(func(ctx context.Context) error { return handler(ctx, p, a) })), actor.ErrDeadlock)
			})
		})
	}
}

func TestItemsCanReportToTheActorThatMapsThem(t *testing.T) {
	eachHome(t, func(s stage) {
		p := s.pool(2)
		a := s.spawn(hooks{}, actor.WithMailboxSize(2))
		s.ask(a, do(func(ctx context.Context) error {
			_, err := threadpool.MapWith(ctx, p, a, make([]int, 100), func(ctx context.Context, a *ref, _ int) (int, error) { return 0, a.Tell(ctx, count) })
			return err
		}))
		assert.Equal(s, 101, s.ask(a, count))
	})
}

func TestARaceThatCanStillBeWonIsNoCycle(t *testing.T) {
	eachHome(t, func(s stage) {
		a, slow := s.spawn(hooks{}), s.spawn(hooks{})
		release := s.hold(slow)
		var racing testutil.Trail[bool]
		race := s.request(a, transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) {
			fs := []*future.Future[int]{s.request(a, threadID), s.request(slow, count)}
			racing.Add(true)
			return future.Race(ctx, fs...)
		}))
		racing.Await(s, 1)
		release()
		assert.Equal(s, 1, testutil.Must(race.Await(s.ctx)))
	})
}

func TestACycleOfTellsGoesThrough(t *testing.T) {
	eachHome(t, func(s stage) {
		a, b := s.spawn(hooks{}, actor.WithMailboxSize(1)), s.spawn(hooks{}, actor.WithMailboxSize(1))
		flood := func(to *ref) order {
			return do(func(ctx context.Context) (err error) {
				for range 100 {
					err = errors.Join(err, to.Tell(ctx, count))
				}
				return err
			})
		}
		s.ask(a, flood(a))
		assert.Equal(s, 101, s.ask(a, count))
		testutil.Must(future.All(s.ctx, s.request(a, flood(b)), s.request(b, flood(a))))
		assert.Equal(s, 202, s.ask(a, count))
		assert.Equal(s, 101, s.ask(b, count))

		s.ask(a, asking(b, flood(a))) // the Tells give way, so the Ask need not
		assert.Equal(s, 303, s.ask(a, count))
	})
}

func TestWaitsWithoutACycleNeverFail(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		eachHome(t, func(s stage) {
			layers := make([]*ref, 6)
			for i := range layers {
				layers[i] = s.spawn(hooks{}, actor.WithMailboxSize(2))
			}
			var callers []*future.Future[int]
			for first := range layers {
				o := count
				for i := len(layers) - 1; i > first; i-- {
					o = asking(layers[i], o)
				}
				callers = append(callers, inBackground(func() (err error) {
					for i := 0; i < 50 && err == nil; i++ {
						_, err = layers[first].Ask(s.ctx, o)
					}
					return err
				}))
			}
			_, err := future.All(s.ctx, callers...)
			require.NoError(s, err)
			assert.Equal(s, 301, s.ask(layers[5], count))
		})
	})
}

func TestStopsThatWaitForEachOtherEnd(t *testing.T) {
	eachHome(t, func(s stage) {
		a, b := s.spawn(hooks{}), s.spawn(hooks{})
		s.ask(a, asking(b, do(a.Stop)))
		require.NoError(s, s.stopped(a))

		child := s.child(b, hooks{})
		s.ask(child, do(b.Stop))
		require.NoError(s, s.stopped(b))
		require.NoError(s, s.stopped(child))
	})
}

func TestNeighboursCanMeetOverAChannel(t *testing.T) {
	s := newStage(t, 1)
	ch := testutil.Must(transfer.NewChannel[int](1))
	sum := s.request(s.spawn(hooks{}), transfer.Trust(func(ctx context.Context, _ *puppet) (sum int, _ error) {
		for v, err := range ch.All(ctx) {
			sum += testutil.Must(v, err)
		}
		return sum, nil
	}))
	s.ask(s.spawn(hooks{}), do(func(ctx context.Context) (err error) {
		defer ch.Close()
		for i := range 100 {
			err = errors.Join(err, ch.Send(ctx, i))
		}
		return err
	}))
	assert.Equal(t, 4950, testutil.Must(sum.Await(s.ctx)))
}

func TestACycleThroughAStateFails(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		a := s.spawn(hooks{})
		b := testutil.Must(actor.Spawn(s.ctx, func(_ context.Context, a *ref) (actor.Actor[*state, int], error) {
			return actor.Func[*state, int](func(ctx context.Context, reply *state) (int, error) {
				_, err := a.Ask(ctx, count)
				return 0, reply.Fail(err)
			}), nil
		}, a, s.home))
		require.ErrorIs(s, s.askErr(a, do(func(ctx context.Context) error {
			f, reply := future.New[int]()
			assert.NoError(s, b.Tell(ctx, reply))
			_, err := f.Await(ctx)
			return err
		})), actor.ErrDeadlock)
		require.NoError(s, b.Stop(s.ctx))
	})
}

func TestACycleThroughACallbackOrAPolicyFails(t *testing.T) {
	eachHome(t, func(s stage) {
		var a *ref
		var decided testutil.Trail[error]
		a = s.spawn(hooks{}, actor.WithPolicy(supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive {
			_, err := a.Ask(s.ctx, count)
			decided.Add(err)
			return supervision.Resume
		}}))
		b := s.spawn(hooks{})
		require.ErrorIs(s, s.askErr(a, do(func(ctx context.Context) error {
			_, err := future.Then(s.request(b, count), func(int) (int, error) { return a.Ask(ctx, count) }).Await(ctx)
			return err
		})), actor.ErrDeadlock)

		s.tell(a, explode)
		require.ErrorIs(s, decided.Await(s, 1)[0], actor.ErrDeadlock)
	})
}

func TestAConstructorThatAsksItsSpawnerFails(t *testing.T) {
	eachHome(t, func(s stage) {
		parent := s.spawn(hooks{})
		require.ErrorIs(s, s.askErr(parent, do(func(ctx context.Context) error {
			_, err := s.spawnUnder(ctx, hooks{start: func(ctx context.Context) error { _, err := parent.Ask(ctx, count); return err }})
			return err
		})), actor.ErrDeadlock)
	})
}

func TestACycleThatSendingAStateClosesIsBroken(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		p, a := s.pool(1), s.spawn(hooks{})
		f, reply := future.New[int]()
		s.tell(a, do(func(ctx context.Context) error { _, _ = f.Await(ctx); return nil }))
		asked := testutil.Must(threadpool.Submit(s.ctx, p, askBack, a))
		synctest.Wait()
		testutil.Must(threadpool.Submit(s.ctx, p, complete, reply))
		testutil.Must(future.AllSettled(s.ctx, asked, f))
		assert.Equal(s, 7, testutil.Must(f.Await(s.ctx)))
	})
}
