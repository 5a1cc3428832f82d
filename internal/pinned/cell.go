package pinned

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// A Tenant is what lives in a cell: it supplies the user messages and the user
// code. Its methods are called on the cell's thread, Post and Len apart. If it has
// an Interrupt method, that is called when a Stop is sent to the PID. If it has
// an Unlist method, that is called before Proto.Actor tells watchers of the stop.
type Tenant interface {
	// Next returns the next user message, or nil.
	Next() any
	// Ready reports whether Next has something to do. Whoever makes it true then
	// calls the cell's Wake.
	wait.Condition
	// Idle is called when Next has returned nil. It may spin for the cell to be
	// Ready, and reports whether it is.
	Idle() bool

	// Boot starts an incarnation, after the bootloader.
	Boot(ctx context.Context) error
	// Booted is told how that went. If it failed, Supervise follows.
	Booted(err error)
	// Supervise decides what follows a failure.
	Supervise(f Failure) Verdict
	// Retire ends an incarnation, before a restart or the final stop. User code
	// that calls runtime.Goexit cuts it short, and then it is called again.
	Retire(final bool)
	// Stopped is called when the actor has stopped. It may be called again as
	// Retire may.
	Stopped()
	// Gone is called last: for a cell with its own thread, as that thread ends.
	Gone()

	// Post takes a user message sent to the PID.
	Post(msg any)
	// Len returns the number of user messages waiting.
	Len() int
}

// A Job is a user message that knows how to run itself.
type Job interface{ Run(c *Cell) }

// A Cell is a Proto.Actor mailbox that is served by a pinned thread.
//
// scheduled is true from the moment that somebody puts the cell in its thread's
// ready queue until its turn ends, spinning included, so it is never there twice
// and a busy cell costs its senders one read. No wake-up is lost: a sender adds
// its message and then tries to set the flag, while the thread clears the flag
// and then looks for messages.
type Cell struct {
	party    wait.Party
	tenant   Tenant
	thread   *Thread
	system   *actor.ActorSystem
	invoker  actor.MessageInvoker
	pid      *actor.PID
	name     string
	labels   context.Context
	boot     *Bootloader
	reporter fault.Reporter

	scheduled atomic.Bool
	hasSystem atomic.Bool
	life      atomic.Pointer[life]

	mu     sync.Mutex // guards the next three
	inbox  []any      // system messages
	halted error      // why every incarnation is to give up
	gone   bool

	// The rest belongs to the thread.
	phase     phase
	suspended bool
	failure   *Failure
	restart   *time.Timer // a restart that is backing off
	fiber     *fiber
	foreign   *foreign
	*estate   // nil until it holds something
}

type phase uint8

const (
	unborn   phase = iota // Proto.Actor has yet to say Started
	starting              // it has, and the user's start-up code is due
	running
	stopping
	stopped
)

// fairTurn is how long a cell keeps a shared thread that a neighbour wants.
const fairTurn = 50 * time.Microsecond

// Party returns the cell as waits see it.
func (c *Cell) Party() *wait.Party { return &c.party }

// Tenant returns what lives in the cell.
func (c *Cell) Tenant() Tenant { return c.tenant }

// PID returns the actor's address.
func (c *Cell) PID() *actor.PID { return c.pid }

// System returns the actor system that the cell is registered in.
func (c *Cell) System() *actor.ActorSystem { return c.system }

// On reports whether t serves the cell.
func (c *Cell) On(t *Thread) bool { return c.thread == t }

func (c *Cell) String() string { return c.name }

// Of returns the cell that party is, or nil for a nil party.
func Of(party *wait.Party) *Cell {
	if party == nil {
		return nil
	}
	return party.Owner.(*Cell)
}

// Current returns the cell whose code is calling, or nil.
func Current() *Cell { return Of(wait.Current()) }

// Wake gets the cell a turn.
func (c *Cell) Wake() {
	if !c.scheduled.Load() && c.scheduled.CompareAndSwap(false, true) {
		c.enqueue()
	}
}

// Ready reports whether an idle cell should stop spinning: it has something to
// do, or a neighbour has.
func (c *Cell) Ready() bool {
	return c.tenant.Ready() || c.hasSystem.Load() || c.Contended()
}

// Crowded implements wait.Condition.
func (c *Cell) Crowded(waited time.Duration) bool { return c.tenant.Crowded(waited) }

// Spin is an Idle for a tenant that shares its messages with no other.
func (c *Cell) Spin() bool { return c.thread.idle.Spin(c) }

// Summoned reports whether a system message is waiting.
func (c *Cell) Summoned() bool { return c.hasSystem.Load() }

// Contended reports whether a neighbour wants the thread.
func (c *Cell) Contended() bool { return c.thread.shared && c.thread.ready.HasItem() }

func (c *Cell) turn() {
	again := true // also if a Goexit cuts the turn short
	defer func() {
		c.thread.seat.Party = nil
		switch {
		case again:
			c.enqueue()
		case c.phase != stopped:
			c.scheduled.Store(false)
			if c.hasSystem.Load() || !c.suspended && c.phase != stopping && c.tenant.Ready() {
				c.Wake()
			}
		}
	}()
	c.thread.enter(c)
	again = c.work()
}

// work handles messages, system messages first, and reports whether it stopped
// with some left.
func (c *Cell) work() bool {
	var since time.Duration
	for {
		switch {
		case c.phase == stopped:
			c.finish()
			return false
		case c.failure != nil:
			c.escalate()
		case c.hasSystem.Load():
			c.serveSystem()
		case c.suspended || c.phase == stopping:
			return false
		case c.phase == starting:
			if t := c.thread; t.used && !t.shared {
				t.replace = true // a restart starts from clean thread state too
				return true
			}
			c.invoker.InvokeUserMessage(bootJob{})
		default:
			msg := c.tenant.Next()
			if msg == nil {
				if c.Contended() || !c.tenant.Idle() {
					return false
				}
				continue
			}
			c.invoke(msg)
			if c.Contended() {
				if now := wait.Now(); since == 0 {
					since = now
				} else if now-since > fairTurn {
					return true
				}
			}
		}
	}
}

func (c *Cell) invoke(msg any) {
	if c.foreign != nil {
		c.invokeForeign(msg)
		return
	}
	c.invoker.InvokeUserMessage(msg)
}

// Guard runs user code on the cell's thread. If that panics or calls
// runtime.Goexit, Guard reports it and then calls caught, which may be nil.
func (c *Cell) Guard(fn func(), caught func(*supervision.RemoteException)) {
	fault.Run(fn, func(ex *supervision.RemoteException) {
		t, first := c.thread, true
		if ex.RemoteClass() == supervision.GoexitClass {
			// A Goexit passes through the Guard of every task on this stack.
			if first = t.exiting == nil; first {
				t.exiting = ex
			}
			ex = t.exiting
		}
		if caught != nil {
			defer caught(ex)
		}
		if first {
			c.reporter.Report(c.name, ex)
		}
	})
}
