package threadpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
)

// A StreamOption configures a [Stream] or [Pipe].
type StreamOption func(*streamConfig)

type streamConfig struct {
	unordered, live bool
	piped           bool // the source may be an earlier stage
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
// A panic in it is yielded as a *supervision.RemoteException. While it blocks, a [Pipe]
// that is given the stage's results as they are yields its own too. If the pool closes
// meanwhile, the sequence has a second to end before the stream yields [ErrClosed].
//
// On a pinned thread, a sequence that captures an iter.Pull iterator is read as if without
// this option, since the iterator cannot leave its thread.
func WithLiveSource() StreamOption { return func(c *streamConfig) { c.live = true } }

// Stream runs fn on each item of a sequence, which may be endless, and yields the
// results in input order. It reads ahead only as far as its window, on the
// goroutine that ranges over it. Each item is copied before the next is read.
//
// An item that fails, or cannot be copied, yields an [*ItemError] in its place, and the
// stream goes on. If the pool stops taking work, the stream yields the results in
// hand and then that error. If ctx ends, it yields that error. Either ends it.
//
// Ending early, by break or by ctx, withdraws the queued items, ends the contexts
// of the running ones, and waits for those to return. So does a panic in the sequence.
func Stream[A, R any](ctx context.Context, p *Pool, items iter.Seq[A], fn func(context.Context, A) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	if items == nil {
		return Pipe(ctx, p, nil, fn, opts...)
	}
	return newStage(ctx, p, func(yield func(A, error) bool) {
		items(func(item A) bool { return yield(item, nil) })
	}, fn, streamConfig{}, opts)
}

// Pipe is Stream for a sequence that can fail, such as the results of an earlier Stream or Pipe.
// An error in items is yielded in its place as it is, without calling fn. Each stage holds no
// more than its window, so a slow one holds back those before it, and ending the last ends them all.
func Pipe[A, R any](ctx context.Context, p *Pool, items iter.Seq2[A, error], fn func(context.Context, A) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	return newStage(ctx, p, items, fn, streamConfig{piped: true}, opts)
}

func newStage[A, R any](ctx context.Context, p *Pool, items iter.Seq2[A, error], fn func(context.Context, A) (R, error), cfg streamConfig, opts []StreamOption) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		s := &stream[A, R]{streamConfig: cfg, ctx: ctx, taskCtx: ctx, fn: fn, yield: yield}
		for _, opt := range opts {
			if opt != nil {
				opt(&s.streamConfig)
			}
		}
		if err := s.run(p, items); err != nil && !errors.Is(err, errBreak) {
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
	ctx     context.Context // ends the stage
	taskCtx context.Context // the caller's own, since the tasks' children may outlast the stage
	engine  *pool.Engine
	fn      func(context.Context, A) (R, error)
	yield   func(R, error) bool
	open    inFlight[R]
	read    int   // items so far
	err     error // why it reads no more
}

func (s *stream[A, R]) run(p *Pool, items iter.Seq2[A, error]) (err error) {
	if s.engine, err = accepting(s.ctx, p, s.fn == nil); err != nil {
		return err
	}
	if s.engine.Local() {
		if _, err := prepareFunc(new(s.fn)); err != nil {
			return err
		}
	}
	switch {
	case items == nil:
		return errors.New("threadpool: the sequence is nil; pass one")
	case s.window < 0:
		return fmt.Errorf("threadpool: window of %d; use a positive number, or 0 for the default", s.window)
	case s.window == 0:
		s.window = 2 * (s.engine.Workers() + min(s.engine.Bound(), 1024))
	}
	defer s.endWithReader()()
	s.open = inFlight[R]{engine: s.engine, unordered: s.unordered, watched: newWatched[R](), inSet: map[result[R]]struct{}{}}
	defer s.open.stop()

	if s.live && canDetach(items) {
		items = s.detach(items)
	} else if s.piped {
		items = s.asStage(items)
	}
	for item, failure := range items {
		if s.err == nil {
			s.err = s.add(item, failure)
		}
		if s.err != nil {
			break
		}
	}
	if errors.Is(s.err, errBreak) {
		return s.err
	}
	return cmp.Or(s.flush(0), s.err)
}

// add submits an item, unless it has failed already, and yields results until there is room for
// another.
func (s *stream[A, R]) add(item A, err error) error {
	if err := s.engine.Accepting(s.ctx); err != nil {
		return s.engine.Refuse(err)
	}
	r := result[R]{index: passedOn}
	if s.read++; err == nil {
		r.index = s.read - 1
		r.Future, err = pool.Submit(s.taskCtx, s.engine, s.fn, item, true, pool.TaskOptions{})
		if err != nil && s.engine.Accepting(s.ctx) != nil {
			return err
		}
	}
	if err != nil {
		r.Future = new(await.Future[R])
		r.Fail(err)
	}
	s.open.add(r)
	return s.flush(s.window - 1)
}

// flush yields the results that are ready, and waits for more until at most keep are left
// in flight.
func (s *stream[A, R]) flush(keep int) error {
	for n := s.open.len(); n > keep || n > 0 && s.open.ready(); n = s.open.len() {
		if _, err := s.yieldNext(); err != nil {
			return err
		}
	}
	return nil
}

// yieldNext yields the next result, or reports false if a live source's item comes first.
func (s *stream[A, R]) yieldNext() (yielded bool, _ error) {
	if err := park.Reason(s.ctx); err != nil {
		return false, err
	}
	r, err := s.open.next(s.ctx)
	if r.Future == nil {
		return false, err
	}
	v, failure := r.Result()
	if failure != nil && r.index != passedOn {
		failure = &ItemError{Index: r.index, Err: failure}
	}
	if !s.yield(v, failure) {
		err = errBreak
	}
	return true, err
}
