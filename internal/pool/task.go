package pool

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// A job is one submitted call, whatever its types.
type job interface {
	entry
	errand
	await.Job
	base() *task
	outcome() *promise.Outcome
	// drop lets go of the argument.
	drop()
	// code returns the address of the function, which has not been dropped.
	code() uintptr
	// execute runs the call, which has started.
	execute(w *worker)
}

// A task is the part of a job that does not depend on its types.
//
// runner decides its fate: whoever swaps a slot in runs it, and whoever swaps withdrawn in
// fails it. Its outcome is claimed separately, since a running task can be canceled.
type task struct {
	engine *Engine
	meta   *taskMeta // nil for most
	runner atomic.Pointer[Slot]
	ctx    taskctx.Context
}

var withdrawn = new(Slot)

// taskMeta is what a few tasks carry from the sender to the worker.
type taskMeta struct {
	receipt *deepcopy.Receipt // the States that moved with the argument
	sent    time.Duration     // by park.Now, if tasks are being timed
	limit   *timeLimit
	order
}

// order returns nil for a task that has no options.
func (t *task) order() *order {
	if t.meta == nil || t.meta.TaskOptions == (TaskOptions{}) {
		return nil
	}
	return &t.meta.order
}

// expire implements limited.
func (m *taskMeta) expire(err error) {
	if t := m.job.base(); m.job.outcome().Claim() {
		t.runner.Load().count(err)
		t.engine.meters.completed(tallyOf(err))
		t.ctx.Cancel(err)
		m.job.outcome().Publish(err)
	}
}

// abandon implements limited.
func (m *taskMeta) abandon() { m.job.base().engine.queue.release(&m.order, nil) }

func (t *task) base() *task { return t }

// Unstarted reports whether the task still waits in the queue.
func (t *task) Unstarted() bool { return t.runner.Load() == nil }

// Spinner is that of the pool.
func (t *task) Spinner() *park.Spinner { return t.engine.spinner }

func stuck(t job, search *deadlock.Search) bool {
	if runner := t.base().runner.Load(); runner != nil {
		return runner.Stuck(search) && !t.outcome().Ready()
	}
	if o := t.base().order(); o.bound() {
		return t.base().engine.boundStuck(o, search)
	}
	return t.base().engine.Stuck(search)
}

// prepare readies a task for the queue.
func (e *Engine) prepare(ctx context.Context, t job, b *task, receipt *deepcopy.Receipt) {
	b.engine = e
	if b.meta == nil && (receipt != nil || e.watched) {
		b.meta = new(taskMeta)
	}
	if m := b.meta; m != nil {
		m.receipt, m.sent, m.job = receipt, e.meters.now(), t
	}
	b.ctx.Init(ctx)
}

// admit queues t, or else undoes its copy.
func (e *Engine) admit(ctx context.Context, t job, b *task, receipt *deepcopy.Receipt, block bool) error {
	e.prepare(ctx, t, b, receipt)
	var err error
	if o := b.order(); o == nil {
		err = e.queue.Push(ctx, t, block)
	} else {
		if o.Keyed {
			e.noteSubmitter(o)
		}
		err = e.queue.pushOrdered(ctx, o, block)
	}
	if err != nil {
		b.ctx.Finish()
		receipt.Undo()
		switch {
		case errors.Is(err, queue.ErrFull):
			err = ErrQueueFull
		case errors.Is(err, queue.ErrClosed):
			err = ErrClosed
		}
		return e.Refuse(err)
	}
	if receipt != nil {
		resolver.Carry(receipt, t.(deadlock.Source))
		e.recheck() // every worker may be waiting, in the end, for one of those States
	}
	if !taskctx.IsBackground(ctx) {
		e.armSweeper()
	}
	return nil
}

// begin starts, for s, a task that has been taken from the queue, and reports whether it is
// to run.
func begin(t job, b *task, s *Slot) bool {
	if b.ctx.Err() != nil {
		reject(t, park.Reason(&b.ctx))
		return false
	}
	if !b.runner.CompareAndSwap(nil, s) {
		b.engine.addTombstones(-1)
		return false
	}
	s.setBusy(true)
	return true
}

// enter hands a task that has started to its worker, and returns the time for finish.
func (t *task) enter(w *worker) (started time.Duration) {
	if w.labels.apply(&t.ctx); t.meta == nil {
		return 0
	}
	resolver.Deliver(t.meta.receipt, w.caller)
	t.meta.receipt, t.meta.limit = nil, w.startLimit(t.meta)
	w.countTask()
	return t.engine.meters.began(t.meta.sent)
}

// finish counts a task that has run. It reports whether the caller is to publish the
// outcome, which it is not if the task was canceled meanwhile.
func (t *task) finish(outcome *promise.Outcome, s *Slot, started time.Duration, err error) bool {
	if t.meta != nil {
		_ = t.meta.limit.stop() // which has claimed the outcome if it was too late
		t.engine.meters.ended(started)
		t.engine.queue.release(&t.meta.order, s)
	}
	t.ctx.Finish()
	first := outcome.Claim()
	if first {
		if s.count(err); t.meta != nil {
			t.engine.meters.completed(tallyOf(err))
		}
	}
	return first
}

// reject fails a task that has been taken from the queue and not started.
func reject(t job, err error) {
	if t.base().runner.CompareAndSwap(nil, withdrawn) {
		discard(t, err)
	} else {
		t.base().engine.addTombstones(-1)
	}
}

// withdraw fails a task that is in the queue, and reports whether it still was.
func withdraw(t job, err error) bool {
	if !t.base().runner.CompareAndSwap(nil, withdrawn) {
		return false
	}
	t.base().engine.leaveTombstone()
	discard(t, err)
	return true
}

// discard ends a task that will never run.
func discard(t job, err error) {
	b := t.base()
	if t.drop(); b.meta != nil {
		resolver.Abandon(b.meta.receipt)
		b.engine.queue.release(&b.meta.order, nil)
	}
	if b.ctx.Finish(); t.outcome().Claim() {
		b.engine.countCanceled()
		t.outcome().Publish(err)
	}
}

// cancel fails a task that has no outcome yet, queued or running.
func cancel(t job, cause error) {
	if b := t.base(); !withdraw(t, cause) && t.outcome().Claim() {
		b.engine.countCanceled()
		b.ctx.Cancel(cause)
		t.outcome().Publish(cause)
	}
}
