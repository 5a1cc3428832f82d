package pool

import (
	"errors"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/mailbox"
)

var errNoTask = errors.New("threadpool: Retire was called outside a task; call it in the task itself, " +
	"not in a bootloader, an actor, a goroutine or an unpinned task's iter.Pull iterator")

// Retire has the calling worker replaced once its task returns.
func Retire() error {
	m := mailbox.Current()
	if m == nil {
		return errNoTask
	}
	w, ok := m.Handler().(*worker)
	if !ok || !w.running {
		return errNoTask
	}
	if onRetire := w.Engine.Config.OnRetire; onRetire != nil {
		onRetire()
	} else {
		w.retire()
	}
	return nil
}

// countTask retires a worker that has had its share of tasks.
func (w *worker) countTask() {
	if w.tasks++; w.tasks == w.Engine.Config.MaxTasks {
		w.retire()
	}
}

// retire is a restart that follows no failure.
func (w *worker) retire() {
	if w.retiring || w.only != nil {
		return
	}
	w.retiring = true
	w.CountRetirement()
	w.box.Restart(0)
	if w.runner != nil {
		w.runner.stop = retired
	}
}

// retired is the stop flag of a Runner whose worker is to run no more items.
var retired = func() *atomic.Bool {
	stop := new(atomic.Bool)
	stop.Store(true)
	return stop
}()
