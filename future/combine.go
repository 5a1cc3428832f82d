package future

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/cloister-go/cloister/internal/await"
)

// A Result is the outcome of one of several futures.
type Result[T any] struct {
	Index int // the future's place among the arguments
	Value T
	Err   error
}

// All returns the values of fs, in order, or the first error as soon as there is
// one. Like every combinator, it leaves the other futures running, takes a
// future listed twice as two, and ends as [Future.Await] does if ctx ends.
func All[T any](ctx context.Context, fs ...*Future[T]) ([]T, error) {
	values := make([]T, len(fs))
	var failure error
	err := each(ctx, fs, await.InlineAlways, func(r Result[T]) bool {
		values[r.Index], failure = r.Value, r.Err
		return failure == nil
	})
	if err = after(err, failure); err != nil {
		return nil, err
	}
	return values, nil
}

// AllSettled returns the outcomes of fs, in order. Its error is about the wait
// alone, never about a future.
func AllSettled[T any](ctx context.Context, fs ...*Future[T]) ([]Result[T], error) {
	results := make([]Result[T], len(fs))
	err := each(ctx, fs, await.InlineAlways, func(r Result[T]) bool {
		results[r.Index] = r
		return true
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Race returns the first outcome among fs, value or error. With no futures it
// returns the zero value.
//
// When a task races tasks that are queued in its own pool and no worker is idle, the pool
// starts a spare worker for each, so that they do run side by side. So do [Any] and [AnyOf].
func Race[T any](ctx context.Context, fs ...*Future[T]) (T, error) {
	var first Result[T]
	err := each(ctx, fs, await.OnSpareWorker, func(r Result[T]) bool {
		first = r
		return false
	})
	return first.Value, after(err, first.Err)
}

// Any returns the first value among fs. If all fail, the error matches each of
// theirs. With no futures it returns the zero value.
func Any[T any](ctx context.Context, fs ...*Future[T]) (T, error) {
	values, err := AnyOf(ctx, 1, fs...)
	if err != nil || len(values) == 0 {
		var zero T
		return zero, err
	}
	return values[0], nil
}

// AnyOf returns the first n values among fs, in the order they came, or all of
// them if n exceeds len(fs). If too few succeed, it waits for all, and returns
// the values there are with an error that matches each failure.
func AnyOf[T any](ctx context.Context, n int, fs ...*Future[T]) ([]T, error) {
	if n < 0 {
		return nil, fmt.Errorf("future: AnyOf was asked for %d values; ask for 0 or more", n)
	}
	n = min(n, len(fs))
	values := make([]T, 0, n)
	if n == 0 {
		return values, nil
	}
	mode := await.OnSpareWorker
	if n == len(fs) {
		mode = await.InlineIfBusy // there is no race to win
	}
	var failures []error
	err := each(ctx, fs, mode, func(r Result[T]) bool {
		if r.Err != nil {
			failures = append(failures, r.Err)
		} else {
			values = append(values, r.Value)
		}
		return len(values) < n
	})
	if err == nil && len(values) < n {
		err = errors.Join(failures...)
	}
	return values, err
}

// AsCompleted yields the outcome of each of fs as it comes, starting with those
// that already have one. If the wait ends early, it yields that error once, with
// a Result whose Index is -1, and stops. Otherwise the error is the Result's Err.
func AsCompleted[T any](ctx context.Context, fs ...*Future[T]) iter.Seq2[Result[T], error] {
	return func(yield func(Result[T], error) bool) {
		if err := each(ctx, fs, await.InlineIfBusy, func(r Result[T]) bool { return yield(r, r.Err) }); err != nil {
			yield(Result[T]{Index: -1, Err: err}, err)
		}
	}
}

// each passes outcomes to fn as they come, until it returns false.
func each[T any](ctx context.Context, fs []*Future[T], mode await.Mode, fn func(Result[T]) bool) error {
	if i := slices.Index(fs, nil); i >= 0 {
		return fmt.Errorf("%w (argument %d)", errNilFuture, i)
	}
	emit := func(i int) bool {
		v, err := fs[i].inner.Result()
		return fn(Result[T]{Index: i, Value: v, Err: err})
	}
	set := await.NewSet[int](mode)
	defer set.Close()
	for i, f := range fs {
		if !f.IsCompleted() {
			set.Add(&f.inner.Latch, f.inner.Source, i)
		} else if !emit(i) {
			return nil
		}
	}
	for set.Len() > 0 {
		i, err := set.Next(ctx)
		if err != nil || !emit(i) {
			return err
		}
	}
	return nil
}
