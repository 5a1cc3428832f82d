package actor

import (
	"context"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// A request is the future of a reply, and the context of the handler that gives it.
type request[R any] struct {
	promise.Unaided
	work   promise.Work[R]
	origin origin
}

func newRequest[R any](ctx context.Context, to *node) *request[R] {
	r := &request[R]{origin: origin{ctx, to}}
	r.work.Parent = &r.origin
	r.work.Core().Producer = r
	return r
}

func (r *request[R]) Abort(cause error)           { r.work.Core().Fail(cause) }
func (r *request[R]) Stuck(stuck wait.Probe) bool { return r.origin.to.Stuck(stuck) }
func (r *request[R]) Spinner() *wait.Spinner      { return r.origin.to.home.spinner }

// origin is the sender's context, as belonging to the receiver.
type origin struct {
	context.Context
	to *node
}

func (o *origin) Value(key any) any {
	if key == (pinned.Key{}) {
		return &o.to.cell
	}
	return o.Context.Value(key)
}
