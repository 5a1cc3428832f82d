package future

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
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
// Canceling a derived future leaves f alone.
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

// A link is the Producer of a derived future. Waiting for it is waiting for its
// source, until that has an outcome.
type link struct {
	promise.Unaided
	own    *promise.Core
	source atomic.Pointer[promise.Core]
}

func (l *link) Abort(cause error) { l.own.Fail(cause) }

func (l *link) Assist(party *wait.Party, need promise.Need) bool {
	source := l.source.Load()
	return source != nil && source.Assist(party, need)
}

func (l *link) Stuck(stuck wait.Probe) bool {
	source := l.source.Load()
	return source != nil && source.Stuck(stuck)
}

// Spinner is nil, since the callback needs a processor.
func (l *link) Spinner() *wait.Spinner { return nil }

func derive[T, U any](f *Future[T], finally bool, fn func(T, error) (U, error)) *Future[U] {
	if f == nil {
		return Failed[U](errNilFuture)
	}
	out := new(Future[U])
	l := &link{own: out.core()}
	l.source.Store(f.core())
	out.core().Producer = l

	f.core().OnDone(func() {
		l.source.Store(nil)
		if out.IsCompleted() && !finally {
			return
		}
		v, err := f.inner().Result()
		fault.Run(func() { out.inner().Settle(fn(v, err)) }, func(ex *supervision.RemoteException) {
			fault.Reporter(nil).Report("a future's callback", ex)
			if !finally {
				err = nil
			}
			out.core().Fail(after(ex, err))
		})
	})
	return out
}
