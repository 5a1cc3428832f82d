package pinned

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/queue"
)

// mailbox is a Cell as Proto.Actor sees it.
type mailbox Cell

func (m *mailbox) PostUserMessage(msg any) { m.tenant.Post(msg) }
func (m *mailbox) UserMessageCount() int   { return m.tenant.Len() }

func (m *mailbox) PostSystemMessage(msg any) {
	(*Cell)(m).PostSystem(msg)
	if t, ok := m.tenant.(interface{ Interrupt() }); ok && is[*actor.Stop](msg) {
		t.Interrupt()
	}
}

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	ctx := invoker.(actor.Context)
	m.mu.Lock() // for DeadLetter
	defer m.mu.Unlock()
	m.invoker, m.pid, m.system = invoker, ctx.Self(), ctx.ActorSystem()
}

// Start gives the cell its first turn. It is born scheduled, so that messages
// posted earlier have started nothing.
func (m *mailbox) Start() {
	(*Cell)(m).enqueue()
	if !m.thread.shared {
		osthread.Go(m.thread.main)
	}
}

func (c *Cell) enqueue() { _ = c.thread.ready.TryPush(c, queue.Continued) }

// receiver is a Cell as a Proto.Actor actor.
type receiver Cell

func (r *receiver) Receive(ctx actor.Context) {
	c := (*Cell)(r)
	switch msg := ctx.Message().(type) {
	case Job:
		msg.Run(c)
	case *actor.Started:
		c.phase = starting
	case *actor.Stopped:
		c.phase = stopped
		if t, ok := c.tenant.(interface{ Unlist() }); ok {
			t.Unlist()
		}
	case *actor.Terminated:
		c.tenant.Post(Notice{Who: msg.Who})
	}
}

// A Notice tells a tenant that an actor it watches has stopped.
type Notice struct{ Who *actor.PID }

// PostSystem queues a system message. These are never bounded.
func (c *Cell) PostSystem(msg any) {
	c.mu.Lock()
	gone := c.gone
	if !gone {
		c.inbox = append(c.inbox, msg)
		c.hasSystem.Store(true)
	}
	c.mu.Unlock()
	if gone {
		c.answerLate(msg)
		return
	}
	c.Wake()
}

// answerLate handles a system message that came after the stop.
func (c *Cell) answerLate(msg any) {
	if watch, ok := msg.(*actor.Watch); ok {
		if watcher, ok := c.system.ProcessRegistry.Get(watch.Watcher); ok {
			watcher.SendSystemMessage(watch.Watcher, &actor.Terminated{Who: c.pid})
		}
	}
}

// serveSystem handles the first system message.
//
// Proto.Actor's stop and restart go wrong for good if user code fails in the
// middle of them, so that code runs beforehand. The message stays first in line
// meanwhile, and after a Goexit the work is taken up where it was cut short.
func (c *Cell) serveSystem() {
	c.mu.Lock()
	msg := c.inbox[0]
	c.mu.Unlock()

	switch msg.(type) {
	case *actor.SuspendMailbox:
		c.suspended, msg = true, nil
	case *actor.ResumeMailbox:
		c.suspended, msg = c.restart != nil, nil // while it backs off there is nothing to resume
	case *actor.Stop:
		c.retire(true)
		c.phase = stopping
	case *actor.Restart:
		if c.phase == stopping {
			msg = nil // Proto.Actor would bring the actor back to life
		} else {
			c.retire(false)
		}
	}

	c.mu.Lock()
	if c.inbox[0], c.inbox = nil, c.inbox[1:]; len(c.inbox) == 0 {
		c.inbox = nil
		c.hasSystem.Store(false)
	}
	c.mu.Unlock()

	switch msg := msg.(type) {
	case nil:
	case Job:
		msg.Run(c)
	default:
		if c.foreign != nil {
			c.invokeForeignSystem(msg)
		} else {
			c.invoker.InvokeSystemMessage(msg)
		}
	}
}

func (c *Cell) finish() {
	c.tenant.Stopped()
	c.settleEstate()
	c.mu.Lock()
	late := c.inbox
	c.inbox, c.gone = nil, true
	c.mu.Unlock()
	for _, msg := range late {
		c.answerLate(msg)
	}
	if c.thread.shared {
		c.tenant.Gone()
	} else {
		c.thread.Close()
	}
}
