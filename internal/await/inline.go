package await

import (
	"context"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
)

// A Mode says how a worker gets a queued task of its own pool run, when it waits for it.
type Mode uint8

const (
	// InlineAlways runs it on the waiter's stack: the waiter wants its end and nothing else.
	InlineAlways Mode = iota
	// InlineIfBusy leaves it to an idle worker, since the wait may end before it does.
	InlineIfBusy
	// OnSpareWorker starts a worker for it if none is idle, since it is in a race.
	OnSpareWorker
	// InlineOnDeadlock runs it whatever that holds up, since nobody else ever will.
	InlineOnDeadlock
)

// A Job is queued work that a waiter could run.
type Job interface {
	// Offer has the job run for caller, which waits under ctx, as far as mode allows.
	Offer(ctx context.Context, caller *park.Caller, mode Mode)
}

// An Inliner is a source whose work may be a Job.
type Inliner interface {
	// Queued returns the Job that the source is held up by, if caller, which may be nil,
	// can get it run. direct is false if the wait could end without the job's end. hops
	// counts the goroutines that the question has passed through.
	Queued(caller *park.Caller, hops int) (job Job, direct bool)
}

// Queued is Inliner.Queued for any source.
func Queued(source deadlock.Source, caller *park.Caller, hops int) (job Job, direct bool) {
	if inliner, ok := source.(Inliner); ok {
		return inliner.Queued(caller, hops)
	}
	return nil, false
}

func offer(ctx context.Context, caller *park.Caller, source deadlock.Source, mode Mode) {
	// An iterator's job is never run on its own stack, so it need not be direct.
	if job, direct := Queued(source, caller, 0); job != nil && (direct || mode == InlineOnDeadlock || MakerOf(caller) != 0) {
		job.Offer(ctx, caller, mode)
	}
}

// A Goroutine is an ordinary goroutine on which Cloister runs users' functions, as a
// source. Its waits are seen in cycles, and a worker that waits for it can run its tasks.
type Goroutine struct {
	caller park.Caller
	slot   park.Slot
	name   string
	// Maker is for [MakerOf]. It is set before Go is called.
	Maker int64
	// Wanted, unless nil, ends when the goroutine's work is no longer wanted. It is set likewise.
	Wanted context.Context
	// Inherited, unless nil, is the Turn whose callbacks it runs, and that those attach theirs to.
	Inherited *Turn
}

func (g *Goroutine) String() string { return g.name }

// Caller returns the goroutine as waits see it.
func (g *Goroutine) Caller() *park.Caller { return &g.caller }

// Turn implements turnOwner.
func (g *Goroutine) Turn(bool) *Turn { return g.Inherited }

// MakerOf is park.Maker for whoever is waiting as c, which is nil only if that is the calling goroutine.
func MakerOf(c *park.Caller) int64 {
	if c == nil {
		return park.Maker()
	}
	if g, ok := c.Owner.(*Goroutine); ok {
		return g.Maker
	}
	return 0
}

// WantedOf returns the Wanted of the Goroutine that c is, or nil.
func WantedOf(c *park.Caller) context.Context {
	if c != nil {
		if g, ok := c.Owner.(*Goroutine); ok {
			return g.Wanted
		}
	}
	return nil
}

// NewGoroutine returns a Goroutine that errors call what.
func NewGoroutine(what string) *Goroutine {
	g := &Goroutine{name: what}
	g.caller.Owner, g.slot.Caller = g, &g.caller
	return g
}

// Go calls fn on a new goroutine. An earlier call's has nothing left to wait for.
func (g *Goroutine) Go(fn func()) {
	go func() {
		g.slot.Enter()
		defer g.slot.Leave()
		fn()
	}()
}

// Stuck implements deadlock.Source.
func (g *Goroutine) Stuck(s *deadlock.Search) bool { return g.caller.Stuck(s) }

// maxHops ends the search for a Job among goroutines that wait for one another.
const maxHops = 64

// Queued implements Inliner.
func (g *Goroutine) Queued(caller *park.Caller, hops int) (job Job, direct bool) {
	if hops < maxHops {
		job, _ = Queued(g.caller.WaitingFor(), caller, hops+1)
	}
	return job, false
}
