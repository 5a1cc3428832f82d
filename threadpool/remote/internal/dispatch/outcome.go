package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
)

// This file has the ways in which a task leaves a Flight.

// AppendTook appends the start of an outcome's body: how long the task kept its worker.
// The payload follows.
func AppendTook(buf []byte, took time.Duration) []byte {
	return transport.AppendNumber(buf, uint64(took))
}

// Begin implements transport.Handler. When a task's outcome begins to arrive, its
// argument is released, so that the result can have that memory.
func (f *Flight) Begin(h transport.Header) {
	if h.Kind == transport.Returned && h.Size > MaxAheadSize && f.Config.Retries == 0 {
		if i, ok := f.find(h.Number); ok {
			f.tasks[i].release()
		}
	}
}

func (t *task) release() {
	if t.call != nil {
		t.call.Release()
		t.call = nil
	}
}

// Settle ends the task that an outcome is about. report is told of a panic first.
func (f *Flight) Settle(h transport.Header, body []byte, report func(*supervision.RemoteException)) error {
	fields := transport.Fields{Rest: body}
	took := max(time.Duration(fields.Number()), 1)
	i, ok := f.find(h.Number)
	if !ok || !h.Kind.IsOutcome() || fields.Err() != nil {
		return transport.ErrProtocol
	}
	if h.Kind == transport.Declined {
		f.Stalled = true
		f.giveBack(i)
		return nil
	}
	t, running := f.remove(i)
	pace := f.pace(t.kind)
	*pace = max(took, *pace-*pace/8) // one long run is remembered for a while
	f.Stalled, f.used = false, true
	if t.release(); t.request == nil {
		return nil
	}
	if !running {
		t.request.Start()
	}
	if transport.CatchUp(t.request.Context()); h.Kind == transport.Returned {
		t.request.Finish(fields.Rest, nil)
		return nil
	}
	err := f.Config.Codec.DecodeError(h.Kind, fields.Rest)
	if ex, ok := err.(*supervision.RemoteException); ok && h.Kind == transport.Panicked { //nolint:errorlint // never wrapped
		report(ex)
	}
	if t.unwanted() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, t.unwanted()) {
		err = t.interruption() // the worker knew only that its context had ended
	}
	t.request.Finish(nil, err)
	return nil
}

var errInterrupted = fmt.Errorf("threadpool: the pool was shut down while the task was running: %w", await.ErrCanceled)

// interruption is unwanted, for a task that has started. pool.ErrCanceled would say that it had not.
func (t *task) interruption() error {
	if errors.Is(t.unwanted(), pool.ErrCanceled) {
		return errInterrupted
	}
	return t.unwanted()
}

// Report counts a panic or a crash in the named place, and tells the pool's panic handler.
// The peer is not served meanwhile, so a handler that waits for the pool is left behind
// after the grace period.
func (f *Flight) Report(where string, ex *supervision.RemoteException) {
	f.Slot.CountPanic()
	f.Slot.StopWaiting()
	reporting, done := context.WithTimeout(context.Background(), f.Config.Grace)
	go func() {
		defer done()
		f.Config.Pool.Reporter.Report(where, ex) // which logs a handler that fails
	}()
	<-reporting.Done()
}

// GiveBack returns the tasks from the given id on to the pool's queue. They must be known
// never to start.
func (f *Flight) GiveBack(from uint64) {
	// Each goes to the front, so the last goes first.
	for len(f.tasks) > 0 && f.tasks[len(f.tasks)-1].id >= from {
		f.giveBack(len(f.tasks) - 1)
	}
}

func (f *Flight) giveBack(i int) {
	if t, _ := f.remove(i); t.request != nil {
		if err := cmp.Or(t.unwanted(), park.Reason(t.request.Context())); err != nil {
			t.request.Withdraw(err)
		} else {
			t.request.Return()
		}
	}
}

// Abandon stops waiting for an overdue task, and fails it with what became of it. The task
// stays in the flight, since it still keeps a worker.
func (f *Flight) Abandon(id uint64, fate string) {
	if i, ok := f.find(id); ok {
		t := &f.tasks[i]
		t.request.Withdraw(fmt.Errorf("%w (the task did not return within %v, %s)", t.interruption(), f.Config.Grace, fate))
		t.request = nil
	}
}

// Lose fails the tasks that are left with err, or retries them. They may have run.
func (f *Flight) Lose(err error) {
	f.promote(len(f.tasks))
	for len(f.tasks) > 0 {
		f.used = true
		switch t, _ := f.remove(len(f.tasks) - 1); {
		case t.request == nil:
		case t.request.Attempts < f.Config.Retries && t.unwanted() == nil:
			t.request.Attempts++
			t.request.Return()
		default:
			t.request.Finish(nil, err)
		}
	}
}
