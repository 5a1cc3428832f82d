package actor

import (
	"context"
	"math"
	"sync/atomic"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/supervision"
)

// A guest is the Handler of an actor made from a user's own Props. It starts, fails and
// restarts in Proto.Actor's way, under whoever spawned it.
//
// Its code therefore runs inside Proto.Actor's stop and restart, which do not survive a
// panic. So when one of those is cut short, the guest drives it on, and spares the actor the
// message that it failed on.
type guest struct {
	box     mailbox.Mailbox
	host    *host
	system  *proto.ActorSystem
	pid     *proto.PID
	letters queue.Queue[letter]
	signals queue.Queue[any] // system messages
	paused  atomic.Bool      // suspended, or stopping

	// These belong to the actor's turn.
	invoker  proto.MessageInvoker
	stopping bool
	failedOn any
	handling any // the lifecycle message that the actor is in
	spared   any
}

type letter struct {
	*proto.MessageEnvelope
	receipt *deepcopy.Receipt
}

func (c *config) spawnGuest(system *proto.ActorSystem, id string, props *proto.Props, parent proto.SpawnerContext) (pid *proto.PID, err error) {
	g := &guest{system: system, pid: system.NewLocalPID(id)}
	g.letters.Init(math.MaxInt, &g.box)
	g.signals.Init(math.MaxInt, &g.box)
	err = c.place(g, func(p mailbox.Placement, h *host) {
		g.host = h
		g.box.Init(g, p, mailbox.NewLabels("cloister.actor", id), c.onPanic)
	})
	if err != nil {
		return nil, err
	}
	started := false
	defer func() { // the producer may panic
		if !started {
			c.giveBack(g.host)
			g.host.leave(g)
		}
	}()
	pid, err = proto.DefaultSpawner(system, id, props.Clone(
		proto.WithMailbox(func() proto.Mailbox { return (*guestMailbox)(g) }),
		proto.WithSpawnFunc(proto.DefaultSpawner),
		proto.WithReceiverMiddleware(g.followLifecycle),
	), parent)
	started = err == nil
	return pid, err
}

// guestMailbox is a guest as Proto.Actor sees it.
type guestMailbox guest

func (m *guestMailbox) PostUserMessage(msg any)   { (*guest)(m).post(msg) }
func (m *guestMailbox) PostSystemMessage(msg any) { (*guest)(m).signal(msg) }
func (m *guestMailbox) UserMessageCount() int     { return m.letters.Len() }
func (m *guestMailbox) Start()                    { m.box.Start() }

func (m *guestMailbox) RegisterHandlers(invoker proto.MessageInvoker, _ proto.Dispatcher) {
	m.invoker = invoker
}

func (g *guest) post(raw any) {
	in := proto.WrapEnvelope(raw)
	if batch, ok := in.Message.(proto.MessageBatch); ok {
		for _, msg := range batch.GetMessages() {
			g.post(msg)
		}
	}
	var l letter
	if l.MessageEnvelope, l.receipt = copyLetter(g.system, g.pid, in); l.MessageEnvelope == nil {
		return
	}
	if g.letters.TryPush(l, queue.Overflow) != nil {
		g.drop(l)
	}
	g.box.Wake()
}

func (g *guest) drop(l letter) {
	resolver.Abandon(l.receipt)
	g.system.DeadLetter.SendUserMessage(g.pid, l.MessageEnvelope)
}

func (g *guest) signal(msg any) {
	if g.signals.TryPush(msg, queue.Overflow) != nil {
		g.answerLate(msg)
	}
	g.box.Wake()
}

// answerLate handles a system message that came after the stop.
func (g *guest) answerLate(msg any) {
	if watch, ok := msg.(*proto.Watch); ok {
		if watcher, ok := g.system.ProcessRegistry.Get(watch.Watcher); ok {
			watcher.SendSystemMessage(watch.Watcher, &proto.Terminated{Who: g.pid})
		}
	}
}

func (g *guest) Ready() bool { return g.signals.HasItem() || !g.paused.Load() && g.letters.HasItem() }

