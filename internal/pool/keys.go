package pool

import (
	"errors"
	"math"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
)

// TaskOptions say where and when a task starts.
type TaskOptions struct {
	Key      uint64 // a hash, if Keyed
	Priority int    // at most MaxPriority
	Keyed    bool
	seat     int32 // for a task of a Broadcast, its seat plus one
}

const (
	broadcastPriority = math.MaxInt
	// MaxPriority is the highest priority of an ordinary task.
	MaxPriority = broadcastPriority - 1
)

// ErrSeatGone is the outcome of a Broadcast's task for a worker that a Resize has removed.
var ErrSeatGone = errors.New("threadpool: the worker has been removed")

// ForSeat returns the options of a Broadcast's task for one of [Engine.Workers].
func ForSeat(i int) TaskOptions { return TaskOptions{Priority: broadcastPriority, seat: int32(i + 1)} }

// An order is a task's options, and where it stands in the backlog.
type order struct {
	TaskOptions
	job    job
	seq    uint64
	next   *order // in its chain
	within *order // the task of its key whose worker submitted it while running that, or nil
	stage  stage
	ended  bool // a task with a key has run, or never will
}

type stage uint8

const (
	behindKey stage = iota
	inLane
	gone // from the backlog
)

// bound reports whether only one worker may run the task. o may be nil.
func (o *order) bound() bool { return o != nil && (o.Keyed || o.seat > 0) }

// priority is 0 for nil.
func (o *order) priority() int {
	if o == nil {
		return 0
	}
	return o.Priority
}

func (o *order) waiting() waiting { return waiting{o.job, o, o.seq} }

// seatAmong returns the seat of a task that is bound. For a key it is Lamping and Veach's jump
// consistent hash, under which a key moves only to a seat that is new, or from one that is gone.
func (o *order) seatAmong(n int) int {
	if !o.Keyed {
		return int(o.seat) - 1
	}
	at := 0
	for next, random := 0, o.Key; next < n; {
		at, random = next, random*2862933555777941757+1
		next = int((uint64(at+1) << 31) / (random>>33 + 1))
	}
	return at
}

// A chain is the open tasks of one key, oldest first. Only the first is ever in a lane, and it
// leaves the chain once it has both left the backlog and ended. So a key's tasks cannot overlap
// or pass each other, whatever becomes of the workers meanwhile.
type chain struct{ first, last *order }

// chain adds a task to that of its key, and reports whether it is the first.
func (b *backlog) chain(o *order) bool {
	c := b.chains[o.Key]
	if c.first == nil {
		c.first = o
	} else {
		c.last.next = o
	}
	c.last = o
	b.chains[o.Key] = c
	return c.first == o
}

// advance drops the first tasks of a key that are over, and lets the next one start.
func (b *backlog) advance(key uint64, by *Slot) {
	c := b.chains[key]
	first := c.first
	for o := c.first; o != nil && o.stage == gone && o.ended; o = c.first {
		c.first, o.next = o.next, nil
	}
	if c.first == nil {
		delete(b.chains, key)
		return
	}
	if c.first != first {
		b.chains[key] = c
	}
	if c.first.stage == behindKey {
		b.place(c.first.waiting(), by)
	}
}

// release says that a task no longer holds up its key, if it has one. It may be repeated. by is
// about to look for a task, or nil.
func (b *backlog) release(o *order, by *Slot) {
	if !o.Keyed {
		return
	}
	b.mu.Lock()
	defer b.unlock()
	if !o.ended {
		o.ended, o.within = true, nil
		b.advance(o.Key, by)
	}
}

// filterChains asks keep about each task that is behind another of its key.
func (b *backlog) filterChains(keep func(waiting) bool) {
	for key, c := range b.chains {
		for o := c.first; o.next != nil; {
			next := o.next
			if next.stage == behindKey {
				keep(next.waiting())
			}
			if next.stage == gone && next.ended {
				o.next, next.next = next.next, nil
			} else {
				o = next
			}
			c.last = o
		}
		b.chains[key] = c
		b.advance(key, nil)
	}
}

