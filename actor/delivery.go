package actor

import (
	"context"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// An envelope is one place in a mailbox.
type envelope[M, R any] struct {
	msg          M
	*delivery[R] // nil for a plain Tell
}

// A delivery is what comes with a message. For a request, that is the future of the reply
// and the context of the handler that gives it.
type delivery[R any] struct {
	note   *note // nil for most
	to     *node // nil unless it is a request
	ctx    taskctx.Context
	future await.Future[R]
}

// A note is what few deliveries need.
type note struct {
	receipt *deepcopy.Receipt
	posted  bool       // it was sent to the PID
	sender  *proto.PID // by this actor, which wants the reply
	stopped *node      // it is no message, but word that a watched actor has stopped
}

func newRequest[R any](ctx context.Context, to *node) *delivery[R] {
	d := &delivery[R]{to: to}
	d.future.Source, d.ctx.Owner = d, to.box.Caller()
	d.ctx.Init(ctx)
	return d
}

// Cancel implements await.Canceler.
func (d *delivery[R]) Cancel(cause error) {
	if d.future.Claim() {
		d.ctx.Cancel(cause)
		d.future.Outcome.Publish(cause)
	}
}

func (d *delivery[R]) Stuck(s *deadlock.Search) bool { return d.to.Stuck(s) && !d.future.Ready() }
func (d *delivery[R]) Spinner() *park.Spinner        { return d.to.box.Spinner() }
