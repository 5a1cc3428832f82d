package pool

import (
	"context"
	"fmt"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/supervision"
)

// A call is a message, its future and its context in one allocation. If it is to leave the
// process, it has no function, and its argument is the payload.
type call[A, R any] struct {
	task
	fn     func(context.Context, A) (R, error)
	arg    A
	future await.Future[R]
}

func newCall[A, R any](fn func(context.Context, A) (R, error), arg A, opts TaskOptions) *call[A, R] {
	if opts == (TaskOptions{}) {
		return &call[A, R]{fn: fn, arg: arg}
	}
	both := new(struct {
		call call[A, R]
		meta taskMeta
	})
	c := &both.call
	c.fn, c.arg, c.meta, both.meta.TaskOptions = fn, arg, &both.meta, opts
	return c
}

// Submit copies or encodes fn and arg, and queues them. If the queue is full it waits, or
// returns ErrQueueFull if block is false.
func Submit[A, R any](ctx context.Context, e *Engine, fn func(context.Context, A) (R, error), arg A, block bool, opts TaskOptions) (*await.Future[R], error) {
	if e.codec != nil {
		return submitEncoded[R](ctx, e, Func[A, R](fn), new(arg), block, opts)
	}
	fn, arg, receipt, err := deepcopy.ForCall[func(context.Context, A) (R, error), A]().Copy(fn, arg)
	if err != nil {
		return nil, err
	}
	return newCall(fn, arg, opts).submit(ctx, e, receipt, block)
}

// Go is Submit for a function of no argument. That is the argument of a call that has no
// function, which saves making one.
func Go[R any](ctx context.Context, e *Engine, fn func(context.Context) (R, error), opts TaskOptions) (*await.Future[R], error) {
	if e.codec != nil {
		return submitEncoded[R](ctx, e, fn, nil, true, opts)
	}
	fn, _, receipt, err := deepcopy.ForCall[func(context.Context) (R, error), struct{}]().Copy(fn, struct{}{})
	if err != nil {
		return nil, err
	}
	return newCall[func(context.Context) (R, error), R](nil, fn, opts).submit(ctx, e, receipt, true)
}

func invoke[A, R any](ctx context.Context, fn func(context.Context, A) (R, error), arg A) (R, error) {
	if fn == nil {
		return any(arg).(func(context.Context) (R, error))(ctx)
	}
	return fn(ctx, arg)
}

func submitEncoded[R any](ctx context.Context, e *Engine, fn, arg any, block bool, opts TaskOptions) (*await.Future[R], error) {
	if e.Config.NoSeats != nil && (&order{TaskOptions: opts}).bound() {
		return nil, e.Config.NoSeats
	}
	payload, err := e.codec.Encode(fn, arg)
	if err != nil {
		return nil, err
	}
	return newCall[any, R](nil, payload, opts).submit(ctx, e, nil, block)
}

func (c *call[A, R]) submit(ctx context.Context, e *Engine, receipt *deepcopy.Receipt, block bool) (*await.Future[R], error) {
	c.future.Source = c
	if err := e.admit(ctx, c, &c.task, receipt, block); err != nil {
		return nil, err
	}
	return &c.future, nil
}

func (c *call[A, R]) run(w *worker) {
	if begin(c, &c.task, w.Slot) {
		w.show(c.code(), park.Now())
		w.box.Enter(&c.ctx)
		c.execute(w)
	}
}

func (c *call[A, R]) code() uintptr {
	if c.fn == nil {
		return CodeOf(c.arg)
	}
	return CodeOf(c.fn)
}

func (c *call[A, R]) execute(w *worker) {
	fn, arg := c.fn, c.arg
	c.drop()
	started := c.enter(w)
	w.box.Guard(func() {
		v, err := invoke(&c.ctx, fn, arg)
		if v, err = fault.Export(deepcopy.For[R](), v, err); c.finish(&c.future.Outcome, w.Slot, started, err) {
			c.future.Publish(v, err)
		}
	}, func(ex *supervision.RemoteException) {
		w.CountPanic()
		if w.box.Fail(ex); c.finish(&c.future.Outcome, w.Slot, started, ex) {
			c.future.Outcome.Publish(ex)
		}
	})
}

func (c *call[A, R]) request(s *Slot) *Request {
	if !begin(c, &c.task, s) {
		return nil
	}
	r := &Request{Payload: c.arg, ctx: &c.ctx, work: c}
	if c.drop(); c.meta != nil {
		r.sent, r.order = c.meta.sent, c.order()
	}
	return r
}

func (c *call[A, R]) finishRequest(r *Request, data []byte, err error) {
	var v R
	if err == nil {
		err = r.decode(data, &v)
	}
	if c.finish(&c.future.Outcome, r.slot, r.began, err) {
		c.future.Publish(v, err)
	}
}

func (c *call[A, R]) expireRequest(_ *Request, err error) { c.meta.expire(err) }

func (c *call[A, R]) withdrawRequest(_ *Request, err error) { discard(c, err) }

func (r *Request) decode(data []byte, result any) (err error) {
	// Decoding runs a type's own methods, on values that a peer has chosen.
	fault.Run(func() {
		if err = r.slot.Engine.codec.Decode(r.Payload, data, result); err != nil {
			err = fmt.Errorf("%w (in the result)", err)
		}
	}, func(ex *supervision.RemoteException) { err = ex })
	return err
}

func (c *call[A, R]) drop() {
	var zero A
	c.fn, c.arg = nil, zero
}

func (c *call[A, R]) outcome() *promise.Outcome     { return &c.future.Outcome }
func (c *call[A, R]) reject(err error)              { reject(c, err) }
func (c *call[A, R]) Cancel(cause error)            { cancel(c, cause) }
func (c *call[A, R]) Stuck(s *deadlock.Search) bool { return stuck(c, s) }

func (c *call[A, R]) Queued(caller *park.Caller, _ int) (await.Job, bool) { return queued(c, caller) }

func (c *call[A, R]) Offer(ctx context.Context, caller *park.Caller, mode await.Mode) {
	offer(ctx, c, caller, mode)
}

// Interrupt withdraws the task of a future if it is queued, and otherwise ends its context.
// Unlike Cancel, it leaves a running task to give its own outcome.
func Interrupt[R any](f *await.Future[R], cause error) {
	if t, ok := f.Source.(job); ok && !withdraw(t, cause) {
		t.base().ctx.Interrupt(cause)
	}
}
