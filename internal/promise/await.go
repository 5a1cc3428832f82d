package promise

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/internal/wait"
)

// A Producer is the work behind a promise, as those who wait for it see it.
type Producer interface {
	// Abort gives up the work, and fails the promise with cause if it is pending.
	Abort(cause error)
	// Assist runs the work on the calling thread, if it has not started, party is one
	// that may run it, and need allows. It reports whether only need held it back.
	Assist(party *wait.Party, need Need) (heldBack bool)
	// Stuck reports whether the work will never end: see wait.Goal.
	Stuck(wait.Probe) bool
	// Crowded reports whether the work needs the waiter's processor.
	Crowded(time.Duration) bool
	// Spinner returns the record of whether spinning pays, or nil if it never does.
	Spinner() *wait.Spinner
}

// A Need is how far a waiter goes in running the work itself.
type Need uint8

const (
	// Eager waiters want the work's end and nothing else, so they may as well run it.
	Eager Need = iota
	// Wary waiters may stop waiting before it ends. They leave it to an idle worker.
	Wary
	// Forced waiters have found that nobody else will ever run it.
	Forced
)

// NeedOf returns the Need of a wait under ctx.
func NeedOf(ctx context.Context) Need {
	if _, ok := ctx.Deadline(); ok {
		return Wary
	}
	return Eager
}

// Unaided gives a Producer the answers of one that knows nothing about its work.
type Unaided struct{}

var unaidedSpinner wait.Spinner

// Assist does nothing.
func (Unaided) Assist(*wait.Party, Need) bool { return false }

// Stuck returns false.
func (Unaided) Stuck(wait.Probe) bool { return false }

// Crowded returns false.
func (Unaided) Crowded(time.Duration) bool { return false }

// Spinner returns a record that all such producers share.
func (Unaided) Spinner() *wait.Spinner { return &unaidedSpinner }

// A Milestone is the Producer of a step in the life of some parties. It says whether
// they are stuck. It is not spun for: a thread starts or ends sooner when the waiter
// hands over its processor.
type Milestone func(wait.Probe) bool

// Abort does nothing.
func (Milestone) Abort(error) {}

// Assist does nothing.
func (Milestone) Assist(*wait.Party, Need) bool { return false }

// Stuck calls m.
func (m Milestone) Stuck(stuck wait.Probe) bool { return m(stuck) }

// Crowded returns true.
func (Milestone) Crowded(time.Duration) bool { return true }

// Spinner returns nil.
func (Milestone) Spinner() *wait.Spinner { return nil }

// Stuck implements wait.Goal.
func (c *Core) Stuck(stuck wait.Probe) bool {
	return c.Producer != nil && !c.Ready() && c.Producer.Stuck(stuck)
}

// Crowded implements wait.Goal.
func (c *Core) Crowded(waited time.Duration) bool { return c.Producer.Crowded(waited) }

// Cancel aborts the work, or just fails a promise that has no Producer.
func (c *Core) Cancel(cause error) {
	if c.Producer == nil {
		c.Fail(cause)
		return
	}
	c.Producer.Abort(cause)
}

// Assist is Producer.Assist, for any promise and any caller.
func (c *Core) Assist(party *wait.Party, need Need) (heldBack bool) {
	return party != nil && c.Producer != nil && !c.Ready() && c.Producer.Assist(party, need)
}

// Wait returns nil once the outcome is set, or else why the wait ended first.
// A promise with no Producer is not spun for.
func (c *Core) Wait(ctx context.Context, rank wait.Rank) error {
	if c.Ready() {
		return nil
	}
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	party := wait.Current()
	if party != nil && c.Assist(party, NeedOf(ctx)) {
		if err := c.park(ctx, party, wait.ForHelp); !wait.CutShort(ctx, err) {
			return err
		}
		c.Assist(party, Forced)
	}
	if c.Ready() || c.Producer != nil && party.MaySpin() && c.Producer.Spinner().Spin(c) {
		return nil
	}
	return c.park(ctx, party, rank)
}

// WaitOut is Wait for a stop or a change that goes on without the caller. If that is
// itself waiting for the caller, WaitOut returns nil at once.
func (c *Core) WaitOut(ctx context.Context, rank wait.Rank) error {
	if err := c.Wait(ctx, rank); !wait.CutShort(ctx, err) {
		return err
	}
	return nil
}

// Outlast is Wait for a caller that cannot go on before the outcome. Another wait in
// a cycle gives way instead.
func (c *Core) Outlast() {
	for !c.Ready() {
		_ = c.Wait(context.Background(), wait.ForChild) // it fails only if it is cut short
	}
}

func (c *Core) park(ctx context.Context, party *wait.Party, rank wait.Rank) error {
	w := wait.NewWaiter(party)
	defer w.Release()
	if !c.Watch(&w.Link) {
		return nil
	}
	defer c.Unwatch(&w.Link)
	for {
		err := w.Park(ctx, c, rank)
		if c.Ready() {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
