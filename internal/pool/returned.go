package pool

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/park"
)

// returned holds the requests that workers have given back, highest priority first. They come before
// whatever is queued with the same priority.
type returned struct {
	count    atomic.Int32
	mu       sync.Mutex // guards requests, and their places in it
	requests list.List  // of *Request
}

func (q *returned) add(r *Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	behind := q.requests.Front()
	for behind != nil && behind.Value.(*Request).order.priority() > r.order.priority() {
		behind = behind.Next()
	}
	if behind == nil {
		r.place = q.requests.PushBack(r)
	} else {
		r.place = q.requests.InsertBefore(r, behind)
	}
	q.count.Add(1)
	r.unwatch = context.AfterFunc(r.ctx, func() {
		if q.remove(func() *list.Element { return r.place }) != nil {
			r.Withdraw(park.Reason(r.ctx))
		}
	})
}

// top returns the priority of the first request, or false if there is none.
func (q *returned) top() (priority int, ok bool) {
	if q.count.Load() == 0 {
		return 0, false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if first := q.requests.Front(); first != nil {
		return first.Value.(*Request).order.priority(), true
	}
	return 0, false
}

// nextReturned returns the list whose first request s should take before the other's, and that one's
// priority. It returns nil if s may take neither.
func (s *Slot) nextReturned() (from *returned, priority int) {
	e := s.Engine
	own, hasOwn := s.returned.top()
	shared, hasShared := e.returned.top()
	switch {
	case !s.serving.Load(), e.queue.paused.Load() && own != broadcastPriority:
	case hasOwn && (!hasShared || own >= shared):
		return &s.returned, own
	case hasShared:
		return &e.returned, shared
	}
	return nil, 0
}

// overtakesReturned reports whether s is to start something from the backlog before a returned
// request of the given priority.
func (b *backlog) overtakesReturned(s *Slot, priority int) bool {
	if priority < 0 {
		b.Divert() // even a plain task is above it
	}
	if b.Diverted() {
		defer b.PassOn()
		b.mu.Lock()
		defer b.unlock()
		b.collect(s)
		if best := higher(b.laneOf(s), &b.shared).top(); best != nil && best.priority > priority {
			return best.priority == broadcastPriority || s.overReturned.overtake(best, b.seq+1)
		}
	}
	s.overReturned = chooser{}
	return false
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
