package actor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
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

func (c *config) spawnGuest(system *proto.ActorSystem, id string, props *proto.Props, parent proto.SpawnerContext) (pid *proto.PID, err error) {
	g := &guest{system: system, pid: system.NewLocalPID(id)}
	g.queue.Init(math.MaxInt, nil)
	cell := pinned.Config{Name: id, Labels: pinned.Labels("cloister.actor", id), Reporter: c.onPanic}
	if err := g.home.take(c.group, &g.cell, g, cell, g); err != nil {
		return nil, err
	}
	started := false
	defer func() { // the producer may panic
		if !started {
			g.home.giveBack()
			g.home.leave(g)
		}
	}()
	pid, err = proto.DefaultSpawner(system, id, g.cell.Host(props), parent)
	started = err == nil
	return pid, err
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
			promise.Relay(receipt) // the receiver's mailbox may copy it again
			next(c, to, out)
		}
	}
}

// A guest is the tenant of an actor made from Props.
type guest struct {
	cell   pinned.Cell
	home   home
	system *proto.ActorSystem
	pid    *proto.PID
	queue  queue.Queue[letter]
}

type letter struct {
	*proto.MessageEnvelope
	receipt *deepcopy.Receipt
}

func (g *guest) Post(raw any) {
	in := proto.WrapEnvelope(raw)
	if batch, ok := in.Message.(proto.MessageBatch); ok {
		for _, msg := range batch.GetMessages() {
			g.Post(msg)
		}
	}
	var l letter
	if l.MessageEnvelope, l.receipt = copyLetter(g.system, g.pid, in); l.MessageEnvelope == nil {
		return
	}
	if g.queue.TryPush(l, queue.Overflow) != nil {
		g.drop(l)
		return
	}
	g.cell.Wake()
}

func (g *guest) drop(l letter) {
	promise.Forsake(l.receipt)
	g.system.DeadLetter.SendUserMessage(g.pid, l.MessageEnvelope)
}

func (g *guest) Next() any {
	var l letter
	if !g.queue.TryPop(&l) {
		return nil
	}
	promise.Deliver(l.receipt, g.cell.Party())
	return l.MessageEnvelope
}

func (g *guest) Idle() bool {
	if g.cell.Spin() {
		return true
	}
	g.queue.Trim(defaultMailboxSize)
	return false
}

func (g *guest) Stopped() {
	g.queue.Close()
	var l letter
	for g.queue.TryPop(&l) {
		g.drop(l)
	}
}

func (g *guest) evict(*threads)              { g.Post(&proto.PoisonPill{}) }
func (g *guest) Stuck(stuck wait.Probe) bool { return stuck(g.cell.Party()) }
func (g *guest) Gone()                       { g.home.leave(g) }
func (g *guest) Len() int                    { return g.queue.Len() }
func (g *guest) Ready() bool                 { return g.queue.HasItem() }
func (g *guest) Crowded(time.Duration) bool  { return false }

// A guest starts, fails and restarts in Proto.Actor's way, so these are not called.

func (g *guest) Boot(context.Context) error              { return nil }
func (g *guest) Booted(error)                            {}
func (g *guest) Retire(bool)                             {}
func (g *guest) Supervise(pinned.Failure) pinned.Verdict { return pinned.Verdict{} }
