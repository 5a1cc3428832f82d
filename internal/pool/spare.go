package pool

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A spare is a worker that does one thing and stops. It takes the place of a worker that is
// waiting for that very thing, and cannot do it itself:
//
//   - Tasks that race need to run side by side. Run in turn, the first would win, or never return.
//   - An unpinned worker that is pulling an iter.Pull iterator is out of sight. The iterator cannot
//     act as that worker, since nothing proves that it has not been handed to another goroutine.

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

var errPulled = errors.New("threadpool: an iter.Pull iterator cannot wait for a task that only the unpinned worker " +
	"which is pulling it may run; range over the sequence instead, or pin the pool")

// mayBePulled reports whether c, which may be nil, could be an iterator that a worker is pulling.
func (e *Engine) mayBePulled(c *park.Caller) bool {
	return e.Config.Unpinned && e.Local() && await.MakerOf(c) != 0
}

// puller returns the worker that has made the iterator c, or whose task's context it has
// passed, or nil.
func (e *Engine) puller(ctx context.Context, c *park.Caller) *Slot {
	if !e.mayBePulled(c) {
		return nil
	}
	maker, task := await.MakerOf(c), taskctx.Of(ctx)
	for _, s := range e.slots() {
		if running := s.running(); running != nil && (running == task || s.goroutine.Load() == maker) {
			return s
		}
	}
	return nil
}

// lend runs an errand for an iterator as its worker would have, and waits for the end unless ctx
// ends first. It returns the error of a spare that cannot boot.
func (e *Engine) lend(ctx context.Context, todo errand) error {
	s := e.startSpare(todo, false)
	if s == nil || await.Until(ctx, &s.exited, nil, deadlock.ForChild) != nil {
		return nil //nolint:nilerr // the iterator's own wait notices that ctx has ended
	}
	return s.booted.Err()
}

// offerPulled is offer for a waiter that is no worker of the pool.
func offerPulled(ctx context.Context, t job, c *park.Caller, mode await.Mode) {
	e := t.base().engine
	puller := e.puller(ctx, c)
	if puller == nil {
		return
	}
	if o := t.base().order(); o.bound() {
		if e.queue.nextFor(o, puller) != nil {
			withdraw(t, errPulled)
		}
		return
	}
	if e.letIdleWorkersStart(t); mode == await.OnSpareWorker {
		e.startSpare(t, true)
	} else if err := e.lend(ctx, t); err != nil {
		withdraw(t, err)
	}
}

// offerPulled is Offer for a waiter that is no worker of the pool.
func (b *Batch) offerPulled(ctx context.Context, c *park.Caller) {
	if e := b.engine; e.puller(ctx, c) != nil {
		e.letIdleWorkersStart(b)
		if err := e.lend(ctx, b); err != nil {
			b.abort(err)
		}
	}
}
