package actor

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"

	proto "github.com/asynkron/protoactor-go/actor"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/status"
	protobuf "google.golang.org/protobuf/proto"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/queue"
)

// An address is an actor as Proto.Actor knows it. Registering one costs more than all the
// rest of a small actor's life, so outside WithSystem that waits until the PID is asked for.
type address struct {
	*mailbox.Address
	once       sync.Once
	registered bool
}

func (n *node) ensureAddress() *address {
	a := n.unregisteredAddress()
	n.mu.Lock()
	gone := n.gone
	n.mu.Unlock()
	a.once.Do(func() { a.registered = !gone && a.Register() == nil })
	return a
}

// unregisteredAddress returns the address, and does not register it.
func (n *node) unregisteredAddress() *address {
	system, id := n.cfg.system, n.cfg.name
	if system == nil {
		system, id = mailbox.DefaultSystem(), ""
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.more()
	if r.address == nil {
		r.address = &address{Address: mailbox.NewAddress(system, id, n.typed())}
	}
	return r.address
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
func (p *process[M, R]) Post(raw any) { p.post(raw, true) }

// post is Post, and copies the message only if it has to.
func (p *process[M, R]) post(raw any, mustCopy bool) {
	_, payload, sender := proto.UnwrapEnvelope(raw)
	e := envelope[M, R]{delivery: noted[R](note{posted: true, sender: sender})}
	var err error
	switch msg := payload.(type) {
	case *proto.PoisonPill:
		p.drain()
		return
	case M:
		if e.msg = msg; mustCopy {
			e.msg, e.note.receipt, err = p.messages.Copy(msg)
		}
	default:
		err = fmt.Errorf("actor: %s takes a %v, not a %T", p, reflect.TypeFor[M](), payload)
	}

	if err != nil {
		p.knownAddress().DeadLetter(raw)
		if !p.deadLetter(copyOrNil(payload), err) {
			p.logDeadLetters(1, err)
		}
		return
	}
	if p.queue.TryPush(e, queue.Overflow) == nil || p.admitReport(context.Background(), e) {
		p.box.Wake()
	} else if why := p.stoppedError(); p.drop(e, why) {
		p.logDeadLetters(1, why)
	}
}

// respond answers a plain actor's request.
func (n *node) respond(to *proto.PID, reply any, err error) {
	system := n.knownAddress().System
	switch {
	case isRemote(system, to):
		reply = forRemote(reply, err)
	case err != nil:
		reply = err
	case reply == nil:
		reply = struct{}{} // a stock mailbox spins for ever on nil
	}
	system.Root.Send(to, reply)
}

func isRemote(system *proto.ActorSystem, pid *proto.PID) bool {
	const local = "nonhost" // the address of a system that is not listening
	return pid.GetAddress() != local && pid.GetAddress() != system.Address()
}

// forRemote returns an outcome as a protobuf message, since Proto.Actor's remote drops any
// other. Every peer knows gRPC's Status.
func forRemote(reply any, err error) protobuf.Message {
	msg, ok := reply.(protobuf.Message)
	switch {
	case err != nil:
		return &status.Status{Code: int32(code.Code_UNKNOWN), Message: strings.ToValidUTF8(fmt.Sprint(err), "?")}
	case ok:
		return msg
	case reply == nil:
		return &status.Status{}
	}
	return &status.Status{Code: int32(code.Code_INTERNAL), Message: fmt.Sprintf("actor: a %T cannot be sent to a remote PID; reply with a protobuf message", reply)}
}
