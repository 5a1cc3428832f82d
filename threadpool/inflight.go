package threadpool

import (
	"context"

	"github.com/cloister-go/cloister/future"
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
	f := o.futures[o.first]
	if err := core(f).Wait(ctx, wait.ForReply); err != nil {
		return nil, err
	}
	o.futures[o.first] = nil
	o.first++
	return f, nil
}

type asCompleted[R any] struct {
	set *promise.Set[*future.Future[R]]
}

func (c asCompleted[R]) add(f *future.Future[R]) { c.set.Add(core(f), f) }
func (c asCompleted[R]) len() int                { return c.set.Len() }
func (c asCompleted[R]) ready() bool             { return c.set.Ready() }

func (c asCompleted[R]) next(ctx context.Context) (*future.Future[R], error) { return c.set.Next(ctx) }
