package transport

import (
	"context"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/taskctx"
)

// CancelKind returns the kind of record that tells a peer that ctx, or the work under it, has ended.
func CancelKind(ctx context.Context) Kind {
	if ctx.Err() == context.DeadlineExceeded {
		return Expire
	}
	return Cancel
}

// CatchUp is called before a peer's answer is given to whoever waits under ctx. If ctx's deadline has
// passed, it waits for ctx to end. A timer here can fire later than the peer's, and work that the
// deadline has cut short would then seem to have finished in time.
func CatchUp(ctx context.Context) {
	if due, ok := ctx.Deadline(); ok && time.Until(due) <= 0 && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(due) + time.Second): // a context that breaks its contract
		}
	}
}

// A Deadline is the receiver's copy of a sender's deadline. It is late by the time that it took to
// get here, so an Expire record can bring it forward. Nil stands for no deadline.
type Deadline struct {
	clock  clock
	cancel context.CancelFunc
}

// withTimeout is context.WithTimeout, for a parent that never ends.
func withTimeout(parent context.Context, timeout time.Duration) (context.Context, *Deadline) {
	d := &Deadline{clock: clock{Context: parent, due: time.Now().Add(timeout), done: make(chan struct{})}}
	ctx, cancel := context.WithCancel(&d.clock)
	if d.cancel = cancel; time.Until(d.clock.due) <= 0 {
		d.clock.expire()
	}
	return ctx, d
}

// Obey acts on a Cancel or Expire record, and returns the cause to cancel the work with.
func (d *Deadline) Obey(kind Kind) error {
	if kind != Expire {
		return context.Canceled
	}
	if d != nil {
		d.clock.expire()
	}
	return taskctx.Expired("cloister: the sender's time limit has passed")
}

// Release ends the context, and stops its timer.
func (d *Deadline) Release() {
	if d != nil {
		d.cancel()
	}
}

// ReleaseAfter calls Release when task, the context that the task ran with, has ended. That is
// later than its return if work that it submitted goes on.
func (d *Deadline) ReleaseAfter(task context.Context) {
	switch {
	case d == nil:
	case task.Err() != nil:
		d.cancel()
	default:
		context.AfterFunc(task, d.cancel)
	}
}

// A clock is a context that has one child, and can be made to expire early. Those of package context
// cannot: canceling one gives all that derive from it context.Canceled, whatever the cause.
type clock struct {
	context.Context
	due      time.Time
	done     chan struct{}
	once     sync.Once
	endChild func()
}

func (c *clock) Deadline() (time.Time, bool) { return c.due, true }
func (c *clock) Done() <-chan struct{}       { return c.done }

func (c *clock) Err() error {
	select {
	case <-c.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// AfterFunc is how package context attaches the child. It starts the timer.
func (c *clock) AfterFunc(endChild func()) (stop func() bool) {
	c.endChild = endChild
	return time.AfterFunc(time.Until(c.due), c.expire).Stop
}

func (c *clock) expire() {
	c.once.Do(func() {
		close(c.done)
		c.endChild()
	})
}
