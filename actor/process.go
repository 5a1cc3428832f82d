package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// A process is the tenant of a typed actor. It is also the user message that
// Proto.Actor passes to itself, standing for current, so a Tell boxes nothing and
// no message of a user's can mean something to Proto.Actor.
type process[M, R any] struct {
	node
	create   func(context.Context) (Actor[M, R], error)
	messages deepcopy.Copier[M]
	replies  deepcopy.Copier[R]
	queue    queue.Queue[envelope[M, R]]

	// These belong to the actor's thread.
	instance Actor[M, R]
	current  envelope[M, R]
}

// An envelope is one place in a mailbox.
type envelope[M, R any] struct {
	msg     M
	request *request[R] // nil if nobody waits for the reply
	note    *note       // nil for most messages
}

// A note is what few envelopes need.
type note struct {
	receipt *deepcopy.Receipt
	posted  bool       // it was sent to the PID
	sender  *proto.PID // by this actor, which wants the reply
	stopped *proto.PID // it is no message, but word that a watched actor has stopped
}

func (p *process[M, R]) send(ctx context.Context, msg M, req *request[R], block bool) error {
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	msg, receipt, err := p.messages.Copy(msg)
	if err != nil {
		return err
	}
	if err = p.push(ctx, envelope[M, R]{msg: msg, request: req, note: noteOf(receipt)}, block); err != nil {
		receipt.Undo()
	}
	return err
}

func noteOf(receipt *deepcopy.Receipt) *note {
	if receipt == nil {
		return nil
	}
	return &note{receipt: receipt}
}

func (p *process[M, R]) push(ctx context.Context, e envelope[M, R], block bool) error {
	err := p.queue.TryPush(e, queue.Bounded)
	if err == queue.ErrFull { //nolint:errorlint // never wrapped
		if !block {
			return ErrMailboxFull
		}
		err = p.queue.Push(ctx, wait.Current(), e)
	}
	if err == nil {
		p.cell.Wake()
	} else if errors.Is(err, queue.ErrClosed) {
		return p.stoppedError()
	}
	return err
}

func (p *process[M, R]) close() { p.queue.Close() }

func (p *process[M, R]) Len() int { return p.queue.Len() }

func (p *process[M, R]) Ready() bool { return p.queue.HasItem() || p.queue.Closed() }

func (p *process[M, R]) Next() any {
	switch err := p.queue.Take(&p.current); {
	case err == nil:
		return p
	case err == queue.ErrClosed: //nolint:errorlint // never wrapped
		p.cell.Stop()
	case p.cell.Contended():
		p.trim()
	}
	return nil
}

func (p *process[M, R]) Idle() bool {
	if p.cell.Spin() {
		return true
	}
	p.trim()
	return false
}

// trim frees what a burst left behind. Actors in a group are many, so they keep less.
func (p *process[M, R]) trim() {
	if p.home.group != nil {
		p.queue.Trim(4)
	} else {
		p.queue.Trim(4 * defaultMailboxSize)
	}
}

// Run handles the current message.
func (p *process[M, R]) Run(c *pinned.Cell) {
	e, ctx := p.current, c.Context()
	p.current = envelope[M, R]{}
	if req := e.request; req != nil {
		if err := wait.Reason(&req.origin); err != nil || !req.work.Core().Start(c.Party()) {
			p.drop(e, err)
			return
		}
		ctx = req.work.Context()
	}
	if e.note != nil {
		if e.note.stopped != nil {
			p.notice(p.instance, e.note.stopped)
			return
		}
		promise.Deliver(e.note.receipt, c.Party())
	}
	c.Guard(func() {
		reply, err := p.instance.Receive(ctx, e.msg)
		if e.request != nil || e.note != nil && e.note.sender != nil {
			reply, err = promise.Export(p.replies, reply, err)
			p.answer(&e, reply, err)
		} else if err != nil {
			p.reportError(fmt.Errorf("actor: %s: %w", c, promise.ExportError(err)))
		}
	}, func(ex *supervision.RemoteException) {
		var zero R
		c.Fail(ex)
		p.answer(&e, zero, ex)
		e, ctx = envelope[M, R]{}, nil // after a Goexit this frame stays
	})
}

func (p *process[M, R]) answer(e *envelope[M, R], reply R, err error) {
	if e.request != nil {
		e.request.work.Settle(reply, err)
	} else if e.note != nil && e.note.sender != nil {
		p.respond(e.note.sender, reply, err)
	}
}

// drop ends a message that will not be handled, and reports whether that made a
// dead letter which nobody has been told of.
func (p *process[M, R]) drop(e envelope[M, R], why error) (untold bool) {
	if e.note != nil {
		promise.Forsake(e.note.receipt)
	}
	switch {
	case e.request != nil:
		e.request.Abort(why)
		return false
	case e.note == nil:
	case e.note.stopped != nil:
		return false
	case e.note.posted:
		p.cell.DeadLetter(&proto.MessageEnvelope{Message: e.msg, Sender: e.note.sender})
	}
	return !p.deadLetter(e.msg, why)
}

func (p *process[M, R]) Boot(ctx context.Context) error {
	p.mu.Lock()
	p.barren, p.deaf = false, false
	p.mu.Unlock()
	instance, err := p.create(ctx)
	if err != nil {
		return err
	}
	if p.instance = instance; instance == nil {
		return errors.New("the constructor returned a nil Actor and no error")
	}
	if _, ok := instance.(Stopper); !ok && hasStopHook(reflect.TypeOf(instance)) {
		return fmt.Errorf("the OnStop of a %T would never be called; declare it as in actor.Stopper, and return a pointer if its receiver is one", instance)
	}
	return p.hired(instance)
}

func hasStopHook(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	_, ok := t.MethodByName("OnStop")
	return ok
}

func (p *process[M, R]) Retire(final bool) {
	if final {
		p.close()
		p.dropAll()
	} else if p.queue.Closed() && !p.queue.HasItem() {
		p.cell.Stop() // it has drained, so there is no backoff to wait out
	}
	p.stopChildren(final)
	p.unwatchAll()

	p.mu.Lock()
	cause := cmp.Or(p.cause, p.lastFail)
	p.lastFail = nil
	p.mu.Unlock()
	hook, ok := p.instance.(Stopper)
	if p.instance = nil; ok {
		p.cell.Guard(func() { hook.OnStop(context.WithoutCancel(p.cell.Context()), cause) }, nil)
	}
}

func (p *process[M, R]) dropAll() {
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

func (p *process[M, R]) Stopped() {
	p.create = nil
	p.queue.Trim(0)
}
