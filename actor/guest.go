package actor

import (
	"context"
	"fmt"
	"sync/atomic"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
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
	cfg     *config
	placed  atomic.Bool // box, host, system and pid are set
	refused bool        // it got no thread
	host    *host
	system  *proto.ActorSystem
	pid     *proto.PID
	letters queue.Queue[letter]
	signals queue.Queue[any] // system messages
	paused  atomic.Bool      // suspended by Proto.Actor

	// These belong to the actor's turn.
	invoker  proto.MessageInvoker
	stopping bool
	failedOn any
	handling any // the lifecycle message that the actor is in
	spared   any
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
		g.box.Guard(func() { g.invoker.InvokeUserMessage(l.msg) }, func(ex *supervision.RemoteException) {
			g.failedOn = l.msg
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
	switch msg := msg.(type) {
	case guestTask:
		msg()
		return
	case *proto.SuspendMailbox, *proto.ResumeMailbox:
		g.paused.Store(is[*proto.SuspendMailbox](msg))
		return
	case *proto.Stop:
		g.stopping = true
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

// followLifecycle is the receiver middleware of pinned Props.
func followLifecycle(next proto.ReceiverFunc) proto.ReceiverFunc {
	return func(ctx proto.ReceiverContext, env *proto.MessageEnvelope) {
		g := currentGuest()
		if g == nil {
			panic(errUnpinnedAgain)
		}
		switch msg := env.Message.(type) {
		case *proto.Started:
			g.box.CloseResources() // the last instance's
		case *proto.Terminated:
			if msg == nudge {
				return
			}
		case *proto.Stopping, *proto.Restarting, *proto.Stopped:
			if g.spared != msg && !g.refused {
				g.handling = msg
				next(ctx, env)
			}
			if g.handling, g.spared = nil, nil; is[*proto.Stopped](msg) {
				g.box.Stop()
			}
			return
		}
		if !g.refused {
			next(ctx, env)
		}
	}
}

func currentGuest() (g *guest) {
	if m := mailbox.Current(); m != nil {
		g, _ = m.Handler().(*guest)
	}
	return g
}

// Describe and Report implement mailbox.Witness.
func (g *guest) Describe(ex *supervision.RemoteException) *supervision.RemoteException {
	messageType := ""
	if msg := g.invoker.(proto.Context).Message(); msg != nil {
		messageType = fmt.Sprintf("%T", msg)
	}
	return ex.WithOrigin(g.String(), messageType)
}

func (g *guest) Report(ex *supervision.RemoteException) { g.cfg.onPanic.Report(g.String(), ex) }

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
