package pool

import (
	"context"
	"runtime"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A worker runs only the very task that it waits for. That is safe, as it is no more than a
// function call; any other task might wait for the one beneath it. And it is enough: a task
// that is not queued is running on another worker, which does the same.

// queued implements await.Inliner for t.
func queued(t job, caller *park.Caller) (await.Job, bool) {
	e := t.base().engine
	w := e.worker(caller)
	if w == nil || !w.running || !t.base().Unstarted() {
		return nil, false
	}
	if o := t.base().order(); o.bound() && e.queue.nextFor(o, w.Slot) == nil {
		return nil, false
	}
	return t, true
}

// offer implements await.Job for t.
func offer(ctx context.Context, t job, caller *park.Caller, mode await.Mode) {
	e := t.base().engine
	// The task may ignore its context, so a wait that can end leaves it to an idle worker.
	if _, ofTask := ctx.(*taskctx.Context); mode == await.InlineAlways && (ofTask || ctx.Done() != nil) {
		mode = await.InlineIfBusy
	}
	// A task that would not hear of the wait's end would hold the waiter past it.
	if mode <= await.InlineIfBusy && !t.base().ctx.EndsWith(ctx) {
		return
	}
	if o := t.base().order(); o.bound() {
		e.worker(caller).runBound(ctx, o, mode)
		return
	}
	// A worker is idle beside a queued task only for as long as it takes to notice.
	for (mode == await.InlineIfBusy || mode == await.OnSpareWorker) && t.base().Unstarted() && e.anyIdle() {
		if !e.spinner.Spin((*taken)(t.base())) {
			runtime.Gosched()
		}
	}
	if mode == await.OnSpareWorker {
		e.startSpare(t)
	} else {
		e.worker(caller).runNested(t)
	}
}

// taken is the goal that a task has left the queue, or that no worker is left to take it.
type taken task

func (t *taken) Ready() bool { return !(*task)(t).Unstarted() || !t.engine.anyIdle() }

func (w *worker) runNested(t job) {
	if startOutOfTurn(t, w) {
		defer w.reenter(w.box.Enter(&t.base().ctx))
		t.execute(w)
	}
}

// reenter goes back to the work that other work was nested in, if any.
func (w *worker) reenter(ctx *taskctx.Context) {
	w.box.Enter(ctx)
	w.labels.apply(ctx)
}

// runBound runs a task that no other worker may run. The earlier tasks of its key have to go
// first, which is left until nothing else will do.
func (w *worker) runBound(ctx context.Context, o *order, mode await.Mode) {
	b := &w.Engine.queue
	b.mu.Lock()
	b.collect(w.Slot)
	b.unlock()
	b.PassOn()
	for o.job.base().Unstarted() && ctx.Err() == nil {
		next := b.nextFor(o, w.Slot)
		if next == nil || mode != await.InlineOnDeadlock && (next != o.job || mode == await.OnSpareWorker) {
			return
		}
		w.runNested(next)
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
		e.launch(e.boot, func(s *Slot) Worker {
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
		w.show(w.only.code(), park.Now())
		w.box.Enter(&w.only.base().ctx)
		w.only.execute(w)
	}
}
