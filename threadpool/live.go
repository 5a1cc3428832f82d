package threadpool

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/supervision"
)

// A reading is one request to a live source. It has its outcome when the source has answered, or
// else when a stage that waits for it has to end.
type reading struct {
	promise.Outcome
	reader *await.Goroutine
}

var errInterrupted = errors.New("interrupted")

// Wake implements park.Waker, for whatever ends a stage.
func (r *reading) Wake() { r.Settle(errInterrupted) }

// closeGrace is how long a source has to end once the pool has closed. Many programs end the one and
// close the other at the same moment, which is no error.
const closeGrace = time.Second

// afterGrace is a reading as the watcher of a pool's closing.
type afterGrace struct{ *reading }

func (g afterGrace) Wake() { time.AfterFunc(closeGrace, g.reading.Wake) }

// An arrival is the next item of a live source, or its end.
type arrival[A any] struct {
	reading
	item    A
	itemErr error
	more    bool
	err     error // why the source ended
}

// canDetach reports whether items can be read on another goroutine. The runtime aborts if
// an iter.Pull iterator leaves the pinned thread that it was made on.
func canDetach[A any](items iter.Seq2[A, error]) bool {
	m := mailbox.Current()
	return m == nil || !m.Pinned() || !closure.HoldsPull(items)
}

// detach reads items on another goroutine, and yields the stream's results while it waits
// for one. If it ends early, it says why in s.err.
func (s *stream[A, R]) detach(items iter.Seq2[A, error]) iter.Seq2[A, error] {
	return func(yield func(A, error) bool) {
		requests := make(chan *arrival[A], 1)
		defer close(requests)
		reader := await.NewGoroutine("the source of a Stream")
		reader.Maker = await.MakerOf(park.Current()) // so that it can use the pool as this code can
		if s.piped {
			wanted, cancel := context.WithCancel(context.Background())
			defer cancel()
			reader.Wanted = wanted
		}
		reader.Go(func() { feed(items, requests) })
		for {
			next := &arrival[A]{reading: reading{reader: reader}}
			requests <- next
			if !s.goOnDuring(&next.reading) {
				return
			}
			if s.err = next.err; !next.more || !yield(next.item, next.itemErr) {
				return
			}
		}
	}
}

// yieldDuring yields results until r has its outcome, and returns an error if the stage is to end. When
// it has none left it passes the wait to the next stage, whose results would otherwise be held back.
func (s *stream[A, R]) yieldDuring(r *reading) error {
	if s.open.len() > 0 {
		s.open.watched.Add(&r.Latch, r.reader, result[R]{})
		for s.open.len() > 0 {
			if yielded, err := s.yieldNext(); err != nil || !yielded {
				return err
			}
		}
		s.open.unwatch()
	}

	onClose := &park.Link{Waker: afterGrace{r}}
	s.engine.Closing().Notify(onClose)
	defer s.engine.Closing().Unwatch(onClose)
	if next := stageBehind(s.yield); next != nil {
		defer context.AfterFunc(s.ctx, r.Wake)()
		if !next.goOnDuring(r) {
			return errBreak
		}
	} else if err := await.Until(s.ctx, &r.Latch, r.reader, deadlock.ForReply); err != nil {
		return err
	}
	if r.Err() != nil {
		return s.engine.Accepting(s.ctx) // nil if it is an earlier stage that has to end
	}
	return nil
}

// feed answers each request with the next item. It stays inside the sequence's yield until
// the following request, by when the item has been copied.
func feed[A any](items iter.Seq2[A, error], requests <-chan *arrival[A]) {
	next := <-requests
	defer func() {
		if next != nil {
			next.Settle(nil)
		}
	}()
	fault.Run(func() {
		for item, err := range items {
			next.item, next.itemErr, next.more = item, err, true
			next.Settle(nil)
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
