package actor_test

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestTheCallerIsKnownWhateverContextItPasses(t *testing.T) {
	eachHome(t, func(s stage) {
		none := context.Background()
		local := actor.NewLocal[int](nil)
		a, b := s.spawn(hooks{}, actor.WithMailboxSize(1)), s.spawn(hooks{})
		s.ask(a, do(func(context.Context) error {
			_, err := b.Ask(none, do(func(context.Context) error { _, err := a.Ask(none, count); return err }))
			assert.ErrorIs(s, err, actor.ErrDeadlock)
			return local.Set(none, 7)
		}))
		get := transfer.Trust(func(context.Context, *puppet) (int, error) { return local.Get(none) })
		assert.Equal(s, []int{7, 0}, []int{s.ask(a, get), s.ask(b, get)})
		s.ask(a, do(func(context.Context) error {
			return errors.Join(a.Tell(none, count), a.Tell(none, count), a.Stop(none))
		}))
		require.NoError(s, s.stopped(a))
	})
}

func TestAGoroutineThatAHandlerStartsIsNotTheActor(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		local := actor.NewLocal[int](nil)
		r := s.spawn(hooks{}, actor.WithMailboxSize(1))
		var told atomic.Int32
		errs := make(chan error)
		s.tell(r, do(func(ctx context.Context) error {
			go func() {
				errs <- local.Set(ctx, 1)
				for range 2 {
					assert.NoError(s, r.Tell(ctx, count))
					told.Add(1)
				}
				_, err := r.Ask(ctx, count)
				errs <- err
			}()
			time.Sleep(time.Second)
			return nil
		}))
		require.ErrorIs(s, <-errs, actor.ErrNoThread)
		synctest.Wait()
		assert.EqualValues(s, 1, told.Load(), "it waits for room like any other sender")
		require.NoError(s, <-errs, "and its Ask is no cycle")
	})
}

func TestChildrenDoNotInheritAPlacement(t *testing.T) {
	s := unpinnedStage(t)
	parent, before := s.spawn(hooks{}), osthread.Reserved()
	s.home = nil
	s.child(parent, hooks{})
	assert.Equal(t, before+1, osthread.Reserved())
}

func TestAnUnpinnedActorThatBlocksHoldsUpNobodyThatItWoke(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		s := unpinnedStage(t)
		first, others := s.spawn(hooks{}), make([]*ref, 20)
		for i := range others {
			others[i] = s.spawn(hooks{})
		}
		for range 50 { // each round ends only if all run at once
			var together sync.WaitGroup
			together.Add(len(others) + 1)
			meet := do(func(context.Context) error { together.Done(); together.Wait(); return nil })
			s.ask(first, do(func(ctx context.Context) error {
				for _, r := range others {
					s.tell(r, meet)
				}
				_, err := meet(ctx, nil)
				return err
			}))
		}
	})
}

func TestAHandlerCanWaitInsideAnIteratorThatItPulls(t *testing.T) {
	eachHome(t, func(s stage) {
		r, other := s.spawn(hooks{}), s.spawn(hooks{})
		var next func() (int, bool)
		var stop func()
		s.ask(r, do(func(context.Context) error {
			next, stop = iter.Pull(func(yield func(int) bool) {
				for yield(s.ask(other, count)) {
					continue
				}
			})
			return nil
		}))
		for i := 1; i <= 3; i++ {
			assert.Equal(s, i, s.ask(r, transfer.Trust(func(context.Context, *puppet) (int, error) { n, _ := next(); return n, nil })))
		}
		s.ask(r, do(func(context.Context) error { stop(); return nil }))
	})
}
