package actor

import (
	"context"
	"reflect"
	"time"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/resolver"
)

// This file lets messages from elsewhere reach a local actor.

// An untypedRef is a Ref, as a remoteref.Actor.
type untypedRef[M, R any] Ref[M, R]

func (r *Ref[M, R]) asActor() remoteref.Actor {
	if !r.valid() {
		return nil
	}
	return (*untypedRef[M, R])(r)
}

func (r *untypedRef[M, R]) Ref() any                  { return (*Ref[M, R])(r) }
func (r *untypedRef[M, R]) Target() remoteref.Target  { return r.process.target() }
func (r *untypedRef[M, R]) MailboxSize() int          { return r.process.capacity() }
func (r *untypedRef[M, R]) Drain(grace time.Duration) { r.process.drainWithin(grace) }
func (r *untypedRef[M, R]) EndTimers()                { r.process.endTimers() }
func (r *untypedRef[M, R]) Abort(cause error)         { r.process.abort(cause) }
func (r *untypedRef[M, R]) Node() *deadlock.Node      { return &r.process.box.Caller().Node }
func (r *untypedRef[M, R]) Done() *promise.Outcome    { return &r.process.done }

func (r *untypedRef[M, R]) Accept(in *remoteref.Incoming) bool {
	p, origin := &r.process, in.Context
	e := envelope[M, R]{*in.Value.(*M), noted[R](note{remote: in.Sender})}
	if in.Asker == nil {
		e.note.span = spanOf(origin)
	} else {
		e.note.asker, e.ctx.Owner = remoteAsker[R]{in.Asker}, p.box.Caller()
		e.ctx.Init(origin)
		in.Context = &e.ctx
	}
	if in.HasReplies { // a copy makes the actor their holder, so that they fail if it stops
		if msg, receipt, err := p.messages.Copy(e.msg); err == nil {
			e.msg, e.note.receipt = msg, receipt
		}
	}
	receipt := e.note.receipt
	var t *timer
	if in.OfTimer { // a timer that has come due stands in for the sender's
		t = &timer{receipt: receipt, setter: origin}
		e.note.timer = t
	}
	if p.queue.TryPush(e, queue.Overflow) != nil {
		receipt.Undo()
		in.Context = origin
		return false
	}
	if receipt != nil {
		if resolver.Carry(receipt, &p.box); t != nil {
			context.AfterFunc(origin, t.stop)
		}
	}
	p.box.Wake()
	return true
}

// acknowledge tells a sender that is elsewhere, once, that its message has been handled, or why
// it will not be. d may be nil.
func (d *delivery[R]) acknowledge(dropped error) {
	if d != nil && d.note != nil && d.note.remote != nil {
		sender := d.note.remote
		d.note.remote = nil
		sender.Handled(dropped)
	}
}

// A remoteAsker is an asker that is elsewhere, and wants an R.
type remoteAsker[R any] struct{ remoteref.RemoteAsker }

func (*Reply[R]) newRemote(a remoteref.RemoteAsker) any {
	return newReply[R](remoteAsker[R]{a}, nil, nil)
}

func (a remoteAsker[R]) answer(reply any, err error) bool {
	v, err := replyAs[R](reply, err)
	return a.Answer(&v, err)
}

func (remoteAsker[R]) replyType() reflect.Type { return reflect.TypeFor[R]() }

func (a remoteAsker[R]) handTo(to *duty) *duty { return a.HandTo(to) }
