package pool

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/park"
)

// returned holds the requests that workers have given back. They come before the queue.
type returned struct {
	count    atomic.Int32
	mu       sync.Mutex // guards requests, and their places in it
	requests list.List  // of *Request
}

func (q *returned) add(r *Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r.place = q.requests.PushFront(r)
	q.count.Add(1)
	r.unwatch = context.AfterFunc(r.ctx, func() {
		if q.remove(func() *list.Element { return r.place }) != nil {
			r.Withdraw(park.Reason(r.ctx))
		}
	})
}

func (q *returned) take() *Request {
	if q.count.Load() == 0 {
		return nil
	}
	return q.remove(q.requests.Front)
}

// takeOf takes out the request of some work, looking at the newest first.
func (q *returned) takeOf(work any) *Request {
	return q.remove(func() (at *list.Element) {
		for at = q.requests.Back(); at != nil && at.Value.(*Request).work != work; {
			at = at.Prev()
		}
		return at
	})
}

// remove takes out the request at the place that find returns, if there is one.
func (q *returned) remove(find func() *list.Element) *Request {
	q.mu.Lock()
	defer q.mu.Unlock()
	place := find()
	if place == nil {
		return nil
	}
	r := q.requests.Remove(place).(*Request)
	q.count.Add(-1)
	r.place = nil
	r.unwatch()
	return r
}

func (q *returned) fail(err error) {
	for r := q.take(); r != nil; r = q.take() {
		r.Withdraw(err)
	}
}