func (g *guest) Receive() bool {
	var msg any
	var l letter
	switch {
	case g.signals.TryPop(&msg):
		g.obey(msg)
	case !g.paused.Load() && g.letters.TryPop(&l):
		resolver.Deliver(l.receipt, g.box.Caller())
		g.box.Guard(func() { g.invoker.InvokeUserMessage(l.MessageEnvelope) }, func(ex *supervision.RemoteException) {
			g.failedOn = l.MessageEnvelope
			g.box.Fail(ex)
		})
	default:
		return false
	}
	return true
}

// nudge makes Proto.Actor check whether a stop can complete.
var nudge = &proto.Terminated{Who: proto.NewPID("cloister", "nudge")}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func (g *guest) obey(msg any) {
	switch msg.(type) {
	case *proto.SuspendMailbox, *proto.ResumeMailbox:
		g.paused.Store(g.stopping || is[*proto.SuspendMailbox](msg))
		return
	case *proto.Stop:
		g.stopping = true
		g.paused.Store(true)
	case *proto.Restart:
		if g.stopping {
			return // Proto.Actor would bring the actor back to life
		}
	}
	g.box.Guard(func() { g.invoker.InvokeSystemMessage(msg) }, func(ex *supervision.RemoteException) {
		ctx := g.invoker.(proto.Context)
		g.spared, g.handling = g.handling, nil
		switch {
		case is[*proto.Restarting](g.spared):
			g.signal(&proto.Restart{})
		case g.stopping && g.spared == nil && msg == nudge:
			// Middleware outside ours fails on Stopped, and would every time.
			if g.box.Stop(); ctx.Parent() != nil {
				g.answerLate(&proto.Watch{Watcher: ctx.Parent()})
			}
		case g.stopping:
			for _, child := range ctx.Children() {
				ctx.Stop(child)
			}
			g.signal(nudge)
		default:
			g.failedOn = msg
			g.box.Fail(ex)
		}
	})
}

func (g *guest) followLifecycle(next proto.ReceiverFunc) proto.ReceiverFunc {
	return func(ctx proto.ReceiverContext, env *proto.MessageEnvelope) {
		switch msg := env.Message.(type) {
		case *proto.Started:
			g.box.CloseResources() // the last instance's
		case *proto.Terminated:
			if msg == nudge {
				return
			}
		case *proto.Stopping, *proto.Restarting, *proto.Stopped:
			if g.spared != msg {
				g.handling = msg
				next(ctx, env)
			}
			if g.handling, g.spared = nil, nil; is[*proto.Stopped](msg) {
				g.box.Stop()
			}
			return
		}
		next(ctx, env)
	}
}

// Supervise hands the supervisor the panic value, as a stock mailbox does. A guardian's
// strategy runs inside the call, and may itself panic.
func (g *guest) Supervise(f mailbox.Failure) {
	reason, msg := f.Panic.RemoteValue(), g.failedOn
	if g.failedOn = nil; reason == nil {
		reason = f.Panic
	}
	if !g.box.Isolate("the supervisor of ", func() { g.invoker.EscalateFailure(reason, msg) }) {
		g.signal(&proto.Stop{})
	}
}

func (g *guest) Stop(bool) {
	g.letters.Close()
	for l := (letter{}); g.letters.TryPop(&l); {
		g.drop(l)
	}
}

func (g *guest) Done() {
	g.signals.Close()
	for msg := any(nil); g.signals.TryPop(&msg); {
		g.answerLate(msg)
	}
	g.host.leave(g)
}

// Start does nothing: Proto.Actor's own Started is the first system message.
func (g *guest) Start(context.Context) error   { return nil }
func (g *guest) Idle()                         { g.letters.Trim() }
func (g *guest) String() string                { return g.pid.Id }
func (g *guest) evict(*threads)                { g.post(&proto.PoisonPill{}) }
func (g *guest) Stuck(s *deadlock.Search) bool { return g.box.Stuck(s) }
