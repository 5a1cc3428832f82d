package actor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

var errNoReply = errors.New("actor: nil or zero Reply; get one from Defer and check the error")

// A Reply answers one message, at any time and from anywhere. It is safe for concurrent use.
//
// It can be sent on any number of times. Every copy can answer, and the first answer stands.
// Sending it also passes on the duty to answer: if all who have that duty stop or restart,
// or the garbage collector finds their copies unreachable, the asker gets future.ErrAbandoned.
type Reply[R any] struct{ resolver *resolver.Resolver }

// Defer takes the reply to the message that the calling actor is handling, to be given later.
// R is the actor's reply type or, if that is an interface, the type that will be put in it.
//
// The value that the handler returns is then ignored, and its error goes to
// [WithErrorHandler]. A panic still reaches the asker. The handler's context lasts until the
// reply is given, or the asker gives up. If the message was a Tell, so that nobody is asking,
// Complete does nothing and Fail goes to the error handler.
func Defer[R any](ctx context.Context) (*Reply[R], error) {
	n, err := undecided(ctx, "Defer")
	if err != nil {
		return nil, err
	}
	to, handlerCtx := n.typed().request()
	if err := checkReply[R](to); err != nil {
		return nil, err
	}
	r := newReply[R](to, n, handlerCtx)
	a := n.ensureAgenda()
	a.fate, a.deferred = deferred, r.resolver.Outcome().(*pendingReply)
	return r, nil
}

// A pendingReply is what the copies of a Reply have in common.
type pendingReply struct {
	shared   resolver.Shared
	asker    asker // nil for a Tell
	actor    *node // that deferred it; nil if that is on another member
	duty     duty
	answered atomic.Bool
	released atomic.Bool // of the handler's return and the answer, one has come
}

// newReply returns a Reply to a, in the hands of n's handler, whose context is handlerCtx. Each
// may be nil.
func newReply[R any](a asker, n *node, handlerCtx *taskctx.Context) *Reply[R] {
	p := &pendingReply{asker: a, actor: n}
	var holder *park.Caller
	if n != nil {
		holder = n.box.Caller()
	}
	r := new(Reply[R])
	r.resolver, p.duty.Source = p.shared.Init(p, holder)
	if p.duty.Context = handlerCtx; a != nil {
		a.handTo(&p.duty)
	}
	return r
}

// releaseContext is called when the handler returns and when the answer comes. The second ends
// the handler's context.
func (p *pendingReply) releaseContext() {
	if p.duty.Context != nil && p.released.Swap(true) {
		p.duty.Context.Finish()
	}
}

// answer reports whether this was the first answer, and whether somebody was waiting for it.
func (p *pendingReply) answer(reply any, err error) (first, heard bool) {
	if p.answered.Swap(true) {
		return false, false
	}
	p.releaseContext()
	return true, p.asker != nil && p.asker.answer(reply, err)
}

// Settle and Ready implement resolver.Outcome.
func (p *pendingReply) Settle(err error) bool {
	if p.actor == nil {
		err = remoteref.Abandonment{Err: err}
	}
	_, heard := p.answer(nil, err)
	return heard
}

func (p *pendingReply) Ready() bool { return p.answered.Load() || p.asker != nil && p.asker.Ready() }

// Complete gives the asker a copy of v. It returns future.ErrCompleted if there has been an
// answer already, or the asker has given up. If v cannot be copied, both get that error.
func (r *Reply[R]) Complete(v R) error {
	if r == nil || r.resolver == nil {
		return errNoReply
	}
	v, refusal := fault.Export(deepcopy.For[R](), v, nil)
	if err := r.give(v, refusal, (*node).unheard); err != nil {
		return err
	}
	return refusal
}

// Fail is Complete with an error. If nobody is waiting for err, it goes to the
// [WithErrorHandler] of the actor that called Defer.
func (r *Reply[R]) Fail(err error) error {
	switch {
	case r == nil || r.resolver == nil:
		return errNoReply
	case err == nil:
		return errors.New("actor: Fail was given a nil error; use Complete for success")
	}
	return r.give(nil, fault.ExportError(err), (*node).unheard)
}

// give answers, and calls report with an error that nobody was waiting for.
func (r *Reply[R]) give(reply any, err error, report func(*node, error)) error {
	defer runtime.KeepAlive(r.resolver) // or the collector could abandon it meanwhile
	p := r.resolver.Outcome().(*pendingReply)
	first, heard := p.answer(reply, err)
	if first && !heard && err != nil && p.actor != nil {
		report(p.actor, err)
	}
	if !first || !heard && p.asker != nil {
		return future.ErrCompleted
	}
	return nil
}

// IsCompleted reports whether there has been an answer, or the asker has given up.
func (r *Reply[R]) IsCompleted() bool { return r != nil && r.resolver != nil && r.resolver.Settled() }

// Forward sends msg to another actor, which answers the message that the calling actor is
// handling. The asker's context goes along. If that message was a Tell, so is this.
//
// As for Tell, ctx bounds only the wait for room. If Forward succeeds, the handler's return is
// no longer the reply, as after [Defer]. If not, it still is, so a handler can end with
//
//	return zero, actor.Forward(ctx, to, msg)
func Forward[M, R any](ctx context.Context, to *Ref[M, R], msg M) error {
	n, err := undecided(ctx, "Forward")
	if err != nil {
		return err
	}
	if !to.valid() {
		return errNoRef
	}
	if a, handlerCtx := n.typed().request(); a == nil {
		err = to.Tell(ctx, msg)
	} else {
		err = to.process.takeOver(ctx, msg, n, a, handlerCtx)
	}
	if err == nil {
		n.ensureAgenda().fate = forwarded
	}
	return err
}

// takeOver has from send msg as a request whose reply goes to a.
func (p *process[M, R]) takeOver(ctx context.Context, msg M, from *node, a asker, handlerCtx *taskctx.Context) error {
	if err := checkReply[R](a); err != nil {
		return fmt.Errorf("%w, so %s cannot answer it", err, p)
	}
	hop := new(struct {
		delivery[R]
		n note
		d duty
	})
	hop.note, hop.n.asker, hop.d = &hop.n, a, duty{Source: &p.box, Context: &hop.ctx}
	if p.target() != nil {
		hop.d.Source = &from.box // until there is room, and it has been sent
	}
	if hop.ctx.Owner = p.box.Caller(); handlerCtx == nil {
		hop.ctx.Init(context.Background())
	} else {
		hop.ctx.InitSuccessor(handlerCtx)
	}
	before := a.handTo(&hop.d) // first, since p may pass it on at once
	if err := p.send(ctx, msg, &hop.delivery, true); err != nil {
		a.handTo(before)
		hop.ctx.Finish()
		return err
	}
	p.box.Caller().Recheck() // p may be waiting for the asker
	return nil
}