// blockers returns the workers that a bound task waits for: the owner of its seat, and any other
// that is running a task of its key. first is the oldest of that key that has not started.
func (b *backlog) blockers(o *order) (slots []*Slot, first job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := o.seatAmong(len(b.seats)); i < len(b.seats) {
		slots = append(slots, b.seats[i].owner)
	}
	for before := b.chains[o.Key].first; o.Keyed && before != nil && before != o; before = before.next {
		switch runner := before.job.base().runner.Load(); {
		case runner == nil:
			return slots, before.job
		case runner != withdrawn && !before.ended && runner != slots[len(slots)-1]:
			slots = append(slots, runner)
		}
	}
	return slots, o.job
}

// nextFor returns the task that s has to run next for a bound one to start, or nil if it cannot.
// A key that is to move stays with the worker that is running a task of it.
func (b *backlog) nextFor(o *order, s *Slot) job {
	if slots, first := b.blockers(o); len(slots) == 1 && slots[0] == s || len(slots) == 2 && slots[1] == s {
		return first
	}
	return nil
}

// holder returns the task of a key that s is running, the outermost if they are nested, or nil. mu is held.
func (b *backlog) holder(key uint64, s *Slot) *order {
	for o := b.chains[key].first; o != nil && !o.job.Unstarted(); o = o.next {
		if !o.ended && o.job.base().runner.Load() == s {
			return o
		}
	}
	return nil
}

// noteSubmitter sets the within of a task with a key, which the calling goroutine is submitting.
func (e *Engine) noteSubmitter(o *order) {
	if w := e.worker(park.Current()); w != nil {
		e.queue.mu.Lock()
		defer e.queue.mu.Unlock()
		o.within = e.queue.holder(o.Key, w.Slot)
	}
}

// intrudes reports whether s, by running o now, would put it in the middle of an unrelated task of its key.
func (b *backlog) intrudes(o *order, s *Slot) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	holder := b.holder(o.Key, s)
	return holder != nil && holder != o.within && !o.ended
}

// boundStuck reports whether a bound task will never start. If the owner of its seat stands by,
// and a worker that has to leave first is stuck, the owner starts serving after all.
func (e *Engine) boundStuck(o *order, search *deadlock.Search) bool {
	slots, _ := e.queue.blockers(o)
	if len(slots) > 0 && !slots[0].serving.Load() && deadlock.Any(search, e.leavers()) {
		e.promoteEarly(slots[0])
	}
	return deadlock.Any(search, slots)
}

// consumer is an Engine as those who wait for room in its queue see it.
type consumer struct{ *Engine }

// Stuck reports true also if some workers are free, but all that waits is for those that are not.
func (c consumer) Stuck(search *deadlock.Search) bool {
	if stuck := c.Engine.Stuck(search); stuck || !c.queue.Diverted() || !deadlock.Any(search, c.slots()) {
		return stuck
	}
	b := &c.queue
	b.mu.Lock()
	entries, _ := b.Queue.Since(0)
	b.filter(func(w waiting) bool {
		entries = append(entries, w.entry)
		return true
	})
	b.mu.Unlock()
	stuck := false
	for _, entry := range entries {
		if t, ok := entry.(job); ok && t.Unstarted() {
			if stuck = t.base().order().bound() && c.boundStuck(t.base().order(), search); !stuck {
				break
			}
		}
	}
	return stuck
}

// failSeat fails the tasks that only s could run.
func (s *Slot) failSeat(err error) {
	e := s.Engine
	b := &e.queue
	b.mu.Lock()
	b.collect(nil)
	var failed []entry
	if b.laneOf(s) != nil {
		failed = b.filter(func(w waiting) bool { return !w.order.bound() || w.order.seatAmong(len(b.seats)) != s.seat })
	}
	b.unlock()
	b.PassOn()
	for _, entry := range failed {
		entry.reject(err)
	}
	s.returned.fail(err)
	e.dismissIfDrained()
}

// passOnReturned gives the bound requests that s has not run to the workers that now have their
// seats.
func (s *Slot) passOnReturned() {
	e := s.Engine
	for r := s.returned.take(); r != nil; r = s.returned.take() {
		var heir *Slot
		e.mu.Lock()
		if i := r.order.seatAmong(len(e.members)); i < len(e.members) {
			heir = e.members[i]
			heir.returned.add(r)
		}
		e.mu.Unlock()
		if heir == nil {
			r.Withdraw(ErrSeatGone)
		} else {
			heir.Wake()
		}
	}
}
