package pinned

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/supervision"
)

// A Failure is something that a cell's supervisor has to decide about.
type Failure struct {
	// Err is the exception, or the error that start-up code returned.
	Err error
	// Boot is true if the incarnation never started, and so cannot resume.
	Boot bool

	cell *Cell
	msg  any // the message that a foreign actor failed on
}

// Error lets Proto.Actor log the failure as one line.
func (f *Failure) Error() string { return f.Err.Error() }

// A Verdict is what to do about a Failure.
type Verdict struct {
	Directive supervision.Directive // Restart, Resume or Stop
	Delay     time.Duration         // before a Restart
}

// Fail has the cell's supervisor told of ex when the current message ends. If it
// fails more than once before then, the first counts.
func (c *Cell) Fail(ex *supervision.RemoteException) { c.fail(Failure{Err: ex}) }

func (c *Cell) fail(f Failure) {
	if c.failure == nil {
		f.cell = c
		c.failure = &f
	}
}

func (c *Cell) escalate() {
	f := c.failure
	c.failure = nil
	if c.foreign != nil {
		c.escalateForeign(f)
		return
	}
	c.invoker.EscalateFailure(f, nil)
}

// guardian is the supervisor strategy of every cell. Proto.Actor calls a
// guardian on the failing actor's own thread. A parent actor would have to find
// the failure in its mailbox, which it cannot while it waits for that very child.
//
// It is one value because Proto.Actor never frees a guardian.
type guardian struct{}

func (guardian) HandleFailure(_ *actor.ActorSystem, sup actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	f := reason.(*Failure)
	c := f.cell
	switch v := c.tenant.Supervise(*f); {
	case v.Directive == supervision.Resume:
		sup.ResumeChildren(child)
	case v.Directive != supervision.Restart:
		sup.StopChildren(child)
	case v.Delay > 0:
		c.RestartAfter(v.Delay)
	default:
		sup.RestartChildren(child)
	}
}

// RestartAfter ends the incarnation now, and starts the next after delay unless the
// cell has restarted or stopped by then.
func (c *Cell) RestartAfter(delay time.Duration) {
	if delay <= 0 {
		c.PostSystem(&actor.Restart{})
		return
	}
	c.PostSystem(jobFunc(func(c *Cell) {
		c.suspended = true
		if c.restart == nil && c.phase != stopping {
			var timer *time.Timer
			due := jobFunc(func(c *Cell) {
				if c.restart == timer {
					c.PostSystem(&actor.Restart{})
				}
			})
			timer = time.AfterFunc(delay, func() { c.PostSystem(due) })
			c.restart = timer
			c.tearDown(false)
		}
	}))
}

// Stop stops the cell after its current message.
func (c *Cell) Stop() { c.PostSystem(stopMessage) }

var stopMessage = &actor.Stop{}

type jobFunc func(*Cell)

func (f jobFunc) Run(c *Cell) { f(c) }

// Decide asks policy about ex. A policy that panics is reported. That, and an
// answer that is no directive, mean Stop.
func (c *Cell) Decide(policy supervision.Policy, ex *supervision.RemoteException) supervision.Directive {
	if policy.Decide == nil {
		return supervision.Restart
	}
	directive := supervision.Stop
	if own := isolate(func() { directive = policy.Decide(ex) }); own != nil {
		_ = isolate(func() { c.reporter.Report("the policy of "+c.name, own) })
	}
	if directive < supervision.Restart || directive > supervision.Escalate {
		return supervision.Stop
	}
	return directive
}

// isolate calls fn on another goroutine and waits for it, so that not even a Goexit
// reaches the caller. The caller's neighbours run meanwhile, since fn may wait for one.
func isolate(fn func()) (ex *supervision.RemoteException) {
	var over promise.Core
	go func() {
		defer over.Fail(nil)
		fault.Run(fn, func(e *supervision.RemoteException) { ex = e })
	}()
	over.Outlast()
	return ex
}
