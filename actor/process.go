package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/supervision"
)

// A process is the Handler of a typed actor's mailbox.
type process[M, R any] struct {
	queue    queue.Queue[envelope[M, R]]
	ref      *Ref[M, R]
	messages deepcopy.Copier[M]
	replies  deepcopy.Copier[R]
	node

	// These belong to the actor's turn.
	create interface {
		construct(context.Context, *mailbox.Mailbox) (Actor[M, R], error)
	}
	instance Actor[M, R]
}

func (p *process[M, R]) send(ctx context.Context, msg M, d *delivery[R], block bool) error {
	msg, receipt, err := p.messages.Copy(msg)
	if err != nil {
		return err
	}
	if receipt != nil {
		d = cmp.Or(d, new(delivery[R]))
		d.note = &note{receipt: receipt}
	}
	if err := p.queue.Push(ctx, envelope[M, R]{msg, d}, block); err != nil {
		receipt.Undo()
		return p.refusal(err)
	}
	if receipt != nil {
		resolver.Carry(receipt, &p.box)
	}
	p.box.Wake()
	return nil
}

func (n *node) refusal(err error) error {
	switch err { //nolint:errorlint // never wrapped
	case queue.ErrFull:
		return ErrMailboxFull
	case queue.ErrClosed:
		return n.stoppedError()
	}
	return err
}

func (p *process[M, R]) close()      { p.queue.Close() }
func (p *process[M, R]) anyRef() any { return p.ref }
func (p *process[M, R]) Len() int    { return p.queue.Len() }
func (p *process[M, R]) Ready() bool { return p.queue.HasItem() || p.queue.Closed() }

func (p *process[M, R]) notify(stopped *node) {
	e := envelope[M, R]{delivery: &delivery[R]{note: &note{stopped: stopped}}}
	if p.queue.TryPush(e, queue.Overflow) == nil {
		p.box.Wake()
	}
}

func (p *process[M, R]) Receive() bool {
	var e envelope[M, R]
	if closed := p.queue.Closed(); !p.queue.TryPop(&e) {
		if closed {
			p.box.Stop()
		}
		return closed
	}
	ctx := p.box.Context()
	if d := e.delivery; d != nil {
		if !p.open(e) {
			return true
		}
		if d.to != nil {
			ctx = &d.ctx
		}
	}
	p.box.Guard(func() {
		reply, err := p.instance.Receive(ctx, e.msg)
		if e.delivery != nil || err != nil {
			p.answer(e.delivery, reply, err)
		}
	}, func(ex *supervision.RemoteException) {
		var zero R
		p.box.Fail(ex)
		p.reply(e.delivery, zero, ex)
	})
	return true
}

// Idle implements mailbox.Handler.
func (p *process[M, R]) Idle() { p.queue.Trim() }

// open deals with a message's delivery, and reports whether the instance is to get the message.
func (p *process[M, R]) open(e envelope[M, R]) bool {
	if e.to != nil {
		if e.ctx.Err() != nil {
			p.drop(e, park.Reason(&e.ctx))
			return false
		}
		p.box.Enter(&e.ctx)
	}
	if e.note != nil {
		if e.note.stopped != nil {
			p.notice(p.instance, e.note.stopped)
			return false
		}
		resolver.Deliver(e.note.receipt, p.box.Caller())
	}
	return true
}

// answer copies a handler's outcome for whoever wants it. An error that nobody does is reported.
func (p *process[M, R]) answer(d *delivery[R], reply R, err error) {
	if d != nil && (d.to != nil || d.note.sender != nil) {
		if reply, err = fault.Export(p.replies, reply, err); p.reply(d, reply, err) {
			return
		}
	} else if err != nil {
		err = fault.ExportError(err)
	}
	if err != nil {
		p.reportError(fmt.Errorf("actor: %s: %w", p, err))
	}
}

// reply reports whether somebody was waiting.
func (p *process[M, R]) reply(d *delivery[R], reply R, err error) bool {
	switch {
	case d == nil:
	case d.to != nil:
		d.ctx.Finish()
		return d.future.Settle(reply, err)
	case d.note.sender != nil:
		p.respond(d.note.sender, reply, err)
		return true
	}
	return false
}

// drop ends a message that will not be handled, and reports whether that made a dead letter
// which nobody has been told of.
func (p *process[M, R]) drop(e envelope[M, R], why error) (untold bool) {
	if d := e.delivery; d != nil {
		if d.note != nil {
			resolver.Abandon(d.note.receipt)
		}
		switch {
		case d.to != nil:
			d.ctx.Finish()
			d.future.Fail(why)
			return false
		case d.note.stopped != nil:
			return false
		case d.note.posted:
			p.knownAddress().DeadLetter(&proto.MessageEnvelope{Message: e.msg, Sender: d.note.sender})
		}
	}
	return !p.deadLetter(e.msg, why)
}

func (p *process[M, R]) Start(ctx context.Context) error {
	p.mu.Lock()
	p.between, p.deaf = false, false // a sibling's failure can restart it even before its first start
	p.mu.Unlock()
	if err := p.cfg.boot.Run(ctx, &p.box); err != nil {
		return err
	}
	instance, err := p.create.construct(ctx, &p.box)
	if err != nil {
		return err
	}
	if p.instance = instance; instance == nil {
		return errors.New("the constructor returned a nil Actor and no error")
	}
	if _, ok := instance.(Stopper); !ok && hasStopHook(reflect.TypeOf(instance)) {
		return fmt.Errorf("the OnStop of a %T would never be called; declare it as in actor.Stopper, and return a pointer if its receiver is one", instance)
	}
	return p.begin(instance)
}

var stopHooks sync.Map // reflect.Type → bool

func hasStopHook(t reflect.Type) bool {
	has, known := stopHooks.Load(t)
	if !known {
		pointer := t
		if t.Kind() != reflect.Pointer {
			pointer = reflect.PointerTo(t)
		}
		_, has = pointer.MethodByName("OnStop")
		stopHooks.Store(t, has)
	}
	return has.(bool)
}

func (p *process[M, R]) Stop(final bool) {
	if final {
		p.close()
		p.dropAll()
		p.create = nil
	} else if p.queue.Closed() && !p.queue.HasItem() {
		p.box.Stop() // it has drained, so there is no backoff to wait out
	}
	p.stopChildren(final)
	cause := p.end()
	hook, ok := p.instance.(Stopper)
	if p.instance = nil; ok {
		p.box.Guard(func() { hook.OnStop(context.WithoutCancel(p.box.Context()), cause) }, nil)
	}
}

func (p *process[M, R]) dropAll() {
	defer p.queue.Trim()
	if !p.queue.HasItem() {
		return
	}
	why, untold := p.stoppedError(), 0
	var e envelope[M, R]
	for p.queue.TryPop(&e) {
		if p.drop(e, why) {
			untold++
		}
	}
	p.logDeadLetters(untold, why)
}
