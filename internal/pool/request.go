package pool

import (
	"container/list"
	"context"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A Codec encodes the tasks of a Backend whose workers are not in this process.
type Codec interface {
	// Encode returns the Payload of a call of fn. arg points to its argument, which for a
	// function of two is a Pair. It is nil for a function of none.
	Encode(fn, arg any) (payload any, err error)
	// Code returns the address of the code of that function.
	Code(payload any) uintptr
	// Decode sets what result points to from the answer to that call.
	Decode(payload any, data []byte, result any) error
}

// A Func is the usual form of a task's function. A Codec that is given one can have it called
// without package reflect, even in a process that knows only its type.
type Func[A, R any] func(context.Context, A) (R, error)

// Call calls f with what arg points to, and sets what result points to.
func (f Func[A, R]) Call(ctx context.Context, arg, result any) (err error) {
	*result.(*R), err = f(ctx, *arg.(*A))
	return err
}

// A Pair is the argument of a function that takes two.
type Pair[E, A any] struct {
	Env  E
	Item A
}

// A Request is a task, or an item of a Map, that a worker elsewhere has taken. The worker
// ends its part with one call of Finish, Withdraw or Return. Its calls do not overlap.
type Request struct {
	Payload any
	// Attempts is the worker's own count, which outlives a Return.
	Attempts int

	ctx         *taskctx.Context
	work        remoteWork
	index       int // in its Map
	code        uintptr
	order       *order
	limit       *timeLimit
	slot        *Slot
	running     bool
	sent, began time.Duration

	// While it is returned:
	place   *list.Element
	unwatch func() bool // its context

	// These keep it from starving, however often it is returned.
	turn   uint64 // see backlog.overtakes, whose lock guards it
	passed int    // how often its own worker has preferred a request that any may run
}

type remoteWork interface {
	finishRequest(r *Request, data []byte, err error)
	withdrawRequest(r *Request, err error)
	expireRequest(r *Request, err error)
}

// expire and abandon implement limited.
func (r *Request) expire(err error) { r.work.expireRequest(r, err) }
func (r *Request) abandon()         {}

// Take returns the next request. If it returns nil, Wake follows when there may be one.
// The worker calls it and StopWaiting from one goroutine at a time.
func (s *Slot) Take() *Request {
	e := s.Engine
	for {
		if r := s.TryTake(); r != nil {
			return r
		}
		e.dismissIfDrained()
		if s.wait(); !s.ready() && (!s.serving.Load() || !e.hasReturned()) {
			return nil
		}
	}
}

// TryTake is Take without the Wake that follows.
func (s *Slot) TryTake() *Request {
	r := s.takeOne()
	if r != nil {
		r.slot, r.code = s, s.Engine.codec.Code(r.Payload)
	}
	return r
}

func (s *Slot) takeOne() *Request {
	s.leaveQueue()
	for next, from := s.nextReturned(); next != nil; next, from = s.nextReturned() {
		var r *Request
		if s.Engine.queue.overtakes(s, next) {
			r = s.takeQueued()
		}
		if r == nil {
			r = from.take()
		}
		if r != nil {
			s.Engine.passOn()
			return r
		}
	}
	return s.takeQueued()
}

func (s *Slot) takeQueued() *Request {
	e := s.Engine
	// The request is counted before it leaves the queue, or the pool might stop in between.
	e.counters.requests.Add(1)
	for next := s.next(); next != nil; next = s.next() {
		if r := next.request(s); r != nil {
			e.counters.unstarted.Add(1)
			return r
		}
	}
	e.counters.requests.Add(-1)
	return nil
}

// hasReturned reports whether a request has been given back that any worker could take.
func (e *Engine) hasReturned() bool { return e.returned.count.Load() > 0 && !e.queue.paused.Load() }

// passOn wakes another worker if a request or a task is waiting.
func (e *Engine) passOn() {
	if e.hasReturned() {
		e.queue.Items.Notify()
	}
	e.queue.PassOn()
}

// Context returns the task's context, which also ends when its future is canceled.
func (r *Request) Context() context.Context { return r.ctx }

// Start counts the request as running. It may be repeated.
func (r *Request) Start() {
	if e := r.slot.Engine; !r.running {
		r.running = true
		e.counters.unstarted.Add(-1)
		r.began, r.limit = e.meters.began(r.sent), r.slot.startLimit(r)
		r.slot.show(r.code, park.Now())
		r.slot.request.Store(r)
	}
}

// stop undoes Start, and returns the task's error if it has run out of time.
func (r *Request) stop() error {
	r.slot.request.CompareAndSwap(r, nil)
	return r.limit.stop()
}

// Finish gives the task its outcome: an encoded result, or err.
func (r *Request) Finish(data []byte, err error) {
	r.Start()
	if late := r.stop(); late != nil {
		err = late
	}
	r.work.finishRequest(r, data, err)
	r.close()
}

// Withdraw fails the task with err, and counts it as canceled.
func (r *Request) Withdraw(err error) {
	if !r.running {
		r.slot.Engine.counters.unstarted.Add(-1)
	} else if r.stop() != nil {
		r.Finish(nil, err) // it has failed already
		return
	}
	r.work.withdrawRequest(r, err)
	r.close()
}

func (r *Request) close() {
	e := r.slot.Engine
	if e.counters.requests.Add(-1) == 0 {
		e.dismissIfDrained()
	}
}

// Return puts the request back, first among those of its priority: for any worker, unless it is bound to this one.
func (r *Request) Return() {
	e := r.slot.Engine
	if r.running {
		if late := r.stop(); late != nil {
			r.Finish(nil, late)
			return
		}
		r.running = false
		e.counters.unstarted.Add(1)
	}
	if q := &e.queue; q.paused.Load() { // it has not been passed over, so it is owed no turn
		q.mu.Lock()
		r.turn = 0
		q.unlock()
	}
	to := &e.returned
	if r.order.bound() {
		to = &r.slot.returned
	}
	if to.add(r); e.canceled.Load() {
		to.fail(ErrCanceled)
	} else if err := e.refusal.Load(); err != nil {
		to.fail(*err)
	}
	e.passOn()
}
