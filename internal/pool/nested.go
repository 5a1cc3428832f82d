package pool

import (
	"context"
	"runtime"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
)

// A worker runs only the very task that it waits for. That is safe, as it is no more than a
// function call; any other task might wait for the one beneath it. And it is enough: a task
// that is not queued is running on another worker, which does the same.

// queued implements await.Inliner for t.
func queued(t job, caller *park.Caller) (await.Job, bool) {
	if w := t.base().engine.worker(caller); w == nil || !w.running || !t.base().Unstarted() {
		return nil, false
	}
	return t, true
}

// offer implements await.Job for t.
func offer(ctx context.Context, t job, caller *park.Caller, mode await.Mode) {
	e := t.base().engine
	if _, timed := ctx.Deadline(); mode == await.InlineAlways && timed {
		mode = await.InlineIfBusy
	}
	// A task that would not hear of the wait's end would hold the waiter past it.
	if mode <= await.InlineIfBusy && !t.base().ctx.EndsWith(ctx) {
		return
	}
	// A worker is idle beside a queued task only for as long as it takes to notice.
	for (mode == await.InlineIfBusy || mode == await.OnSpareWorker) && t.base().Unstarted() && e.anyIdle() {
		runtime.Gosched()
	}
	if mode == await.OnSpareWorker {
		e.startSpare(t)
	} else if w := e.worker(caller); startOutOfTurn(t, w) {
		defer w.box.Enter(w.box.Enter(&t.base().ctx))
		t.execute(w)
	}
}

// startOutOfTurn starts for w a task that is still in the queue, and reports whether it did.
func startOutOfTurn(t job, w *worker) bool {
	if err := park.Reason(&t.base().ctx); err != nil {
		withdraw(t, err)
		return false
	}
	if !t.base().runner.CompareAndSwap(nil, w.Slot) {
		return false
	}
	w.Engine.leaveTombstone()
	return true
}

// sparesPerWorker bounds the spares of a pool. Every worker may be in a race at once.
const sparesPerWorker = 8

// startSpare starts a worker that runs t and stops. Tasks that race need to run side by
// side: run in turn, the first would win, or never return. If there can be no more
// spares, t waits for a worker like any other task.
func (e *Engine) startSpare(t job) {
	l := e.backend.(*local)
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.base().Unstarted() && !e.dismissed && e.spares < sparesPerWorker*e.Workers() && l.Reserve(1) == nil {
		e.spares++
		e.launch(func(s *Slot) Worker {
			s.spare.Store(true)
			return l.start(s, t)
		})
	}
}

func (w *worker) runSpare() {
	defer w.box.Stop()
	started := startOutOfTurn(w.only, w)
	w.spare.Store(false)
	if w.Engine.recheck(); started {
		w.box.Enter(&w.only.base().ctx)
		w.only.execute(w)
	}
}
