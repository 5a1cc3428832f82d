package pool

import (
	"context"
	"fmt"
	"runtime"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A worker that waits runs only what its wait depends on: that very task and, if it has a key, the
// earlier ones of that key. That is safe, as it is no more than a function call; any other task
// might wait for the one beneath it. And it is enough: a task that is not queued is running on
// another worker, which does the same.

// queued implements await.Inliner for t.
func queued(t job, caller *park.Caller) (await.Job, bool) {
	e := t.base().engine
	w := e.worker(caller)
	switch {
	case !t.Unstarted():
		return nil, false
	case w == nil && e.mayBePulled(caller):
		return t, true
	case w == nil || !w.running:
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
	if e.worker(caller) == nil {
		offerPulled(ctx, t, caller, mode)
		return
	}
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
	if mode == await.InlineIfBusy || mode == await.OnSpareWorker {
		e.letIdleWorkersStart(t)
	}
	if mode == await.OnSpareWorker {
		e.startSpare(t, true)
	} else {
		e.worker(caller).runNested(t)
	}
}

// letIdleWorkersStart waits until todo has started or no worker is idle. One is idle beside queued
// work only for as long as it takes to notice.
func (e *Engine) letIdleWorkersStart(todo errand) {
	for goal := (taken{e, todo}); !goal.Ready(); {
		if !e.spinner.Spin(goal) {
			runtime.Gosched()
		}
	}
}

type taken struct {
	engine *Engine
	todo   errand
}

func (t taken) Ready() bool { return !t.todo.Unstarted() || !t.engine.anyIdle() }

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

var errOwnKey = fmt.Errorf("%w: a task waits for a child with its own key, and another task of that key is queued between them; "+
	"call the child's function directly, or do not wait for it", deadlock.Err)

// runBound runs a task that no other worker may run. The earlier tasks of its key have to go
// first, which is left until nothing else will do.
func (w *worker) runBound(ctx context.Context, o *order, mode await.Mode) {
	b := &w.Engine.queue
	b.mu.Lock()
	b.collect(w.Slot)
	b.unlock()
	b.PassOn()
	for o.job.Unstarted() && ctx.Err() == nil {
		next := b.nextFor(o, w.Slot)
		if next == nil || mode != await.InlineOnDeadlock && (next != o.job || mode == await.OnSpareWorker) {
			return
		}
		if next != o.job && b.intrudes(next.base().order(), w.Slot) {
			withdraw(o.job, errOwnKey)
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
