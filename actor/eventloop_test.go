package actor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

// A fakeLoop stands in for a C library's event loop.
type fakeLoop struct {
	events chan func(context.Context)
	woken  chan struct{}
	passes atomic.Int32
}

func newFakeLoop() *fakeLoop {
	return &fakeLoop{events: make(chan func(context.Context), 1), woken: make(chan struct{}, 1)}
}

func (l *fakeLoop) wait(ctx context.Context) {
	l.passes.Add(1)
	select {
	case event := <-l.events:
		event(ctx)
	case <-l.woken:
	}
}

func (l *fakeLoop) wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

func (l *fakeLoop) install() order {
	return do(func(ctx context.Context) error { return actor.SetEventLoop(ctx, l.wait, l.wake) })
}

func eachThreadInBubble(t *testing.T, test func(s stage)) {
	for name, size := range map[string]int{"own thread": 0, "group": 1} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(newStage(t, size)) }) })
	}
}

func TestAnEventLoopIsWokenForMessagesAndDoesNotPoll(t *testing.T) {
	eachThreadInBubble(t, func(s stage) {
		l, r, neighbour := newFakeLoop(), s.spawn(hooks{}), s.spawn(hooks{})
		s.ask(r, l.install())
		for i := 1; i <= 100; i++ {
			assert.Equal(s, i, s.ask(r, count))
			assert.Equal(s, i, s.ask(neighbour, count))
		}
		synctest.Wait() // which a loop that polls would never allow

		answers := make(chan int)
		l.events <- func(ctx context.Context) { answers <- testutil.Must(neighbour.Ask(ctx, count)) }
		assert.Equal(s, 101, <-answers)
		require.ErrorContains(s, s.askErr(r, l.install()), "an event loop already")
		require.NoError(s, r.Stop(s.ctx))
		s.ask(neighbour, l.install())
	})
}

func TestMessagesDoNotStarveAnEventLoop(t *testing.T) {
	eachThreadInBubble(t, func(s stage) {
		l, r := newFakeLoop(), s.spawn(hooks{})
		s.ask(r, l.install())
		release := s.hold(r)
		for range 320 {
			s.tell(r, count)
		}
		passes := s.request(r, transfer.Trust(func(context.Context, *puppet) (int, error) { return int(l.passes.Load()), nil }))
		before := int(l.passes.Load())
		release()
		assert.Equal(s, before+10, testutil.Must(passes.Await(s.ctx)))
	})
}

func TestAPanicInAnEventLoopRestartsItsActor(t *testing.T) {
	eachThreadInBubble(t, func(s stage) {
		testutil.CaptureLog(s)
		l, r := newFakeLoop(), s.spawn(hooks{})
		s.ask(r, count)
		s.ask(r, l.install())
		l.events <- func(context.Context) { panic(errBoom) }
		synctest.Wait()
		assert.Equal(s, 1, s.ask(r, count))
		assert.Empty(s, l.woken, "the old instance's loop is not woken")
	})
}

func TestAnEventLoopNeedsAnActorWithAThread(t *testing.T) {
	s, l := unpinnedStage(t), newFakeLoop()
	require.ErrorContains(t, s.askErr(s.spawn(hooks{}), l.install()), "needs a thread")
	require.ErrorContains(t, actor.SetEventLoop(s.ctx, l.wait, l.wake), "outside an actor")
}
