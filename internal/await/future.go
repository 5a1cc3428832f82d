package await

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// ErrCanceled is the outcome of a future that was canceled.
var ErrCanceled = fmt.Errorf("future: canceled: %w", context.Canceled)

func init() {
	deepcopy.RegisterRefusal[promise.Outcome]("a future belongs to the side that waits for it",
		"send the future.State from future.New instead, or await the future and send its value")
}

// A Future is the inside of a future.Future: a promise, and the work that will keep it.
type Future[T any] struct {
	promise.Value[T]
	// Source is set before the future is shared. If it is a Canceler, Cancel goes to it.
	Source    deadlock.Source
	callbacks atomic.Pointer[Callbacks]
}

// A Canceler is work that can be given up.
type Canceler interface {
	// Cancel gives up the work, and fails its future with cause if that is pending.
	Cancel(cause error)
}

// Cancel fails a pending future with cause.
func (f *Future[T]) Cancel(cause error) {
	if work, ok := f.Source.(Canceler); ok {
		work.Cancel(cause)
	} else {
		f.Fail(cause)
	}
}

// Wait waits for the outcome, and returns an error only if the wait ends first.
func (f *Future[T]) Wait(ctx context.Context) error {
	return Until(ctx, &f.Latch, f.Source, deadlock.ForReply)
}

// Await waits for the outcome and returns it.
func (f *Future[T]) Await(ctx context.Context) (T, error) {
	if err := f.Wait(ctx); err != nil {
		var zero T
		return zero, err
	}
	return f.Result()
}

// Callbacks returns the runner of the future's callbacks.
func (f *Future[T]) Callbacks() *Callbacks {
	if f.callbacks.Load() == nil {
		f.callbacks.CompareAndSwap(nil, &Callbacks{Goroutine: NewGoroutine("a future's callback")})
	}
	return f.callbacks.Load()
}

// Callbacks runs functions one after another, on a goroutine that exists only while some
// are due.
type Callbacks struct {
	*Goroutine

	mu      sync.Mutex // guards the rest
	due     []func()
	running bool
}

// Link returns a watcher that has fn, which must not panic, run when it is woken.
func (c *Callbacks) Link(fn func()) *park.Link {
	return &park.Link{Waker: park.WakerFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.due = append(c.due, fn); !c.running {
			c.running = true
			c.Go(c.run)
		}
	})}
}

func (c *Callbacks) run() {
	drained := false
	defer func() {
		if !drained { // a callback has called runtime.Goexit
			c.Go(c.run)
		}
	}()
	for fn := c.next(); fn != nil; fn = c.next() {
		fn()
	}
	drained = true
}

func (c *Callbacks) next() (fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running = len(c.due) > 0; c.running {
		fn, c.due[0], c.due = c.due[0], nil, c.due[1:]
	}
	return fn
}
