package threadpool

import (
	"context"
	"errors"
	"iter"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// An arrival is the next item of a live source, or its end.
type arrival[A any] struct {
	item A
	more bool
	err  error
}

// detach reads items on another goroutine, and yields the stream's results while
// it waits for one. If it ends early, it says why in *failure.
func (s *stream[A, R]) detach(items iter.Seq[A], failure *error) iter.Seq[A] {
	return func(yield func(A) bool) {
		// Each request is a context to wait for results under, which the arrival ends.
		requests := make(chan context.CancelFunc, 1)
		arrivals := make(chan arrival[A], 1)
		defer close(requests)
		go feed(items, requests, arrivals)
		for {
			untilArrival, arrived := context.WithCancel(s.ctx)
			requests <- arrived
			*failure = s.yieldUntil(untilArrival)
			arrived()
			if *failure != nil {
				return
			}
			next := <-arrivals
			if *failure = next.err; !next.more || !yield(next.item) {
				return
			}
		}
	}
}

// yieldUntil yields results until ctx, a child of the stream's, ends.
func (s *stream[A, R]) yieldUntil(ctx context.Context) error {
	for s.open.len() > 0 && ctx.Err() == nil {
		if err := s.yieldNext(ctx); errors.Is(err, errBreak) || err != nil && ctx.Err() == nil {
			return err
		}
	}
	wait.For(ctx)
	return wait.Reason(s.ctx)
}

// feed answers each request with the next item. It stays inside the sequence's
// yield until the following request, by when the item has been copied.
func feed[A any](items iter.Seq[A], requests <-chan context.CancelFunc, arrivals chan<- arrival[A]) {
	arrived, open := <-requests
	var last arrival[A]
	defer func() {
		if open {
			arrivals <- last
			arrived()
		}
	}()
	fault.Run(func() {
		for item := range items {
			arrivals <- arrival[A]{item: item, more: true}
			arrived()
			if arrived, open = <-requests; !open {
				return
			}
		}
	}, func(ex *supervision.RemoteException) {
		fault.Reporter(nil).Report("the source of a Stream", ex)
		last.err = ex
	})
}
