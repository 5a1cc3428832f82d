// Package promise is the inside of futures: a value that is set once, the ways
// to wait for it, and the context of the work that produces it.
package promise

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
)

// ErrCanceled is the outcome of a promise that was canceled.
var ErrCanceled = fmt.Errorf("future: canceled: %w", context.Canceled)

func init() {
	deepcopy.RegisterRefusal[Core]("a future belongs to the side that waits for it",
		"send the future.State from future.New instead, or await the future and send its value")
}

// A Core is the part of a promise that does not depend on its type.
//
// holder decides who sets the outcome. It goes from nil (not started), perhaps
// through the party that runs the work, to claimed, and only the goroutine whose
// swap made it claimed may write the outcome and call Publish.
//
// signal tells readers. It goes from pending straight to done if nobody is
// watching. A watcher makes it watched, under mu; the publisher's swap from
// pending then fails, so it takes mu and finds the watcher. No wake-up is lost
// because the two swaps are on one word. In between, publishing makes readers
// wait for mu, so that the Done channel, the work's context and Ready all change
// at one instant.
type Core struct {
	mu       sync.Mutex // guards links, and the fields of extra
	links    wait.List
	err      error
	Producer Producer

	// What the runner touches comes last, next to the value.
	signal atomic.Uint32
	extra  atomic.Pointer[extra]
	holder atomic.Pointer[wait.Party]
}

const (
	pending uint32 = iota
	watched
	publishing
	done
)

var claimed = new(wait.Party)

// extra is what few promises need, kept apart so that the rest stay small.
type extra struct {
	done      chan struct{}
	scope     atomic.Pointer[scope]
	callbacks callbacks
	cargo     Cargo
}

// Of is a promise of a T.
type Of[T any] struct {
	core  Core
	value T
}

// Core returns the untyped part.
func (p *Of[T]) Core() *Core { return &p.core }

// Result returns the outcome of a promise that is Ready.
func (p *Of[T]) Result() (T, error) { return p.value, p.core.err }

// Settle sets the outcome, and reports whether it was the first.
func (p *Of[T]) Settle(v T, err error) bool {
	if _, ok := p.core.Claim(); !ok {
		return false
	}
	p.Publish(v, err)
	return true
}

// Publish sets the outcome of a promise that the caller has claimed.
func (p *Of[T]) Publish(v T, err error) {
	if err == nil {
		p.value = v
	}
	p.core.Publish(err)
}

// Await waits for the outcome.
func (p *Of[T]) Await(ctx context.Context) (T, error) {
	if err := p.core.Wait(ctx, wait.ForReply); err != nil {
		var zero T
		return zero, err
	}
	return p.Result()
}

// Start records that party runs the work, unless it has started or been claimed.
func (c *Core) Start(party *wait.Party) bool { return c.holder.CompareAndSwap(nil, party) }

// Unstarted reports whether Start or Withdraw would succeed.
func (c *Core) Unstarted() bool { return c.holder.Load() == nil }

// Withdraw claims a promise whose work has not started.
func (c *Core) Withdraw() bool { return c.holder.CompareAndSwap(nil, claimed) }

// Claim takes the right to Publish, and says whether the work had started.
func (c *Core) Claim() (started, ok bool) {
	was := c.holder.Swap(claimed)
	return was != nil, was != claimed
}

// Runner returns the party that is running the work, or nil.
func (c *Core) Runner() *wait.Party {
	if party := c.holder.Load(); party != claimed {
		return party
	}
	return nil
}

// Fail sets the outcome to err, and reports whether it was the first.
func (c *Core) Fail(err error) bool {
	_, ok := c.Claim()
	if ok {
		c.Publish(err)
	}
	return ok
}

// Publish makes a claimed promise's outcome visible, and wakes its watchers.
func (c *Core) Publish(err error) {
	if err != nil {
		c.err = err
	}
	if c.signal.CompareAndSwap(pending, done) {
		return
	}
	cause := causeIn(err)
	c.mu.Lock()
	c.signal.Store(publishing)
	if x := c.extra.Load(); x != nil {
		if x.done != nil {
			close(x.done)
		}
		if s := x.scope.Load(); s != nil {
			s.cancel(cause)
		}
		x.callbacks.start(c)
	}
	c.signal.Store(done)
	for k := c.links.PopFront(); k != nil; k = c.links.PopFront() {
		w := k.Waker
		c.mu.Unlock()
		w.Wake()
		c.mu.Lock()
	}
	c.mu.Unlock()
}

// Ready reports whether the outcome is set.
func (c *Core) Ready() bool {
	s := c.signal.Load()
	if s == publishing {
		c.mu.Lock()
		defer c.mu.Unlock()
	}
	return s >= publishing
}

// Err returns the error of a promise that is Ready.
func (c *Core) Err() error { return c.err }

// watch makes the publisher take mu, which the caller holds, and reports false
// if it is too late for that.
func (c *Core) watch() bool {
	return c.signal.CompareAndSwap(pending, watched) || c.signal.Load() == watched
}

func (c *Core) ensureExtra() *extra {
	if c.extra.Load() == nil {
		c.extra.CompareAndSwap(nil, new(extra))
	}
	return c.extra.Load()
}

// Watch has k woken when the outcome is set. It reports false, and does not, if
// it already is.
func (c *Core) Watch(k *wait.Link) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.watch() {
		return false
	}
	c.links.PushBack(k)
	return true
}

// Unwatch undoes Watch.
func (c *Core) Unwatch(k *wait.Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.links.Remove(k)
}

// Release calls stop, which must not block, once the outcome is set.
func (c *Core) Release(stop func() bool) {
	if !c.Watch(&wait.Link{Waker: wait.WakerFunc(func() { stop() })}) {
		stop()
	}
}

var closedChan = func() chan struct{} {
	ch := make(chan struct{})
	close(ch)
	return ch
}()

// Done returns a channel that is closed when the outcome is set.
func (c *Core) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.watch() {
		return closedChan
	}
	x := c.ensureExtra()
	if x.done == nil {
		x.done = make(chan struct{})
	}
	return x.done
}
