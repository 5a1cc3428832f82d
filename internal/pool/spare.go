package pool

import "github.com/cloister-go/cloister/internal/park"

// A spare is a worker that does one thing and stops. It takes the place of a worker that is waiting
// for that very thing, and cannot do it itself. Tasks that race need to run side by side: run in turn,
// the first would win, or never return. pulled.go has the other case.

// An errand is what a spare does: a task, or a part in a Map.
type errand interface {
	// Unstarted reports whether there is still something to start.
	Unstarted() bool
	// runAlone does it on w, and calls started once it is w's, or somebody else's.
	runAlone(w *worker, started func())
}

// sparesPerWorker bounds the spares of a pool's races. Every worker may be in a race at once.
const sparesPerWorker = 8

// startSpare returns nil if no spare is needed, or there can be no more. The errand then waits for
// a worker like any other.
func (e *Engine) startSpare(todo errand, bounded bool) *Slot {
	l := e.backend.(*local)
	e.mu.Lock()
	defer e.mu.Unlock()
	if !todo.Unstarted() || e.dismissed || bounded && e.spares >= sparesPerWorker*e.Workers() || l.Reserve(1) != nil {
		return nil
	}
	e.spares++
	return e.launch(e.boot, func(s *Slot) Worker {
		s.spare.Store(true)
		return l.start(s, todo)
	})
}

func (w *worker) runSpare() {
	defer w.box.Stop()
	w.only.runAlone(w, func() {
		w.spare.Store(false)
		w.Engine.recheck()
	})
}

func (c *call[A, R]) runAlone(w *worker, started func()) {
	mine := startOutOfTurn(c, w)
	if started(); mine {
		w.show(c.code(), park.Now())
		w.box.Enter(&c.ctx)
		c.execute(w)
	}
}

func (b *Batch) runAlone(w *worker, started func()) {
	started()
	w.show(b.code, park.Now())
	b.join(w, false)
}
