package threadpool

import (
	"context"
	"slices"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// inFlight holds a stream's futures until their turn to be yielded.
type inFlight[R any] interface {
	add(*future.Future[R])
	len() int
	// ready reports whether next would return at once.
	ready() bool
	// next waits until a future is due, and removes it.
	next(context.Context) (*future.Future[R], error)
}

func core[R any](f *future.Future[R]) *promise.Core { return (*promise.Of[R])(f).Core() }

type inOrder[R any] struct {
	futures []*future.Future[R]
	first   int
}

func (o *inOrder[R]) add(f *future.Future[R]) {
	if len(o.futures) == cap(o.futures) && o.first > o.len() {
		n := copy(o.futures, o.futures[o.first:])
		clear(o.futures[n:])
		o.futures, o.first = o.futures[:n], 0
	}
	o.futures = append(o.futures, f)
}

func (o *inOrder[R]) len() int    { return len(o.futures) - o.first }
func (o *inOrder[R]) ready() bool { return o.futures[o.first].IsCompleted() }

func (o *inOrder[R]) next(ctx context.Context) (*future.Future[R], error) {
	if err := core(o.futures[o.first]).Wait(ctx, wait.ForReply); err != nil {
		return nil, err
	}
	return o.pop(), nil
}

func (o *inOrder[R]) pop() (f *future.Future[R]) {
	f, o.futures[o.first] = o.futures[o.first], nil
	o.first++
	return f
}

// asCompleted leaves futures in order for as long as it can, since watching one costs
// more than a tiny task. Tasks start in order, so if any has ended, then so has one of
// the first few: no more than there are workers can be running.
type asCompleted[R any] struct {
	recent  inOrder[R]
	crew    pool.Crew
	workers int // the most that it has been seen to have
	watched *promise.Set[*future.Future[R]]
}

func (c *asCompleted[R]) add(f *future.Future[R]) { c.recent.add(f) }
func (c *asCompleted[R]) len() int                { return c.recent.len() + c.watched.Len() }
func (c *asCompleted[R]) ready() bool             { return c.watched.Ready() || c.promote() }

// promote moves the first completed future to the front of recent, if it finds one.
func (c *asCompleted[R]) promote() bool {
	futures := c.recent.futures[c.recent.first:]
	if len(futures) > 0 && futures[0].IsCompleted() {
		return true
	}
	if len(futures) > c.workers {
		c.workers = max(c.workers, c.crew.Workers())
	}
	// Looking from the back, none that ended before the one found can be missed.
	first := -1
	for i, f := range slices.Backward(futures[:min(len(futures), c.workers)]) {
		if f.IsCompleted() {
			first = i
		}
	}
	if first < 0 {
		return false
	}
	f := futures[first]
	copy(futures[1:], futures[:first])
	futures[0] = f
	return true
}

func (c *asCompleted[R]) next(ctx context.Context) (*future.Future[R], error) {
	if c.promote() && !c.watched.Ready() { // in this order, since the watched ones are older
		return c.recent.pop(), nil
	}
	for !c.watched.Ready() && c.recent.len() > 0 {
		f := c.recent.pop()
		c.watched.Add(core(f), f)
	}
	return c.watched.Next(ctx)
}
