package future

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/supervision"
)

var errNilCallback = errors.New("future: nil callback; pass a function")

// Then returns a future of what fn makes of f's value. If f fails, fn is skipped
// and the error passes through.
//
// The callbacks of Then, [Catch] and [Finally] belong to the caller: they may
// capture variables, and nothing is copied. Those of one future run one at a
// time, in the order attached, on an ordinary goroutine. One that panics fails
// the derived future with a *supervision.RemoteException, and is logged.
// Canceling a derived future leaves f alone, and releases fn.
func Then[T, U any](f *Future[T], fn func(T) (U, error)) *Future[U] {
	if fn == nil {
		return Failed[U](errNilCallback)
	}
	return derive(f, false, func(v T, err error) (U, error) {
		if err != nil {
			var zero U
			return zero, err
		}
		return fn(v)
	})
}

// Catch returns a future of what fn makes of f's error. If f succeeds, fn is
// skipped and the value passes through.
func Catch[T any](f *Future[T], fn func(error) (T, error)) *Future[T] {
	if fn == nil {
		return Failed[T](errNilCallback)
	}
	return derive(f, false, func(v T, err error) (T, error) {
		if err == nil {
			return v, nil
		}
		return fn(err)
	})
}

// Finally calls fn when f has its outcome, even if the returned future has been
// canceled, and then passes that outcome on. If fn fails, so does the returned
// future, with an error that also matches f's.
func Finally[T any](f *Future[T], fn func() error) *Future[T] {
	if fn == nil {
		return Failed[T](errNilCallback)
	}
	return derive(f, true, func(v T, err error) (T, error) {
		return v, after(fn(), err)
	})
}

// after combines a callback's own error with the one that came before it.
func after(own, earlier error) error {
	switch {
	case own == nil:
		return earlier
	case earlier == nil:
		return own
	}
	return fmt.Errorf("%w (after: %w)", own, earlier)
}

// A derivation is the work behind a derived future: first its parent's, then the callback.
type derivation[T, U any] struct {
	out       Future[U]
	parent    atomic.Pointer[await.Future[T]] // nil once the callback is due or canceled
	callback  atomic.Pointer[park.Link]       // likewise
	callbacks *await.Callbacks
	finally   bool
}

func derive[T, U any](f *Future[T], finally bool, fn func(T, error) (U, error)) *Future[U] {
	if f == nil {
		return Failed[U](errNilFuture)
	}
	d := &derivation[T, U]{callbacks: f.inner.Callbacks(), finally: finally}
	d.out.inner.Source = d
	d.parent.Store(&f.inner)
	callback := d.callbacks.Link(func() { d.run(fn) })
	d.callback.Store(callback)
	f.inner.Notify(callback)
	return &d.out
}

// release lets go of the parent and the callback, and returns them to its first caller.
func (d *derivation[T, U]) release() (parent *await.Future[T], callback *park.Link) {
	if parent = d.parent.Swap(nil); parent != nil {
		callback = d.callback.Swap(nil)
	}
	return parent, callback
}

func (d *derivation[T, U]) run(fn func(T, error) (U, error)) {
	parent, _ := d.release()
	out := &d.out.inner
	if parent == nil {
		return
	}
	v, err := parent.Result()
	fault.Run(func() { out.Settle(fn(v, err)) }, func(ex *supervision.RemoteException) {
		fault.Reporter(nil).Report("a future's callback", ex)
		if !d.finally {
			err = nil
		}
		out.Fail(after(ex, err))
	})
}

func (d *derivation[T, U]) Cancel(cause error) {
	if !d.finally {
		if parent, callback := d.release(); parent != nil {
			parent.Unwatch(callback)
		}
	}
	d.out.inner.Fail(cause)
}

// source returns what the derived future is waiting for now, or nil.
func (d *derivation[T, U]) source() deadlock.Source {
	if parent := d.parent.Load(); parent != nil && !parent.Ready() {
		return parent.Source
	}
	return d.callbacks
}

func (d *derivation[T, U]) Stuck(s *deadlock.Search) bool {
	source := d.source()
	return source != nil && source.Stuck(s) && !d.out.IsCompleted()
}

func (d *derivation[T, U]) Queued(caller *park.Caller, hops int) (await.Job, bool) {
	return await.Queued(d.source(), caller, hops)
}
