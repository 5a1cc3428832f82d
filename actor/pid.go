package actor

import (
	"fmt"
	"reflect"
	"sync"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// An address is an actor as Proto.Actor knows it. Registering one costs more than all the
// rest of a small actor's life, so outside WithSystem that waits until the PID is asked for.
type address struct {
	*mailbox.Address
	once       sync.Once
	registered bool
}

func (n *node) ensureAddress() *address {
	system, id := n.cfg.system, n.cfg.name
	if system == nil {
		system, id = mailbox.DefaultSystem(), ""
	}
	n.mu.Lock()
	r := n.more()
	if r.address == nil {
		r.address = &address{Address: mailbox.NewAddress(system, id, n.typed())}
	}
	a, gone := r.address, n.gone
	n.mu.Unlock()
	a.once.Do(func() { a.registered = !gone && a.Register() == nil })
	return a
}

// register makes the actor known in the system given to WithSystem, if any.
func (n *node) register() error {
	if n.cfg.system == nil || n.ensureAddress().registered {
		return nil
	}
	return fmt.Errorf("%w: the actor system has a process with the id %q; choose another", ErrNameTaken, n.cfg.name)
}

func (n *node) unregister() {
	n.mu.Lock()
	n.gone = true
	known := n.rare != nil && n.rare.address != nil
	n.mu.Unlock()
	if known && n.ensureAddress().registered {
		n.ensureAddress().Close()
	}
}

// knownAddress returns the address that a message has come to, which may still be registering.
func (n *node) knownAddress() *address {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rare.address
}

// Post takes a message that was sent to the actor's PID.
func (p *process[M, R]) Post(raw any) {
	_, payload, sender := proto.UnwrapEnvelope(raw)
	e := envelope[M, R]{delivery: &delivery[R]{note: &note{posted: true, sender: sender}}}
	var err error
	switch msg := payload.(type) {
	case *proto.PoisonPill:
		p.drain()
		return
	case M:
		e.msg, e.note.receipt, err = p.messages.Copy(msg)
	default:
		err = fmt.Errorf("actor: %s takes a %v, not a %T", p, reflect.TypeFor[M](), payload)
	}

	if err != nil {
		p.knownAddress().DeadLetter(raw)
		if dup, _, _ := deepcopy.For[any]().Copy(payload); !p.deadLetter(dup, err) {
			p.logDeadLetters(1, err)
		}
		return
	}
	if p.queue.TryPush(e, queue.Overflow) == nil {
		p.box.Wake()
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
	n.knownAddress().System.Root.Send(to, reply)
}
