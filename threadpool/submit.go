package threadpool

import (
	"context"
	"errors"
	"runtime"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/futures"
	"github.com/cloister-go/cloister/internal/pool"
)

var errNilTask = errors.New("threadpool: the task is nil; pass a function")

// Submit queues fn(arg) and returns its future. It copies arg, and what fn captures,
// before it returns (see transfer.Use), and waits while the queue is full. If it returns
// an error, the task was not accepted and nothing has changed.
//
// fn's context derives from ctx, and also ends when the future is canceled. If either
// happens while the task is queued, it never starts. Otherwise the context ends once fn
// has returned and no work that was submitted under it needs it any longer.
//
// A task that submits to its own pool does not wait for room, since it may be the one
// that has to make it.
func Submit[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A, opts ...TaskOption) (*future.Future[R], error) {
	return submit(ctx, p, fn, arg, true, opts)
}

// TrySubmit is Submit, but returns [ErrQueueFull] instead of waiting.
func TrySubmit[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A, opts ...TaskOption) (*future.Future[R], error) {
	return submit(ctx, p, fn, arg, false, opts)
}

// Go is [Submit] for a function that needs no argument, such as a closure.
func Go[R any](ctx context.Context, p *Pool, fn func(context.Context) (R, error), opts ...TaskOption) (*future.Future[R], error) {
	e, err := accepting(ctx, p, fn == nil)
	if err != nil {
		return nil, err
	}
	options, err := combine(opts)
	if err != nil {
		return nil, err
	}
	f, err := pool.Go(ctx, e, fn, options)
	runtime.KeepAlive(p)
	return futures.Wrap(f), err
}

// accepting returns p's engine, if that would accept a task under ctx.
func accepting(ctx context.Context, p *Pool, nilTask bool) (*pool.Engine, error) {
	e := p.engine()
	switch {
	case e == nil:
		return nil, errNoPool
	case nilTask:
		return nil, errNilTask
	}
	if err := e.Accepting(ctx); err != nil {
		return nil, e.Refuse(err)
	}
	return e, nil
}

func submit[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A, block bool, opts []TaskOption) (*future.Future[R], error) {
	e, err := accepting(ctx, p, fn == nil)
	if err != nil {
		return nil, err
	}
	options, err := combine(opts)
	if err != nil {
		return nil, err
	}
	f, err := pool.Submit(ctx, e, fn, arg, block, options)
	runtime.KeepAlive(p)
	return futures.Wrap(f), err
}
