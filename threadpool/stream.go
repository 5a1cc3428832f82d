package threadpool

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// A StreamOption configures a [Stream].
type StreamOption func(*streamConfig)

type streamConfig struct {
	unordered, live bool
	window          int
}

// WithUnordered yields results as they complete rather than in input order.
func WithUnordered() StreamOption { return func(c *streamConfig) { c.unordered = true } }

// WithWindow bounds the items that have been read and whose results have not been
// yielded. The default, and 0, is twice the workers and the queue size together,
// with the queue counted as at most 1,024.
func WithWindow(n int) StreamOption { return func(c *streamConfig) { c.window = n } }

// WithLiveSource is for a sequence that blocks between items, such as one that
// reads a channel or a socket. It is read on a goroutine of its own, so results
// are yielded while it waits. It therefore runs alongside the loop body, and if
// the loop ends while it is blocked, the item that it next produces is discarded.
// A panic in it is yielded as a *supervision.RemoteException.
func WithLiveSource() StreamOption { return func(c *streamConfig) { c.live = true } }

// Stream runs fn on each item of a sequence, which may be endless, and yields the
// results in input order. It reads ahead only as far as its window, on the
// goroutine that ranges over it. Each item is copied before the next is read.
//
// An item that fails, or cannot be copied, yields its error in its place, and the
// stream goes on. If the pool stops taking work, the stream yields the results in
// hand and then that error. If ctx ends, it yields that error. Either ends it.
//
// Ending early, by break or by ctx, withdraws the queued items, ends the contexts
// of the running ones, and waits for those to return.
func Stream[A, R any](ctx context.Context, p *Pool, items iter.Seq[A], fn func(context.Context, A) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		s := &stream[A, R]{pool: p, fn: fn, yield: yield}
		for _, opt := range opts {
			if opt != nil {
				opt(&s.streamConfig)
			}
		}
		if err := s.run(ctx, items); err != nil && !errors.Is(err, errBreak) {
			var zero R
			yield(zero, err)
		}
		runtime.KeepAlive(p)
	}
}

// errBreak says that the loop over a stream has ended.
var errBreak = errors.New("break")

type stream[A, R any] struct {
	streamConfig
	pool   *Pool
	engine *pool.Engine
	ctx    context.Context
	fn     func(context.Context, A) (R, error)
	yield  func(R, error) bool
	open   inFlight[R]
}

func (s *stream[A, R]) run(ctx context.Context, items iter.Seq[A]) (err error) {
	if s.engine, err = check(ctx, s.pool, s.fn, s.fn == nil); err != nil {
		return err
	}
	switch {
	case items == nil:
		return errors.New("threadpool: the sequence is nil; pass one")
	case s.window < 0:
		return fmt.Errorf("threadpool: window of %d; use a positive number, or 0 for the default", s.window)
	case s.window == 0:
		s.window = 2 * (s.engine.Crew.Workers() + min(s.engine.Bound(), 1024))
	}
	if s.open = new(inOrder[R]); s.unordered {
		s.open = &asCompleted[R]{crew: s.engine.Crew, workers: 1, watched: promise.NewSet[*future.Future[R]](promise.Wary)}
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(ctx)
	defer s.stop(cancel)

	if s.live {
		items = s.detach(items, &err)
	}
	for item := range items {
		if err = s.add(item); err != nil {
			break
		}
	}
	if errors.Is(err, errBreak) {
		return err
	}
	if drainErr := s.flush(0); drainErr != nil {
		return drainErr
	}
	return err
}

// add submits an item, and yields results until there is room for another.
func (s *stream[A, R]) add(item A) error {
	f, err := Submit(s.ctx, s.pool, s.fn, item)
	if err != nil {
		if s.engine.Accepting(s.ctx) != nil {
			return err
		}
		f = future.Failed[R](err)
	}
	s.open.add(f)
	return s.flush(s.window - 1)
}

// flush yields the results that are ready, and waits for more until at most keep
// are left in flight.
func (s *stream[A, R]) flush(keep int) error {
	for n := s.open.len(); n > keep || n > 0 && s.open.ready(); n-- {
		if err := wait.Reason(s.ctx); err != nil {
			return err
		}
		if err := s.yieldNext(s.ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream[A, R]) yieldNext(ctx context.Context) error {
	f, err := s.open.next(ctx)
	if err == nil && !s.yield((*promise.Of[R])(f).Result()) {
		return errBreak
	}
	return err
}

// stop ends the work in flight. With their context ended, queued tasks are
// withdrawn without running.
func (s *stream[A, R]) stop(cancel context.CancelFunc) {
	cancel()
	for range s.open.len() {
		if _, err := s.open.next(context.Background()); err != nil {
			return // the task waits for this very caller
		}
	}
}
