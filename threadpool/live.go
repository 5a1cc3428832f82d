package threadpool

import (
	"context"
	"iter"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/supervision"
)

// An arrival is the next item of a live source, or its end.
type arrival[A any] struct {
	promise.Latch
	item    A
	itemErr error
	more    bool
	err     error // why the source ended
}

// markLive returns results in a form that isLive knows. Inlining would give each caller other code.
//
//go:noinline
func markLive[R any](results iter.Seq2[R, error]) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) { results(yield) }
}

// isLive reports whether items are the results of a stage that has a live source, and so block too.
func isLive[A any](items iter.Seq2[A, error]) bool {
	return items != nil && pool.CodeOf(items) == pool.CodeOf(markLive[A](nil))
}

// endWithNextStage has a stage that is read on a later one's goroutine end when that does.
func (s *stream[A, R]) endWithNextStage() (release func()) {
	wanted := await.WantedOf(park.Current())
	if wanted == nil {
		return func() {}
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(s.ctx)
	stop := context.AfterFunc(wanted, cancel)
	return func() {
		stop()
		cancel()
	}
}

// canDetach reports whether items can be read on another goroutine. The runtime aborts if
// an iter.Pull iterator leaves the pinned thread that it was made on.
func canDetach[A any](items iter.Seq2[A, error]) bool {
	m := mailbox.Current()
	return m == nil || !m.Pinned() || !closure.HoldsPull(items)
}

// detach reads items on another goroutine, and yields the stream's results while it waits
// for one. If it ends early, it says why in *failure.
func (s *stream[A, R]) detach(items iter.Seq2[A, error], failure *error) iter.Seq2[A, error] {
	return func(yield func(A, error) bool) {
		reader := await.NewGoroutine("the source of a Stream")
		var ended promise.Latch
		if isLive(items) { // an earlier stage can be ended, and so can be waited for
			wanted, cancel := context.WithCancel(context.Background())
			reader.Wanted = wanted
			defer await.Outlast(&ended, reader)
			defer cancel()
		}
		requests := make(chan *arrival[A], 1)
		defer close(requests)
		reader.Maker = await.MakerOf(park.Current()) // so that it can use the pool as this code can
		reader.Go(func() {
			defer ended.Open()
			feed(items, requests)
		})
		for {
			next := new(arrival[A])
			s.open.watched.Add(&next.Latch, reader, result[R]{})
			requests <- next
			for yielded := true; yielded; {
				if yielded, *failure = s.yieldNext(); *failure != nil {
					return
				}
			}
			if *failure = next.err; !next.more || !yield(next.item, next.itemErr) {
				return
			}
		}
	}
}

// feed answers each request with the next item. It stays inside the sequence's yield until
// the following request, by when the item has been copied.
func feed[A any](items iter.Seq2[A, error], requests <-chan *arrival[A]) {
	next := <-requests
	defer func() {
		if next != nil {
			next.Open()
		}
	}()
	fault.Run(func() {
		for item, err := range items {
			next.item, next.itemErr, next.more = item, err, true
			next.Open()
			if next = <-requests; next == nil {
				return
			}
		}
	}, func(ex *supervision.RemoteException) {
		if fault.Reporter(nil).Report("the source of a Stream", ex); next != nil {
			next.err = ex
		}
	})
}
