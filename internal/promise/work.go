package promise

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// Work is a promise together with the context of the code that will settle it.
// That context ends with Parent, when the promise settles, and when the party
// that runs it is halted.
//
// Most tasks never look at their context, and a real one would cost more than
// the rest of the task, so it is made on first need.
type Work[T any] struct {
	Of[T]
	Parent context.Context
}

// Context returns the work's context, without allocating.
func (w *Work[T]) Context() context.Context { return (*workContext[T])(w) }

type workContext[T any] Work[T]

func (w *workContext[T]) Deadline() (time.Time, bool) { return w.Parent.Deadline() }

func (w *workContext[T]) Done() <-chan struct{} { return w.core.scope(w.Parent).Done() }

func (w *workContext[T]) Err() error {
	c := &w.core
	if !c.Ready() && c.halted() == nil && w.Parent.Err() == nil {
		return nil
	}
	return c.scope(w.Parent).Err()
}

func (w *workContext[T]) Value(key any) any {
	if s := w.core.madeScope(); s != nil {
		return s.Value(key)
	}
	return w.Parent.Value(key)
}

func (w *workContext[T]) String() string { return "cloister.Context" }

// A scope is the real context behind a workContext.
type scope struct {
	context.Context
	cancel context.CancelCauseFunc
}

// Canceled reports whether err is a cancellation. That runs the error's own methods,
// which panic if it is a nil pointer.
func Canceled(err error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, context.Canceled)
}

// causeIn returns what a scope ends with when its work ends with outcome.
func causeIn(outcome error) error {
	if outcome != nil && Canceled(outcome) {
		return outcome
	}
	return nil
}

func (c *Core) madeScope() *scope {
	if x := c.extra.Load(); x != nil {
		return x.scope.Load()
	}
	return nil
}

// halted returns why the party running the work has been told to give up, or nil.
func (c *Core) halted() error {
	if party := c.Runner(); party != nil {
		return context.Cause(party.Owner.Context())
	}
	return nil
}

func (c *Core) scope(parent context.Context) *scope {
	s := c.madeScope()
	if s == nil {
		s = c.makeScope(parent)
	}
	if cause := c.halted(); cause != nil {
		s.cancel(cause)
	}
	return s
}

func (c *Core) makeScope(parent context.Context) *scope {
	s := new(scope)
	s.Context, s.cancel = context.WithCancelCause(parent)

	c.mu.Lock()
	if first := c.madeScope(); first != nil {
		c.mu.Unlock()
		s.cancel(nil)
		return first
	}
	if !c.watch() {
		s.cancel(causeIn(c.err))
	}
	c.ensureExtra().scope.Store(s)
	c.mu.Unlock()

	if party := c.Runner(); party != nil {
		life := party.Owner.Context()
		c.Release(context.AfterFunc(life, func() { s.cancel(context.Cause(life)) }))
	}
	return s
}

// Export copies an outcome for the other side. A value that cannot be copied
// becomes an error.
func Export[T any](c deepcopy.Copier[T], v T, err error) (T, error) {
	var zero T
	if err != nil {
		return zero, ExportError(err)
	}
	dup, _, err := c.Copy(v)
	if err != nil {
		return zero, fmt.Errorf("%w (in the result)", err)
	}
	return dup, nil
}

// ExportError copies err for the other side. If it cannot be copied, its text
// arrives together with the reason.
func ExportError(err error) error {
	dup, _, refusal := deepcopy.For[error]().Copy(err)
	if refusal != nil {
		return fmt.Errorf("%s (only the text of this error could cross: %w)", err.Error(), refusal)
	}
	return dup
}
