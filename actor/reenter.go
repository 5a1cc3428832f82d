package actor

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/futures"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/supervision"
)

// Reenter has the calling actor run fn with f's outcome, in its own turn, and returns at once.
// The actor handles other messages meanwhile, so its state may have changed by then. Together
// with [Defer], that answers a request without holding up the rest.
//
// fn may use the actor's state, and its panic is the actor's failure. Its context has the values
// of ctx, but does not end with it. If the actor stops or restarts first, fn never runs.
func Reenter[T any](ctx context.Context, f *future.Future[T], fn func(context.Context, T, error)) error {
	n, err := calling(ctx, "Reenter")
	switch {
	case err != nil:
		return err
	case f == nil || fn == nil:
		return errors.New("actor: Reenter needs a future and a function; check the error of the call that returned the future")
	}
	c := &continuation[T]{actor: n, future: futures.Unwrap(f), fn: fn}
	if ctx != n.box.Context() {
		c.ctx.Owner = n.box.Caller()
		c.ctx.InitDetached(ctx)
	}
	n.box.Turn(true).Attach(&c.callback, &c.future.Latch, c)
	return nil
}

// A continuation is the await.Task of a call to Reenter.
type continuation[T any] struct {
	callback await.Callback
	actor    *node
	ctx      taskctx.Context // has no Owner if the instance's own will do
	future   *await.Future[T]
	fn       func(context.Context, T, error)
}

func (c *continuation[T]) Run() {
	box := &c.actor.box
	ctx := box.Context()
	if c.ctx.Owner != nil {
		ctx = &c.ctx
		box.Enter(&c.ctx)
		defer c.ctx.Finish()
	}
	v, err := c.future.Result()
	c.fn(ctx, v, err)
}

func (*continuation[T]) Failed(*supervision.RemoteException) {}
func (*continuation[T]) Drop(error)                          {}
