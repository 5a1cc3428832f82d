package future

import (
	"errors"
	"fmt"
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
//
// A callback that an actor attaches runs in that actor's turn instead, so it may
// use the actor's state: between messages, or while the actor awaits the derived
// future. Its panic is the actor's failure. If the actor stops or restarts first,
// it never runs, and the derived future fails with actor.ErrStopped. A [Finally]
// callback does still run.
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
