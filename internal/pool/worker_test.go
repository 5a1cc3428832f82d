package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/queue"
)

// The worker here has no thread: the test takes its steps, so as to stop it between
// joining the line and going to sleep.
func TestAWorkerWokenForATaskThatAnotherTakesStillLeavesTheLine(t *testing.T) {
	e := NewEngine(Config{}, 1)
	w := &worker{engine: e, crew: &threads{engine: e}}
	w.place.Waker = w
	w.cell.Init(w, pinned.Config{Labels: pinned.Labels("test", "")})
	w.serving.Store(true)
	require.False(t, w.Idle())

	require.NoError(t, e.Queue.TryPush(new(Batch), queue.Bounded))
	require.True(t, e.Queue.TryPop(new(pinned.Job)))
	require.True(t, e.Queue.Items.Waking(), "while it counts as waking, no other worker is woken")
	require.True(t, w.Ready())
	assert.Nil(t, w.Next())
	assert.False(t, e.Queue.Items.Waking())
}
