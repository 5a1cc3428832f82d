package actor

import (
	"errors"
	"log/slog"
	"maps"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// PinProps returns a copy of props whose actors each run on a pinned thread, and
// whose messages are copied on the way in and on the way out. A message that cannot
// be copied is logged and becomes a dead letter.
//
// They are otherwise plain Proto.Actor actors: spawn them as usual, and their parent
// or guardian supervises them. The mailbox is unbounded, like the stock one, and
// replaces any mailbox, dispatcher or spawn function in props. Proto.Actor calls the
// producer on the spawner's goroutine, so make thread-bound state on Started.
func PinProps(props *proto.Props, opts ...Option) (*proto.Props, error) {
	if props == nil {
		return nil, errors.New("actor: nil Props; pass the ones to pin")
	}
	cfg := config{Use: forProps}
	if err := cfg.apply(opts); err != nil {
		return nil, err
	}
	return props.Clone(proto.WithSenderMiddleware(copyOutgoing), proto.WithSpawnFunc(cfg.spawnGuest)), nil
}

// copyLetter copies a message with its header. One that cannot be copied goes to
// system's dead letters, and the result is nil.
func copyLetter(system *proto.ActorSystem, to *proto.PID, in *proto.MessageEnvelope) (*proto.MessageEnvelope, *deepcopy.Receipt) {
	msg, receipt, err := deepcopy.For[any]().Copy(in.Message)
	if err != nil {
		slog.Warn("cloister: dead letters", "actor", to.GetId(), "count", 1, "reason", err)
		system.DeadLetter.SendUserMessage(to, in)
		return nil, nil
	}
	return &proto.MessageEnvelope{Header: maps.Clone(in.Header), Message: msg, Sender: in.Sender}, receipt
}

func copyOutgoing(next proto.SenderFunc) proto.SenderFunc {
	return func(c proto.SenderContext, to *proto.PID, in *proto.MessageEnvelope) {
		if out, receipt := copyLetter(c.ActorSystem(), to, in); out != nil {
			resolver.Relay(receipt) // the receiver's mailbox may copy it again
			next(c, to, out)
		}
	}
}
