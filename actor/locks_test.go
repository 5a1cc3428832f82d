package actor_test

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// The runtime aborts if a thread passes between two stacks that have locked it a different
// number of times, as a group's does between actors that wait, and as iter.Pull does.

func TestAHandlerMayLeaveItsThreadLockedOrUnlockIt(t *testing.T) {
	for name, unbalance := range map[string]func(){"LockOSThread": runtime.LockOSThread, "UnlockOSThread": runtime.UnlockOSThread} {
		t.Run(name, func(t *testing.T) {
			eachHome(t, func(s stage) {
				r, other := s.spawn(hooks{}, actor.WithPolicy(always(supervision.Resume))), s.spawn(hooks{})
				var ids testutil.Trail[uint64]
				unbalanced := func(context.Context) error {
					unbalance()
					time.Sleep(time.Microsecond) // an unpinned goroutine could move here
					ids.Add(osthread.ID())
					return nil
				}
				for range 10 {
					s.ask(r, do(unbalanced))
					s.ask(r, do(func(ctx context.Context) error {
						_ = unbalanced(ctx)
						s.ask(other, failing(unbalance))
						return unbalanced(ctx)
					}))
					require.ErrorContains(s, s.askErr(r, failing(func() { unbalance(); runtime.Goexit() })), "Goexit")
				}
				s.oneThread(ids.All())
			})
		})
	}
}

func TestEachActorOfAThreadHasItsOwnCountOfLocks(t *testing.T) {
	s := newStage(t, 1)
	puller := func(locks int) (r *ref, pull order) {
		var next func() (int, bool)
		var stop func()
		r = s.spawn(hooks{
			start: func(context.Context) error {
				for range locks {
					runtime.LockOSThread()
				}
				next, stop = iter.Pull(slices.Values([]int{0, 1, 2}))
				return nil
			},
			stop: func(context.Context, error) { stop() },
		})
		return r, transfer.Trust(func(context.Context, *puppet) (int, error) { n, _ := next(); return n, nil })
	}
	a, pullA := puller(0)
	b, pullB := puller(1)
	for i := range 3 {
		assert.Equal(t, i, s.ask(a, pullA))
		assert.Equal(t, i, s.ask(a, asking(b, pullB)))
	}
}
