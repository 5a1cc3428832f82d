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
	await.Job
	base() *task
	outcome() *promise.Outcome
	// drop lets go of the argument.
	drop()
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
}

func (t *task) base() *task { return t }

// Unstarted reports whether the task still waits in the queue.
func (t *task) Unstarted() bool { return t.runner.Load() == nil }

// Spinner is that of the pool.
func (t *task) Spinner() *park.Spinner { return t.engine.spinner }

func stuck(t job, search *deadlock.Search) bool {
	if runner := t.base().runner.Load(); runner != nil {
		return runner.Stuck(search) && !t.outcome().Ready()
	}
	return t.base().engine.Stuck(search)
}

// prepare readies a task for the queue.
func (e *Engine) prepare(ctx context.Context, b *task, receipt *deepcopy.Receipt) {
	b.engine = e
	if receipt != nil || e.meters != nil {
		b.meta = &taskMeta{receipt, e.meters.now()}
	}
	b.ctx.Init(ctx)
}

// admit queues t, or else undoes its copy.
func (e *Engine) admit(ctx context.Context, t job, b *task, receipt *deepcopy.Receipt, block bool) error {
	e.prepare(ctx, b, receipt)
	if err := e.queue.Push(ctx, t, block); err != nil {
		b.ctx.Finish()
		receipt.Undo()
		switch {
		case errors.Is(err, queue.ErrFull):
			return ErrQueueFull
		case errors.Is(err, queue.ErrClosed):
			return ErrClosed
		}
		return err
	}
	if receipt != nil {
		resolver.Carry(receipt, t.(deadlock.Source))
		e.recheck() // every worker may be waiting, in the end, for one of those States
	}
	if ctx != context.Background() {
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
func (t *task) enter(s *Slot) (started time.Duration) {
	if t.meta == nil {
		return 0
	}
	resolver.Deliver(t.meta.receipt, s.caller)
	t.meta.receipt = nil
	return t.engine.meters.began(t.meta.sent)
}

// finish counts a task that has run. It reports whether the caller is to publish the
// outcome, which it is not if the task was canceled meanwhile.
func (t *task) finish(outcome *promise.Outcome, s *Slot, started time.Duration, err error) bool {
	if t.meta != nil {
		t.engine.meters.ended(started)
	}
	t.ctx.Finish()
	first := outcome.Claim()
	if first {
		s.count(err)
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
	}
	if b.ctx.Finish(); t.outcome().Claim() {
		b.engine.counters.canceled.Add(1)
		t.outcome().Publish(err)
	}
}

// cancel fails a task that has no outcome yet, queued or running.
func cancel(t job, cause error) {
	if b := t.base(); !withdraw(t, cause) && t.outcome().Claim() {
		b.engine.counters.canceled.Add(1)
		b.ctx.Cancel(cause)
		t.outcome().Publish(cause)
	}
}
