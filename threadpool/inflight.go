package threadpool

import (
	"context"
	"slices"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/pool"
)

// A result is the future of a stream's item.
type result[R any] struct {
	*await.Future[R]
	index int
}

// passedOn is the index of an error that came from the stream's source.
const passedOn = -1

// inFlight holds a stream's futures until their turn to be yielded.
//
// Watching a future costs more than a tiny task, so they are left in a plain list for as
// long as possible. That works even when they are yielded as they complete: tasks start in
// order, so if any has ended, then so has one of the first few, as many as there are workers.
type inFlight[R any] struct {
	engine    *pool.Engine
	unordered bool
	workers   int // the most that the pool has been seen to have

	list  []result[R]
	first int // list is used from here

	// The oldest futures, once they have had to be waited for along with others. A zero tag
	// is the next item of a live source.
	watched *await.Set[result[R]]
	inSet   map[result[R]]struct{}
}

func newWatched[R any]() *await.Set[result[R]] { return await.NewSet[result[R]](await.InlineIfBusy) }

// unwatch forgets a live source's item, when no future is left.
func (f *inFlight[R]) unwatch() {
	f.watched.Close()
	f.watched = newWatched[R]()
}

func (f *inFlight[R]) len() int { return len(f.list) - f.first + len(f.inSet) }

func (f *inFlight[R]) add(future result[R]) {
	if len(f.list) == cap(f.list) && 2*f.first > len(f.list) {
		n := copy(f.list, f.list[f.first:])
		clear(f.list[n:])
		f.list, f.first = f.list[:n], 0
	}
	f.list = append(f.list, future)
}

func (f *inFlight[R]) pop() (future result[R]) {
	future, f.list[f.first] = f.list[f.first], result[R]{}
	f.first++
	return future
}

// ready reports whether next would return at once.
func (f *inFlight[R]) ready() bool { return f.watched.Ready() || f.listReady() }

// listReady reports whether the front of the list is due, after moving there one that is.
func (f *inFlight[R]) listReady() bool {
	list := f.list[f.first:]
	switch {
	case len(list) == 0 || !f.unordered && len(f.inSet) > 0:
		return false
	case list[0].Ready():
		return true
	case !f.unordered:
		return false
	}
	f.workers = max(f.workers, f.engine.Workers())
	// Looking from the back, none that ended before the one found can be missed.
	found := -1
	for i, future := range slices.Backward(list[:min(len(list), f.workers)]) {
		if future.Ready() {
			found = i
		}
	}
	if found > 0 {
		future := list[found]
		copy(list[1:], list[:found])
		list[0] = future
	}
	return found >= 0
}

// next waits until a future is due and removes it, or returns zero for a live source's item.
func (f *inFlight[R]) next(ctx context.Context) (result[R], error) {
	if f.listReady() && !f.watched.Ready() { // in this order, since the watched ones are older
		return f.pop(), nil
	}
	if !f.unordered && f.watched.Len() == 0 {
		if err := f.list[f.first].Wait(ctx); err != nil {
			return result[R]{}, err
		}
		return f.pop(), nil
	}
	for f.first < len(f.list) && !f.watched.Ready() && (f.unordered || len(f.inSet) == 0) {
		future := f.pop()
		f.inSet[future] = struct{}{}
		f.watched.Add(&future.Latch, future.Source, future)
	}
	future, err := f.watched.Next(ctx)
	delete(f.inSet, future)
	return future, err
}

// stop withdraws the queued tasks, ends the contexts of the running ones, and waits for those.
func (f *inFlight[R]) stop() {
	f.watched.Close()
	open := f.list[f.first:]
	for future := range f.inSet {
		open = append(open, future)
	}
	for _, future := range slices.Backward(open) {
		pool.Interrupt(future.Future, context.Canceled)
	}
	for _, future := range open {
		if future.Wait(context.Background()) != nil {
			return // the task waits for this very caller
		}
	}
}
