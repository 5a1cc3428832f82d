// Package taskctx is the context of a task or a request.
//
// It differs from one made by context.WithCancelCause in three ways:
//
//   - It costs no allocation and no lock until somebody needs its Done channel. Most tasks
//     never look, and a real context would cost more than the rest of the task.
//   - When its work returns, it stays open for the work that was submitted under it.
//   - It refers to no ancestor that has ended, so work can hand on to more work for ever.
package taskctx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// A Context is embedded in the work that it belongs to. Init is called first, and Finish last.
type Context struct {
	// Owner is the actor that the context belongs to, if that is not the submitter's.
	Owner *park.Caller

	parent context.Context // has the values and, while scope is nil, ends the context
	scope  atomic.Pointer[scope]
}

type (
	workKey  struct{} // finds the nearest *Context
	ownerKey struct{} // finds the nearest Owner
)

var backgroundTag = layout.WordsOf(context.Background()).Tag

// IsBackground is ctx == context.Background(), without the call that comparing interfaces takes.
func IsBackground(ctx context.Context) bool { return layout.WordsOf(ctx).Tag == backgroundTag }

// Of returns the nearest Context in ctx, or nil.
func Of(ctx context.Context) *Context {
	c, _ := ctx.Value(workKey{}).(*Context)
	return c
}

// OwnerOf returns the Owner of the nearest Context in ctx that has one, or nil.
func OwnerOf(ctx context.Context) *park.Caller {
	owner, _ := ctx.Value(ownerKey{}).(*park.Caller)
	return owner
}

// Init derives c from ctx.
func (c *Context) Init(ctx context.Context) {
	if c.parent = ctx; !IsBackground(ctx) {
		if above := Of(ctx); above != nil {
			c.nest(ctx, above)
		}
	}
}

// InitDetached is Init with context.WithoutCancel(ctx), and cheaper.
func (c *Context) InitDetached(ctx context.Context) {
	switch above, ok := ctx.(*Context); {
	case ok && c.Owner != nil:
		c.parent = context.Background()
		if !IsBackground(above.parent) {
			c.parent = withPairs(above.parent, nil)
		}
	case IsBackground(ctx):
		c.parent = ctx
	default:
		c.Init(context.WithoutCancel(ctx))
	}
}

// InitSuccessor is Init for work that takes over from that of before, which has not returned.
// c need not end with a later before.Cancel. Its Owner is set.
func (c *Context) InitSuccessor(before *Context) {
	if before.scope.Load() == nil {
		c.parent = before.parent
	} else {
		c.nest(before, before)
	}
}

// nest makes c a child of above, which ctx is or wraps.
func (c *Context) nest(ctx context.Context, above *Context) {
	path := unwrap(ctx, above)
	if c.parent = path.values; c.Owner == nil {
		c.Owner = above.Owner
	}
	if path.detached && !path.cancelable {
		return
	}
	s := new(scope)
	c.scope.Store(s)
	if path.cancelable {
		s.follow(ctx)
	}
	if !path.detached {
		s.adopt(above.ensureScope(), !path.cancelable)
	}
}

func (c *Context) ensureScope() *scope {
	if c.scope.Load() == nil {
		s := new(scope)
		s.follow(c.parent)
		c.scope.CompareAndSwap(nil, s)
	}
	return c.scope.Load()
}

// real returns the context behind Done.
func (c *Context) real() context.Context {
	if s := c.ensureScope(); s != finished {
		return s.context()
	}
	return finishedContext
}

// finishedContext spares the whole process the lock of the one finished scope.
var finishedContext = finished.context()

// Cancel ends the context with cause, and those of the work submitted under it.
func (c *Context) Cancel(cause error) { c.ensureScope().cancelAll(cause) }

// Interrupt is Cancel, unless the work has returned.
func (c *Context) Interrupt(cause error) {
	if s := c.ensureScope(); !s.hasReturned() {
		s.cancelAll(cause)
	}
}

// Finish says that the work has returned, or will never start. The context ends as soon
// as no work submitted under it depends on it. The same goroutine may repeat the call.
func (c *Context) Finish() {
	if !c.scope.CompareAndSwap(nil, finished) && c.scope.Load() != finished {
		c.scope.Load().finish()
	}
}

// Origin returns a context that ends when c does for any reason but its own Cancel and
// Finish, and perhaps for those too. It is cheaper to watch than c.
func (c *Context) Origin() context.Context {
	if s := c.scope.Load(); s != nil && s != finished {
		return c
	}
	return c.parent
}

// EndsWith reports whether c is sure to end when ctx does.
func (c *Context) EndsWith(ctx context.Context) bool {
	s := c.scope.Load()
	if above, ok := ctx.(*Context); ok && s != nil && s.isChildOf(above.scope.Load()) {
		return true
	}
	done := ctx.Done()
	if s == nil {
		return done == nil || done == c.parent.Done()
	}
	return done == nil || s.follows(done)
}

// Deadline implements context.Context.
func (c *Context) Deadline() (time.Time, bool) {
	if s := c.scope.Load(); s != nil && s != finished {
		return s.deadline, !s.deadline.IsZero()
	}
	return c.parent.Deadline()
}

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.real().Done() }

// Err implements context.Context.
func (c *Context) Err() error {
	if s := c.scope.Load(); s == nil && c.parent.Err() == nil || s != nil && s.live() {
		return nil
	}
	ctx := c.real()
	if _, expired := context.Cause(ctx).(Expired); expired { //nolint:errorlint // only the cause itself
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// Expired is a cause for Cancel that makes Err return context.DeadlineExceeded.
type Expired string

func (e Expired) Error() string { return string(e) + ": " + context.DeadlineExceeded.Error() }

// Unwrap returns context.DeadlineExceeded.
func (Expired) Unwrap() error { return context.DeadlineExceeded }

// Returned reports whether Finish has been called.
func (c *Context) Returned() bool {
	s := c.scope.Load()
	return s == finished || s != nil && s.hasReturned()
}

// Value implements context.Context.
func (c *Context) Value(key any) any {
	switch key {
	case workKey{}:
		return c
	case cancelKey:
		return c.real().Value(key)
	case ownerKey{}:
		if c.Owner != nil {
			return c.Owner
		}
	}
	return c.parent.Value(key)
}

func (c *Context) String() string { return "cloister.Context" }

// A Lifetime is the Context of one incarnation of a worker or actor. Work submitted under
// it does not keep it open.
type Lifetime struct{ Context }

// Value implements context.Context.
func (l *Lifetime) Value(key any) any {
	if key == (workKey{}) {
		return nil
	}
	return l.Context.Value(key)
}

// cancelKey is what package context asks a context for, to find its cause or to join its
// children. The answer must be the real context behind Done.
var cancelKey = KeyAskedBy(func(ctx context.Context) { _ = context.Cause(ctx) })

// KeyAskedBy returns the key of the last value that ask wants of a context which has ended.
func KeyAskedBy(ask func(context.Context)) any {
	spy := &keySpy{Context: finishedContext}
	ask(spy)
	return spy.key
}

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
