package threadpool

import (
	"context"
	"errors"
	"runtime"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

var errNilTask = errors.New("threadpool: the task is nil; pass a function")

// Submit queues fn(arg) and returns its future. It copies arg before it returns,
// and waits while the queue is full. If it returns an error, the task was not
// accepted and nothing has changed.
//
// fn must capture no variables: see transfer.Trust. Its context derives from ctx,
// and also ends when the future is canceled and when fn returns. If that happens
// while the task is queued, it never starts.
//
// A task that submits to its own pool does not wait for room, since it may be the
// one that has to make it.
func Submit[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A) (*future.Future[R], error) {
	return submit(ctx, p, fn, arg, true)
}

// TrySubmit is Submit, but returns [ErrQueueFull] instead of waiting.
func TrySubmit[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A) (*future.Future[R], error) {
	return submit(ctx, p, fn, arg, false)
}

// check returns p's engine, if that would accept fn under ctx.
func check[F any](ctx context.Context, p *Pool, fn F, isNil bool) (*pool.Engine, error) {
	e := p.engine()
	switch {
	case e == nil:
		return nil, errNoPool
	case isNil:
		return nil, errNilTask
	}
	if err := e.Accepting(ctx); err != nil {
		return nil, err
	}
	return e, deepcopy.CheckFunc(fn)
}

func submit[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A, block bool) (*future.Future[R], error) {
	e, err := check(ctx, p, fn, fn == nil)
	if err != nil {
		return nil, err
	}
	if e.Shipper != nil {
		defer runtime.KeepAlive(p)
		return ship(ctx, e, fn, arg, block)
	}
	arg, receipt, err := deepcopy.For[A]().Copy(arg)
	if err != nil {
		return nil, err
	}
	t := &task[A, R]{fn: fn, arg: arg}
	t.Engine, t.Work.Parent, t.Core().Producer = e, ctx, t
	t.Core().Load(e.Cargo(receipt))
	if err := e.Admit(ctx, t, block); err != nil {
		receipt.Undo()
		return nil, err
	}
	if receipt != nil {
		t.Core().Carries(receipt)
	}
	runtime.KeepAlive(p)
	return (*future.Future[R])(&t.Work.Of), nil
}

// A task is a message, its future and its context in one allocation.
type task[A, R any] struct {
	pool.Ticket[R]
	fn  func(context.Context, A) (R, error)
	arg A
}

func (t *task[A, R]) Abort(cause error) { t.Engine.Abort(t, cause) }

func (t *task[A, R]) Drop() {
	var zero A
	t.fn, t.arg = nil, zero
}

func (t *task[A, R]) Run(c *pinned.Cell) {
	if pool.BeginIn(c, t) {
		t.execute(c)
	}
}

func (t *task[A, R]) Assist(party *wait.Party, need promise.Need) bool {
	if t.Engine.Steal(t, party, need) {
		t.execute(pinned.Of(party))
	}
	return false
}

func (t *task[A, R]) execute(c *pinned.Cell) {
	e, ledger := pool.WorkerIn(c)
	fn, arg := t.fn, t.arg
	t.Drop()
	started := e.Enter(t.Core(), c.Party())
	finish := func(v R, err error) {
		if e.Finish(t.Core(), ledger, started, err) {
			t.Work.Publish(v, err)
		}
	}
	c.Guard(func() {
		v, err := fn(t.Work.Context(), arg)
		finish(promise.Export(deepcopy.For[R](), v, err))
	}, func(ex *supervision.RemoteException) {
		var zero R
		e.CountPanic()
		c.Fail(ex)
		finish(zero, ex)
	})
}
