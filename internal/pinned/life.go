package pinned

import (
	"context"
	"fmt"

	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/supervision"
)

var errRetired = fmt.Errorf("cloister: the worker, thread or actor has stopped or restarted: %w", context.Canceled)

// A life is the context of one incarnation.
type life struct {
	context.Context
	cancel context.CancelCauseFunc
	cell   *Cell
}

// Key is the context key of the *Cell that a context belongs to.
type Key struct{}

func (l *life) Value(key any) any {
	if key == (Key{}) {
		return l.cell
	}
	return l.Context.Value(key)
}

func (l *life) String() string { return "cloister.Context" }

// Context returns the context of the current incarnation, which ends with it.
func (c *Cell) Context() context.Context { return c.life.Load() }

func (c *Cell) renewLife() {
	l := &life{cell: c}
	l.Context, l.cancel = context.WithCancelCause(c.labels)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.halted != nil {
		l.cancel(c.halted)
	}
	c.life.Store(l)
}

// Halt ends the context of this incarnation and of any later one.
func (c *Cell) Halt(cause error) {
	c.mu.Lock()
	if c.halted == nil {
		c.halted = cause
	}
	l := c.life.Load()
	c.mu.Unlock()
	l.cancel(cause)
}

// bootJob runs an incarnation's start-up code.
type bootJob struct{}

func (bootJob) Run(c *Cell) {
	c.phase, c.thread.used = running, true
	booted := func(err error) {
		if err != nil {
			c.fail(Failure{Err: err, Boot: true})
		}
		c.tenant.Booted(err)
	}
	c.Guard(func() {
		ctx := c.Context()
		err := c.boot.run(ctx, c)
		if err == nil {
			err = c.tenant.Boot(ctx)
		}
		if err != nil {
			err = promise.ExportError(err)
		}
		booted(err)
	}, func(ex *supervision.RemoteException) { booted(ex) })
}

// retire ends an incarnation, before a restart or the stop.
func (c *Cell) retire(final bool) {
	if c.restart != nil {
		c.restart.Stop()
		c.restart = nil
	}
	if c.foreign != nil {
		return // its own code runs inside Proto.Actor's stop and restart
	}
	if c.tearDown(final); !final {
		c.renewLife()
	}
}

// tearDown does each of its steps once, however often it is called.
func (c *Cell) tearDown(final bool) {
	c.life.Load().cancel(errRetired)
	c.tenant.Retire(final)
	c.settleEstate()
}
