package pinned

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/supervision"
)

// foreign is the state of a cell whose actor comes from a user's own Props. Its
// supervisor is whoever spawned it, and its code runs inside Proto.Actor's stop
// and restart, which do not survive a panic. So when one of those is cut short,
// the cell drives it on, and spares the actor the message that it failed on.
type foreign struct {
	handling any // the lifecycle message that the actor is in
	spare    any
}

// nudge makes Proto.Actor check whether a stop can complete.
var nudge = &actor.Terminated{Who: actor.NewPID("cloister", "nudge")}

// Host returns a copy of props whose one actor lives in c.
func (c *Cell) Host(props *actor.Props) *actor.Props {
	c.foreign = new(foreign)
	return props.Clone(
		actor.WithMailbox(c.mailbox),
		actor.WithSpawnFunc(actor.DefaultSpawner),
		actor.WithReceiverMiddleware(c.followLifecycle),
	)
}

func (c *Cell) followLifecycle(next actor.ReceiverFunc) actor.ReceiverFunc {
	return func(ctx actor.ReceiverContext, env *actor.MessageEnvelope) {
		f := c.foreign
		switch msg := env.Message.(type) {
		case *actor.Started:
			c.phase = running
			c.settleEstate() // the last instance's
		case *actor.Terminated:
			if msg == nudge {
				return
			}
		case *actor.Stopping, *actor.Restarting, *actor.Stopped:
			if f.spare != msg {
				f.handling = msg
				next(ctx, env)
			}
			if f.handling, f.spare = nil, nil; is[*actor.Stopped](msg) {
				c.phase = stopped
			}
			return
		}
		next(ctx, env)
	}
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func (c *Cell) invokeForeign(msg any) {
	c.Guard(func() { c.invoker.InvokeUserMessage(msg) }, func(ex *supervision.RemoteException) {
		c.fail(Failure{Err: ex, msg: msg})
	})
}

func (c *Cell) invokeForeignSystem(msg any) {
	c.Guard(func() { c.invoker.InvokeSystemMessage(msg) }, func(ex *supervision.RemoteException) {
		f, ctx := c.foreign, c.invoker.(actor.Context)
		f.spare, f.handling = f.handling, nil
		switch {
		case is[*actor.Restarting](f.spare):
			c.PostSystem(&actor.Restart{})
		case c.phase == stopping && f.spare == nil && msg == nudge:
			// Middleware outside ours fails on Stopped, and would every time.
			c.phase = stopped
			if parent := ctx.Parent(); parent != nil {
				c.answerLate(&actor.Watch{Watcher: parent})
			}
		case c.phase == stopping:
			for _, child := range ctx.Children() {
				ctx.Stop(child)
			}
			c.PostSystem(nudge)
		default:
			c.fail(Failure{Err: ex, msg: msg})
		}
	})
}

// escalateForeign hands the supervisor the panic value, as a stock mailbox does.
// A guardian's strategy runs inside the call, and may itself panic.
func (c *Cell) escalateForeign(f *Failure) {
	var reason any = f.Err
	if ex, ok := reason.(*supervision.RemoteException); ok && ex.RemoteValue() != nil {
		reason = ex.RemoteValue()
	}
	if ex := isolate(func() { c.invoker.EscalateFailure(reason, f.msg) }); ex != nil {
		c.Stop()
		c.reporter.Report("the supervisor of "+c.name, ex)
	}
}
