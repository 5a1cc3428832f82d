package promise

import (
	"context"

	"github.com/cloister-go/cloister/internal/wait"
)

// A Producer is the work behind a promise, as those who wait for it see it.
type Producer interface {
	// Abort gives up the work, and fails the promise with cause if it is pending.
	Abort(cause error)
	// Assist runs the work on the calling thread, if it has not started and party
	// is one that may run it. A caller that might stop waiting before the work
	// ends is wary, and leaves it to an idle worker if there is one.
	Assist(party *wait.Party, wary bool)
	// Holder returns the party that the promise depends on, or nil.
	Holder() *wait.Party
	// Crowded reports whether the work needs the waiter's processor.
	Crowded() bool
	// Spinner returns the record of whether spinning pays, or nil if it never does.
	Spinner() *wait.Spinner
}

// Unaided gives a Producer the answers of one that knows nothing about its work.
type Unaided struct{}

var unaidedSpinner wait.Spinner

// Assist does nothing.
func (Unaided) Assist(*wait.Party, bool) {}

// Holder returns nil.
func (Unaided) Holder() *wait.Party { return nil }

// Crowded returns false.
func (Unaided) Crowded() bool { return false }

// Spinner returns a record that all such producers share.
func (Unaided) Spinner() *wait.Spinner { return &unaidedSpinner }

// Holder implements wait.Goal.
func (c *Core) Holder() *wait.Party {
	if c.Producer == nil {
		return nil
	}
	return c.Producer.Holder()
}

// Crowded implements wait.Goal.
func (c *Core) Crowded() bool { return c.Producer.Crowded() }

// Cancel aborts the work, or just fails a promise that has no Producer.
func (c *Core) Cancel(cause error) {
	if c.Producer == nil {
		c.Fail(cause)
		return
	}
	c.Producer.Abort(cause)
}

// Assist is Producer.Assist, for any promise and any caller.
func (c *Core) Assist(party *wait.Party, wary bool) {
	if party != nil && c.Producer != nil && !c.Ready() {
		c.Producer.Assist(party, wary)
	}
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
	if party != nil {
		c.Assist(party, HasDeadline(ctx))
	}
	if c.Ready() || c.Producer != nil && party.MaySpin() && c.Producer.Spinner().Spin(c) {
		return nil
	}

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

// HasDeadline reports whether a wait under ctx is one to be wary in.
func HasDeadline(ctx context.Context) bool {
	_, ok := ctx.Deadline()
	return ok
}
