package actor

import (
	"fmt"
	"reflect"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// Post takes a message that was sent to the actor's PID.
func (p *process[M, R]) Post(raw any) {
	_, payload, sender := proto.UnwrapEnvelope(raw)
	var e envelope[M, R]
	var err error
	switch msg := payload.(type) {
	case pinned.Notice:
		e.note = &note{stopped: msg.Who}
	case *proto.PoisonPill:
		p.drain()
		return
	case M:
		e.note = &note{posted: true, sender: sender}
		e.msg, e.note.receipt, err = p.messages.Copy(msg)
	default:
		err = fmt.Errorf("actor: %s takes a %v, not a %T", &p.cell, reflect.TypeFor[M](), payload)
	}

	if err != nil {
		p.cell.DeadLetter(raw)
		if dup, _, _ := deepcopy.For[any]().Copy(payload); !p.deadLetter(dup, err) {
			p.logDeadLetters(1, err)
		}
		return
	}
	if p.queue.TryPush(e, queue.Overflow) == nil {
		p.cell.Wake()
	} else if why := p.stoppedError(); p.drop(e, why) {
		p.logDeadLetters(1, why)
	}
}

// respond answers a plain actor's request.
func (n *node) respond(to *proto.PID, reply any, err error) {
	switch {
	case err != nil:
		reply = err
	case reply == nil:
		reply = struct{}{} // a stock mailbox spins for ever on nil
	}
	n.cfg.system.Root.Send(to, reply)
}
