package actor

import (
	"context"
	"fmt"

	proto "github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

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
	create   creator[M, R]
	instance Actor[M, R]
	current  *delivery[R] // of the message that Receive has
}

// A creator makes an actor's instances.
type creator[M, R any] interface {
	construct(context.Context, *mailbox.Mailbox) (Actor[M, R], error)
}

func (p *process[M, R]) send(ctx context.Context, msg M, d *delivery[R], block bool) error {
	if p.cfg.kind.target != nil {
		return p.sendRemote(ctx, msg, d, block)
	}
	msg, receipt, err := p.messages.Copy(msg)
	if err != nil {
		return err
	}
	if receipt != nil {
		d = withReceipt(d, receipt)
	}
	if err := p.queue.Push(ctx, envelope[M, R]{msg, d}, block); err != nil {
		if err != queue.ErrClosed || !p.admitReport(ctx, envelope[M, R]{msg, d}) { //nolint:errorlint // never wrapped
			receipt.Undo()
			return p.refusal(err)
		}
	}
	if receipt != nil {
		resolver.Carry(receipt, &p.box)
		p.box.Caller().Recheck() // it may be waiting for what it has just been sent
	}
	p.box.Wake()
	return nil
}

func withReceipt[R any](d *delivery[R], receipt *deepcopy.Receipt) *delivery[R] {
	switch {
	case d == nil:
		d = noted[R](note{})
	case d.note == nil:
		d.note = new(note)
	}
	d.note.receipt = receipt
	return d
}

func (n *node) refusal(err error) error {
	switch err {
	case queue.ErrFull: //nolint:errorlint // never wrapped
		return ErrMailboxFull
	case queue.ErrClosed:
		return n.stoppedError()
	}
	return err
}

func (p *process[M, R]) close()        { p.queue.Close() }
func (p *process[M, R]) closed() bool  { return p.queue.Closed() }
func (p *process[M, R]) anyRef() any   { return p.ref }
func (p *process[M, R]) actor() any    { return p.instance }
func (p *process[M, R]) capacity() int { return p.queue.Limit() }
func (p *process[M, R]) Len() int      { return p.queue.Len() }
func (p *process[M, R]) Ready() bool   { return p.queue.HasItem() || p.queue.Closed() }

func (p *process[M, R]) push(task func(), mode queue.Mode) {
	if p.queue.TryPush(envelope[M, R]{delivery: noted[R](note{task: task})}, mode) == nil {
		p.box.Wake()
	}
}

// PostTask implements mailbox.Poster.
func (p *process[M, R]) PostTask(task func()) {
	p.push(func() {
		task()
		p.agenda.noteActivity()
	}, queue.Continued)
}

func (p *process[M, R]) Receive() bool {
	if p.agenda != nil {
		if p.cfg.meters.begin(p.agenda); p.agenda.handleUnstashed() {
			return true
		}
	}
	var h invocation[M, R]
	if closed := p.queue.Closed(); !p.queue.TryPop(&h.envelope) {
		if closed {
			p.windDown()
		}
		return closed
	}
	p.handle(&h)
	return true
}

// An invocation is one call of the instance's Receive.
type invocation[M, R any] struct {
	envelope[M, R]
	context  context.Context
	reply    R
	err      error
	replyDue bool // the outcome has been copied, and is still to be given
}

func (p *process[M, R]) handle(h *invocation[M, R]) {
	if h.context = p.box.Context(); h.delivery != nil {
		if h.context = p.open(&h.envelope, h.context); h.context == nil {
			return
		}
		p.current = h.delivery
	}
	p.handling = tagOf(&h.msg)
	p.box.Guard(func() {
		h.reply, h.err = p.instance.Receive(h.context, h.msg)
		if h.delivery != nil || h.err != nil || p.agenda != nil {
			p.finish(h)
		}
		p.handling = nil
	}, func(ex *supervision.RemoteException) {
		p.box.Fail(ex)
		p.interrupt(&h.envelope, ex)
	})
	// Waking the asker is the deepest call of a turn. From inside Guard it would outgrow a new
	// goroutine's stack, which costs more than all the rest of an Ask.
	if h.replyDue {
		p.answer(h)
	}
}

