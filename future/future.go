// Package future provides results that arrive later.
//
// Pools, threads and actors return a [Future]. [New] makes one by hand, together
// with the [State] that completes it, which can be sent to another thread.
// [Then], [Catch] and [Finally] derive one future from another, and [All],
// [AllSettled], [Race], [Any], [AnyOf] and [AsCompleted] wait for many.
//
// A pending future costs no goroutine, however it is chained or combined.
package future

import (
	"context"
	"errors"
	"fmt"

	"github.com/cloister-go/cloister/internal/await"
)

// ErrCanceled is the outcome of a future that was canceled. It matches
// context.Canceled.
var ErrCanceled = await.ErrCanceled

var errNilFuture = errors.New("future: nil Future; check the error of the call that returned it")

// A Future is a value or an error that is set once. Any number of goroutines may
// await it, any number of times, and all get the same value, not a copy each.
//
// A Future cannot be sent to another thread. Send a [State] instead.
type Future[T any] struct{ inner await.Future[T] }

// Completed returns a future that holds v.
func Completed[T any](v T) *Future[T] {
	f := new(Future[T])
	f.inner.Settle(v, nil)
	return f
}

// Failed returns a future that has failed with err.
func Failed[T any](err error) *Future[T] {
	if err == nil {
		err = errors.New("future: Failed was given a nil error; use Completed for success")
	}
	f := new(Future[T])
	f.inner.Fail(err)
	return f
}

// Await waits for the outcome and returns it. The value is zero if the error is
// not nil. If ctx ends first, Await returns an error that matches ctx.Err() and
// context.Cause(ctx); that ends this wait only, and the work goes on.
//
// A task that awaits a task still queued in its own pool, with no worker idle, runs it there
// and then. If ctx can end without that task's context ending, it does so only when no other
// worker ever could.
func (f *Future[T]) Await(ctx context.Context) (T, error) {
	if f == nil {
		var zero T
		return zero, errNilFuture
	}
	return f.inner.Await(ctx)
}

// Done returns a channel that is closed once the future has its outcome.
//
// Cloister cannot see a wait on that channel. Inside a task or an actor use
// Await or a combinator, which keep nested work and cycles from hanging.
func (f *Future[T]) Done() <-chan struct{} { return f.inner.Done() }

// IsCompleted reports whether the future has its outcome, of whatever kind.
func (f *Future[T]) IsCompleted() bool { return f.inner.Ready() }

// IsCanceled reports whether the future has failed with an error that matches
// context.Canceled.
func (f *Future[T]) IsCanceled() bool {
	return isCanceled(f.inner.Err())
}

// isCanceled runs the error's own methods, which panic if it is a nil pointer.
func isCanceled(err error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, context.Canceled)
}

// Cancel fails a pending future with [ErrCanceled], at once. Work that has not
// started never does, and work that has sees its context end. Cancel does
// nothing to a future that has its outcome.
func (f *Future[T]) Cancel() { f.CancelWith(nil) }

// CancelWith is Cancel with an error that also matches cause.
func (f *Future[T]) CancelWith(cause error) {
	err := ErrCanceled
	if cause != nil {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	f.inner.Cancel(err)
}
