package actor

import (
	"context"
	"reflect"
	"sync/atomic"

	proto "github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/remoteref"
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
	note   *note                // nil for most
	duty   atomic.Pointer[duty] // nil while the actor that was asked has it
	ctx    taskctx.Context      // has an Owner only in a request
	future await.Future[R]
}

// A note is what few deliveries need.
type note struct {
	receipt *deepcopy.Receipt
	asker   asker            // of a forwarded request, whose own future is not used
	span    trace.Span       // of a Tell
	late    bool             // its timer came due after the mailbox had closed
	posted  bool             // it was sent to the PID
	sender  *proto.PID       // by this actor, which wants the reply
	timer   *timer           // that sent it
	remote  remoteref.Sender // on another member, which waits to hear that it was handled
	task    func()           // it is no message, but something to do in the actor's turn
}

// noted returns a delivery that is no request.
func noted[R any](n note) *delivery[R] {
	both := &struct {
		delivery[R]
		n note
	}{n: n}
	both.note = &both.n
	return &both.delivery
}

// traced returns the delivery of a Tell under ctx, which is nil unless ctx has a span.
func traced[R any](ctx context.Context) *delivery[R] {
	if span := spanOf(ctx); span != nil {
		return noted[R](note{span: span})
	}
	return nil
}

// mayHaveSpan is false for the commonest contexts of a Tell, and quicker than looking.
func mayHaveSpan(ctx context.Context) bool {
	_, own := ctx.(*taskctx.Lifetime)
	return !own && !taskctx.IsBackground(ctx)
}

var noSpan = trace.SpanFromContext(context.Background())

func spanOf(ctx context.Context) trace.Span {
	span := trace.SpanFromContext(ctx)
	if reflect.TypeOf(span) == reflect.TypeOf(noSpan) || !span.SpanContext().IsValid() {
		return nil
	}
	return span
}

func newRequest[R any](ctx context.Context, to *node, detached bool) *delivery[R] {
	d := new(delivery[R])
	if d.future.Source, d.ctx.Owner = d, to.box.Caller(); detached {
		d.ctx.InitDetached(ctx)
	} else {
		d.ctx.Init(ctx)
	}
	return d
}

func (d *delivery[R]) isRequest() bool { return d.ctx.Owner != nil }

// settle ends a request, and reports whether somebody was waiting.
func (d *delivery[R]) settle(reply R, err error) bool {
	d.ctx.Finish()
	if d.note != nil && d.note.asker != nil {
		return d.note.asker.answer(reply, err)
	}
	return d.future.Settle(reply, err)
}

// Cancel implements await.Canceler. It misses no forward: it publishes and then reads duty,
// which is written before the next actor looks for an outcome.
func (d *delivery[R]) Cancel(cause error) {
	if d.future.Claim() {
		d.ctx.Cancel(cause)
		d.future.Outcome.Publish(cause)
		if duty := d.duty.Load(); duty != nil && duty.Context != nil {
			duty.Context.Cancel(cause)
		}
	}
}

// dependOn makes source what the asker of a request waits for.
func (d *delivery[R]) dependOn(source deadlock.Source) {
	if d.note != nil && d.note.asker != nil {
		d.note.asker.handTo(&duty{Source: source, Context: &d.ctx})
	} else {
		d.handTo(&duty{Source: source})
	}
}

func (d *delivery[R]) Stuck(s *deadlock.Search) bool {
	if duty := d.duty.Load(); duty != nil {
		return duty.Source.Stuck(s) && !d.future.Ready()
	}
	return d.ctx.Owner.Stuck(s) && !d.future.Ready()
}

func (d *delivery[R]) Spinner() *park.Spinner { return mailbox.Of(d.ctx.Owner).Spinner() }
