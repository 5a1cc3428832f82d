package pool

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A stepped worker has no thread: the test takes its steps, so as to stop it just before it
// goes to sleep.
type stepped struct{ wakes int }

func (w *stepped) Wake()    { w.wakes++ }
func (*stepped) Stop()      {}
func (*stepped) Halt(error) {}
func (*stepped) Recall()    {}

func steppedSlot(e *Engine) (*Slot, *stepped) {
	w := new(stepped)
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.launch(nil, func(*Slot) Worker { return w }), w
}

func push(t *testing.T, e *Engine) {
	t.Helper()
	_, err := Go(context.Background(), e, func(context.Context) (int, error) { return 0, nil }, TaskOptions{})
	require.NoError(t, err)
}

func TestAWorkerThatStartsServingAsItGoesToSleepStillJoinsTheWaitQueue(t *testing.T) {
	e := New(Config{}, nil, nil)
	s, w := steppedSlot(e)
	require.Nil(t, s.next())
	s.wait()

	e.replace(0, []*Slot{s})
	require.True(t, s.ready(), "or it would sleep where no task can wake it")
	require.Nil(t, s.next())
	s.wait()
	require.False(t, s.ready())
	before := w.wakes
	push(t, e)
	assert.Equal(t, before+1, w.wakes)
}

func TestAWorkerWokenForATaskThatAnotherTakesStillLeavesTheWaitQueue(t *testing.T) {
	e := New(Config{}, nil, nil)
	woken, _ := steppedSlot(e)
	other, _ := steppedSlot(e)
	e.replace(0, []*Slot{woken, other})
	require.Nil(t, woken.next())
	woken.wait()

	push(t, e)
	require.NotNil(t, other.next())
	other.wait()
	require.False(t, e.queue.Items.Unattended(), "while it counts as looking, no other worker is woken")
	require.True(t, woken.ready())
	assert.Nil(t, woken.next())
	assert.True(t, e.queue.Items.Unattended())
}

func TestAWorkerThatStopsWhenWokenPassesTheTaskOn(t *testing.T) {
	e := New(Config{}, nil, nil)
	other, _ := steppedSlot(e)
	woken, _ := steppedSlot(e)
	e.replace(0, []*Slot{other, woken})
	for _, s := range []*Slot{other, woken} {
		require.Nil(t, s.next())
		s.wait()
	}
	push(t, e)
	require.False(t, other.woken.Load())
	woken.StopWaiting()
	assert.True(t, other.woken.Load())
}

func TestAWorkerIsIdleUntilItHasStartedWhatItTook(t *testing.T) {
	e := New(Config{}, nil, nil)
	s, _ := steppedSlot(e)
	e.replace(0, []*Slot{s})
	push(t, e)
	require.NotNil(t, s.next())
	assert.True(t, e.anyIdle(), "or a waiter with a deadline would run that task itself")
}

func TestAWorkerThatGoesToSleepWhileTasksAreBeingSortedIsWoken(t *testing.T) {
	e := New(Config{}, nil, nil)
	s, _ := steppedSlot(e)
	e.replace(0, []*Slot{s})
	require.Nil(t, s.next())
	_, err := Go(context.Background(), e, func(context.Context) (int, error) { return 0, nil }, TaskOptions{Priority: 1})
	require.NoError(t, err)

	var ready bool
	e.queue.Extract(func(entry) bool { // the task has left the FIFO, and its lane does not show yet
		e.queue.Items.Add(&s.place, true)
		ready = s.ready()
		return false
	})
	assert.True(t, ready || s.woken.Load())
}
