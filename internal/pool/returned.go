package pool

import (
	"cmp"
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

// first returns the request that take would, or nil.
func (q *returned) first() *Request {
	if q.count.Load() == 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if first := q.requests.Front(); first != nil {
		return first.Value.(*Request)
	}
	return nil
}

// nextReturned returns the returned request that s should take next, and its list. It returns nil if
// s may take none.
func (s *Slot) nextReturned() (*Request, *returned) {
	e := s.Engine
	own, shared := s.returned.first(), e.returned.first()
	switch {
	case !s.serving.Load(), e.queue.paused.Load() && (own == nil || own.order.priority() != broadcastPriority):
		return nil, nil
	case own == nil:
	case shared != nil && shared.order.priority() > own.order.priority() && own.passed < maxOvertakes:
		own.passed++
	default:
		return own, &s.returned
	}
	return shared, &e.returned
}

// overtakes reports whether s is to start something from the backlog before r, which has been returned.
// Only the higher tasks that were waiting when r first came up again go before it, so it cannot starve
// however often it is returned.
func (b *backlog) overtakes(s *Slot, r *Request) bool {
	if r.order.priority() < 0 {
		b.Divert() // even a plain task is above it
	}
	if !b.Diverted() {
		return false
	}
	defer b.PassOn()
	b.mu.Lock()
	defer b.unlock()
	b.collect(s)
	r.turn = cmp.Or(r.turn, b.seq+1)
	best := higher(b.laneOf(s), &b.shared).top()
	return best != nil && best.priority > r.order.priority() && (best.front().seq < r.turn || best.priority == broadcastPriority)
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
