package actor

import (
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"strings"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// PinProps returns a copy of props whose actors each run on a pinned thread, and whose
// messages are copied on the way in and on the way out, as are the replies to their futures.
// A message that cannot be copied is logged and becomes a dead letter.
//
// They are otherwise plain Proto.Actor actors: spawn them as usual, and their parent or guardian
// supervises them. For a pool router, it is the routees that are pinned. Proto.Actor calls the
// producer on the spawner's goroutine, so make thread-bound state on Started.
//
// Pinning takes the place of the mailbox and the dispatcher, so Props that have either are an
// error. The mailbox is unbounded, like the stock one.
func PinProps(props *proto.Props, opts ...Option) (*proto.Props, error) {
	cfg := &config{Use: forProps}
	if err := cfg.apply(opts); err != nil {
		return nil, err
	}
	switch {
	case props == nil:
		return nil, errors.New("actor: nil Props; pass the ones to pin")
	case !has(props, "producer"):
		return nil, errors.New("actor: these Props make no actor; for a group router, pin the Props of its routees")
	case isPinned(props):
		return nil, errors.New("actor: these Props are pinned already; spawn them as they are")
	case has(props, "mailboxProducer"), has(props, "dispatcher"):
		return nil, errors.New("actor: PinProps would replace the mailbox or dispatcher of these Props; leave that option out, or for a bounded mailbox use Spawn")
	}
	pinned := props.Clone(
		proto.WithMailbox(cfg.newMailbox),
		proto.WithReceiverMiddleware(followLifecycle),
		proto.WithSenderMiddleware(copyOutgoing(!has(props, "senderMiddlewareChain"))),
	)
	if !has(props, "spawner") {
		pinned.Configure(proto.WithSpawnFunc(cfg.spawnGuest))
	}
	return pinned, nil
}

// Routees makes props the routees of one of Proto.Actor's pool routers, which take options and
// not Props:
//
//	router.NewRoundRobinPool(4, actor.Routees(props))
func Routees(props *proto.Props) proto.PropsOption {
	return func(pool *proto.Props) {
		spawnRouter := *(*proto.SpawnFunc)(setting(pool, "spawner").Addr().UnsafePointer())
		*pool = *props.Clone(proto.WithSpawnFunc(spawnRouter))
	}
}

// setting returns a field of Props, which has no getters.
func setting(props *proto.Props, name string) reflect.Value {
	return reflect.ValueOf(props).Elem().FieldByName(name)
}

func has(props *proto.Props, name string) bool { return !setting(props, name).IsNil() }

func isPinned(props *proto.Props) bool {
	return setting(props, "mailboxProducer").Pointer() == reflect.ValueOf(new(config).newMailbox).Pointer()
}

var errUnpinnedAgain = errors.New("actor: pinned Props have been given another mailbox or dispatcher; leave that option out")

func checkStillPinned(props *proto.Props) error {
	if !isPinned(props) || has(props, "dispatcher") {
		return errUnpinnedAgain
	}
	return nil
}

// copyLetter copies a message, with its envelope if it has one.
func copyLetter(raw any) (any, *deepcopy.Receipt, error) {
	msg, receipt, err := deepcopy.For[any]().Copy(proto.UnwrapEnvelopeMessage(raw))
	if in, ok := raw.(*proto.MessageEnvelope); ok && err == nil {
		msg = &proto.MessageEnvelope{Header: maps.Clone(in.Header), Message: msg, Sender: in.Sender}
	}
	return msg, receipt, err
}

func refuseLetter(system *proto.ActorSystem, to *proto.PID, raw any, why error) {
	slog.Warn("cloister: dead letters", "actor", to.GetId(), "count", 1, "reason", why)
	system.DeadLetter.SendUserMessage(to, raw)
}

// copyOutgoing returns the sender middleware of pinned Props. alone says that they have no other.
func copyOutgoing(alone bool) proto.SenderMiddleware {
	return func(next proto.SenderFunc) proto.SenderFunc {
		return func(c proto.SenderContext, to *proto.PID, in *proto.MessageEnvelope) {
			system := c.ActorSystem()
			dup, receipt, err := copyLetter(in)
			if err != nil {
				refuseLetter(system, to, in, err)
				return
			}
			resolver.Relay(receipt) // the receiver's mailbox may copy it again
			out := dup.(*proto.MessageEnvelope)
			copyReplyTo(system, out.Sender)
			// Middleware puts every message in an envelope, where Proto.Actor does not see this mark.
			if is[proto.NotInfluenceReceiveTimeout](out.Message) && alone && out.Sender == nil && len(out.Header) == 0 {
				proto.NewRootContext(system, nil).Send(to, out.Message)
				return
			}
			next(c, to, out)
		}
	}
}

// copyReplyTo has the reply to pid copied, if that is one of system's futures, whose result the
// actor reads without its passing through the mailbox. The future frees its id as usual.
func copyReplyTo(system *proto.ActorSystem, pid *proto.PID) {
	id := pid.GetId()
	if !strings.HasPrefix(id, "future$") || isRemote(system, pid) {
		return
	}
	registry, expired := system.ProcessRegistry.LocalPIDs.GetBucket(id), false
	registry.Upsert(id, nil, func(exists bool, process, _ any) any {
		if expired = !exists; expired {
			return system.DeadLetter
		}
		if reflect.TypeOf(process).String() != "*actor.futureProcess" {
			return process
		}
		return &copyingFuture{process.(proto.Process), system}
	})
	if expired {
		registry.Remove(id)
	}
}

// A copyingFuture is the process of a future that a pinned actor has made.
type copyingFuture struct {
	proto.Process
	system *proto.ActorSystem
}

func (f *copyingFuture) SendUserMessage(pid *proto.PID, raw any) {
	reply, _, err := copyLetter(raw)
	if err != nil {
		refuseLetter(f.system, pid, raw, err)
		reply = &proto.DeadLetterResponse{Target: pid}
	}
	f.Process.SendUserMessage(pid, reply)
}