// answer gives the asker an outcome that has been copied. An error that nobody wants is reported.
func (p *process[M, R]) answer(h *invocation[M, R]) {
	if !p.reply(h.delivery, h.reply, h.err) && h.err != nil {
		h.delivery = nil // it is settled, even if the error handler calls runtime.Goexit
		p.unheard(h.err)
	}
}

// Idle implements mailbox.Handler.
func (p *process[M, R]) Idle() {
	p.agenda.noteQuiet()
	p.queue.Trim()
}

// open deals with a message's delivery. It returns the handler's context, which for most is
// life, or nil if the instance is not to get the message.
func (p *process[M, R]) open(e *envelope[M, R], life context.Context) (ctx context.Context) {
	if ctx = life; e.isRequest() {
		if e.note != nil && e.note.asker != nil && e.note.asker.Ready() {
			e.ctx.Cancel(nil) // it gave up while the request was being forwarded
		}
		if ctx = &e.ctx; e.ctx.Err() != nil {
			p.drop(*e, park.Reason(ctx))
			return nil
		}
		p.box.Enter(&e.ctx)
	}
	switch n := e.note; {
	case n == nil:
		return ctx
	case n.task != nil:
		n.task()
		return nil
	case n.timer != nil && !p.openTick(e):
		e.acknowledge(nil)
		return nil
	case n.span != nil:
		ctx = trace.ContextWithSpan(ctx, n.span)
	}
	resolver.Deliver(e.note.receipt, p.box.Caller())
	return ctx
}

// finish deals with a handler's return. An error that nobody wants is reported.
func (p *process[M, R]) finish(h *invocation[M, R]) {
	p.current = nil
	p.agenda.noteActivity()
	d := h.delivery
	fate, pending := p.conclude(true)
	if fate != putAside {
		defer d.acknowledge(nil)
	}
	switch {
	case fate == putAside:
		p.stash(&h.envelope)
		p.box.Enter(nil)
	case fate == deferred:
		p.box.Enter(nil)
		pending.releaseContext()
	case d == nil:
	case fate == forwarded:
		if d.isRequest() {
			d.ctx.Finish()
		}
	case d.isRequest() || d.note.sender != nil:
		h.reply, h.err = fault.Export(p.replies, h.reply, h.err)
		if h.replyDue = d.endsInFuture(); !h.replyDue {
			p.answer(h)
		}
		return
	}
	if h.err != nil {
		h.delivery = nil // it is dealt with, even if the error handler calls runtime.Goexit
		p.unheard(fault.ExportError(h.err))
	}
}

// interrupt deals with a handler's panic.
func (p *process[M, R]) interrupt(e *envelope[M, R], ex *supervision.RemoteException) {
	p.current, p.handling = nil, nil
	defer e.acknowledge(nil)
	switch fate, pending := p.conclude(false); fate {
	case kept, putAside:
		var zero R
		p.reply(e.delivery, zero, ex)
	case deferred:
		pending.releaseContext()
		pending.Settle(ex)
	case forwarded:
		if e.delivery != nil && e.isRequest() {
			e.ctx.Finish()
		}
	}
}

// unheard reports an error that nobody was waiting for.
func (n *node) unheard(err error) { n.reportError(fmt.Errorf("actor: %s: %w", n, err)) }

// reply reports whether somebody was waiting.
func (p *process[M, R]) reply(d *delivery[R], reply R, err error) bool {
	switch {
	case d == nil:
	case d.isRequest():
		return d.settle(reply, err)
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
		defer d.acknowledge(why)
		if d.note != nil {
			if resolver.Abandon(d.note.receipt); d.note.timer != nil {
				d.note.timer.unhookSetter()
			}
		}
		switch {
		case d.isRequest():
			var zero R
			d.settle(zero, why)
			return false
		case d.note.task != nil, d.note.timer != nil && d.note.timer.canceled():
			return false
		case d.note.posted:
			p.knownAddress().DeadLetter(&proto.MessageEnvelope{Message: e.msg, Sender: d.note.sender})
		}
	}
	return !p.deadLetter(e.msg, why)
}
