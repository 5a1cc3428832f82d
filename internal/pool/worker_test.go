package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/queue"
)

// stepped returns a worker that has no thread: the test takes its steps, so as to stop
// it just before it goes to sleep.
func stepped() (*worker, *Engine) {
	e := NewEngine(Config{}, 1)
	w := &worker{engine: e, crew: &threads{engine: e}}
	w.place.Waker = w
	w.cell.Init(w, pinned.Config{Labels: pinned.Labels("test", "")})
	return w, e
}

func TestAWorkerThatStartsServingAsItGoesToSleepStillJoinsTheLine(t *testing.T) {
	w, e := stepped()
	require.Nil(t, w.Next())
	require.False(t, w.Idle())

	w.crew.replace(0, []*worker{w})
	require.True(t, w.Ready(), "or it would sleep where no task can wake it")
	require.Nil(t, w.Next())
	require.False(t, w.Idle())
	assert.False(t, w.Ready())
	assert.Equal(t, 1, e.Queue.Items.Asleep())
}

func TestAWorkerWokenForATaskThatAnotherTakesStillLeavesTheLine(t *testing.T) {
	w, e := stepped()
	w.serving.Store(true)
	require.False(t, w.Idle())

	require.NoError(t, e.Queue.TryPush(new(Batch), queue.Bounded))
	require.True(t, e.Queue.TryPop(new(pinned.Job)))
	require.True(t, e.Queue.Items.Waking(), "while it counts as waking, no other worker is woken")
	require.True(t, w.Ready())
	assert.Nil(t, w.Next())
	assert.False(t, e.Queue.Items.Waking())
}

func TestAWorkerIsIdleUntilItHasStartedWhatItTook(t *testing.T) {
	w, e := stepped()
	w.crew.replace(0, []*worker{w})
	require.NoError(t, e.Queue.TryPush(new(Batch), queue.Bounded))
	require.NotNil(t, w.Next())
	assert.True(t, w.crew.anyIdle(), "or a waiter with a deadline would run that task itself")
}
