package future

import (
	"context"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/supervision"
)

// A derivation is the work behind a derived future: first its parent's, then the callback.
type derivation[T, U any] struct {
	out     Future[U]
	step    atomic.Pointer[step[T, U]] // nil once the callback has started or been released
	runner  deadlock.Source            // the goroutine or actor that runs the callback
	finally bool
}

// A step is a callback that has yet to run, and all that the derived future can then let go of.
type step[T, U any] struct {
	*derivation[T, U]
	parent *await.Future[T]
	fn     func(T, error) (U, error)

	// One of these is set.
	onGoroutine *park.Link
	inTurn      *await.Callback
}

func derive[T, U any](f *Future[T], finally bool, fn func(T, error) (U, error)) *Future[U] {
	if f == nil {
		return Failed[U](errNilFuture)
	}
	d := &derivation[T, U]{finally: finally}
	d.out.inner.Source = d
	s := &step[T, U]{derivation: d, parent: &f.inner, fn: fn}
	d.step.Store(s)
	if turn := await.TurnOf(park.Current(), true); turn != nil {
		d.runner, s.inTurn = turn, &await.Callback{Lasting: finally}
		turn.Attach(s.inTurn, &f.inner.Latch, s)
	} else {
		callbacks := f.inner.Callbacks()
		d.runner, s.onGoroutine = callbacks, callbacks.Link(s.runOnGoroutine)
		f.inner.Notify(s.onGoroutine)
	}
	return &d.out
}

func (s *step[T, U]) runOnGoroutine() {
	fault.Run(s.Run, func(ex *supervision.RemoteException) {
		fault.Reporter(nil).Report("a future's callback", ex)
		s.Failed(ex)
	})
}

// Run, Failed and Drop implement await.Task.
func (s *step[T, U]) Run() {
	if s.step.Swap(nil) != nil {
		s.out.inner.Settle(s.fn(s.parent.Result()))
	}
}

func (s *step[T, U]) Failed(ex *supervision.RemoteException) {
	var earlier error
	if s.finally {
		earlier = s.parent.Err()
	}
	s.out.inner.Fail(after(ex, earlier))
}

func (s *step[T, U]) Drop(why error) {
	s.step.Store(nil)
	s.out.inner.Fail(why)
}

func (d *derivation[T, U]) Cancel(cause error) {
	if !d.finally {
		switch s := d.step.Swap(nil); {
		case s == nil:
		case s.inTurn != nil:
			s.inTurn.Cancel()
		default:
			s.parent.Unwatch(s.onGoroutine)
		}
	}
	d.out.inner.Fail(cause)
}

// source returns what the derived future is waiting for now, or nil.
func (d *derivation[T, U]) source() deadlock.Source {
	if s := d.step.Load(); s != nil && !s.parent.Ready() {
		return s.parent.Source
	}
	return d.runner
}

func (d *derivation[T, U]) Stuck(s *deadlock.Search) bool {
	source := d.source()
	return source != nil && source.Stuck(s) && !d.out.IsCompleted()
}

// Queued offers an actor its own callback, as soon as that can run.
func (d *derivation[T, U]) Queued(caller *park.Caller, hops int) (await.Job, bool) {
	job, direct := await.Queued(d.source(), caller, hops)
	s := d.step.Load()
	switch turn, ok := d.runner.(*await.Turn); {
	case s == nil || !ok || turn.Caller() != caller:
		return job, direct
	case job != nil:
		return ownCallback{job, s.inTurn}, direct
	case s.inTurn.Runnable():
		return ownCallback{nil, s.inTurn}, true
	}
	return nil, false
}

// An ownCallback is the Job of an actor that waits for its own callback.
type ownCallback struct {
	before   await.Job // what the callback is waiting for in turn, or nil
	callback *await.Callback
}

func (j ownCallback) Offer(ctx context.Context, caller *park.Caller, mode await.Mode) {
	if j.before != nil {
		j.before.Offer(ctx, caller, mode)
	}
	j.callback.RunNow()
}
