package actor_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/petermattis/goid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// useEverything waits in each of the ways that keep something between calls.
func useEverything(s stage) {
	p, r, other := s.pool(2), s.spawn(hooks{}), s.spawn(hooks{})
	pause := func(_ context.Context, n int) (int, error) { time.Sleep(time.Millisecond); return n, nil }
	for _, ctx := range []context.Context{s.ctx, context.Background()} {
		assert.Equal(s, 1, testutil.Must(testutil.Must(threadpool.Submit(ctx, p, pause, 1)).Await(ctx)))
		assert.Equal(s, []int{1, 2, 3}, testutil.Must(threadpool.Map(ctx, p, []int{1, 2, 3}, pause)))
		assert.Equal(s, 2, testutil.Must(spawnThread(ctx, pause, 2).Await(ctx)))
		testutil.Must(r.Ask(ctx, asking(other, do(func(ctx context.Context) error { _, err := pause(ctx, 0); return err }))))
		ch := testutil.Must(transfer.NewChannel[int](1))
		testutil.Must(r.TellAfter(time.Millisecond, do(func(ctx context.Context) error { return ch.Send(ctx, 3) })))
		assert.Equal(s, 3, testutil.Must(ch.Recv(ctx)))
	}
	require.NoError(s, p.Reload(s.ctx))
	s.tell(r, explode)
	assert.Equal(s, 1, s.ask(r, count))
	assert.NotNil(s, r.PID())
	future.New[int]() // dropped, for the garbage collector to find
	runtime.GC()
}

func TestABubbleMayComeFirstInAProgramAndOtherTestsFollow(t *testing.T) {
	testutil.InOwnProcess(t, func() {
		eachHomeInBubble(t, useEverything)
		eachHome(t, useEverything)
		eachHomeInBubble(t, useEverything)
	})
}

// onGrownStack needs more stack than a new goroutine has, and returns the id of its goroutine.
func onGrownStack(context.Context, *puppet) (int, error) {
	var descend func(depth int) int
	descend = func(depth int) int {
		if depth == 0 {
			return int(goid.Get())
		}
		return descend(depth - 1)
	}
	return descend(4000), nil
}

func TestAGrownStackServesTheNextMessageButNeverOneInABubble(t *testing.T) {
	s := unpinnedStage(t)
	first, second := s.spawn(hooks{}), s.spawn(hooks{})
	testutil.Until(t, "a goroutine has served twice", func() bool {
		s.ask(first, onGrownStack)
		return s.ask(first, onGrownStack) == s.ask(second, onGrownStack)
	})
	for range 20 {
		for range 3 {
			s.ask(first, onGrownStack)
		}
		synctest.Test(t, func(t *testing.T) {
			r := testutil.Must(actor.Spawn(t.Context(), newPuppet, transfer.Share(hooks{}), actor.WithoutPinning()))
			for range 3 {
				testutil.Must(r.Ask(t.Context(), onGrownStack))
			}
			assert.Equal(t, 2000, testutil.Must(r.Ask(t.Context(), func(context.Context, *puppet) (int, error) { return time.Now().Year(), nil })))
			require.NoError(t, r.Stop(t.Context()))
		})
	}
}

func TestTimersAndBackoffFollowABubblesClock(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		began := time.Now()
		var times testutil.Trail[time.Duration]
		note := do(func(context.Context) error { times.Add(time.Since(began)); return nil })
		r := s.spawn(hooks{}, actor.WithPolicy(supervision.Policy{Backoff: supervision.Backoff{Min: 4 * time.Second, Max: 4 * time.Second}}))
		testutil.Must(r.TellAfter(time.Second, note))
		stop := testutil.Must(r.TellEvery(2*time.Second, note))
		time.Sleep(5 * time.Second)
		stop()
		time.Sleep(5 * time.Second)
		assert.Equal(s, []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}, times.All())

		began = time.Now()
		s.tell(r, explode)
		s.ask(r, count)
		assert.InDelta(s, 3, time.Since(began).Seconds(), 1, "between half of the backoff and all of it")
	})
}

func TestABusyActorGivesWayThoughTheClockStandsStill(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		busy, other := s.spawn(hooks{}), s.spawn(hooks{})
		var heard atomic.Bool
		var again order
		again = transfer.Trust(func(ctx context.Context, p *puppet) (int, error) {
			if p.count++; p.count == 1 {
				s.tell(other, do(func(context.Context) error { heard.Store(true); return nil }))
			}
			if !heard.Load() {
				return 0, busy.Tell(ctx, again)
			}
			return 0, nil
		})
		s.tell(busy, again)
		synctest.Wait()
		assert.True(s, heard.Load())
	})
}
