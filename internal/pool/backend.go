package pool

import (
	"fmt"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
)

// A Backend starts a pool's workers. It is the one seam between a pool and where its tasks run.
// If it has a method Close(), that is called when the pool has stopped.
type Backend interface {
	// Reserve sets aside what n more workers need, or says why there cannot be so many.
	// Start is then called n times.
	Reserve(n int) error
	// Start starts one worker, and does not wait for it. The worker calls s.Booted, if
	// only with an error, and in the end s.Exited. Reserve and Start run with the engine's lock
	// held, so Start calls no method of s itself.
	Start(s *Slot) Worker
}

// A Worker runs tasks for a Slot. Its methods do not block, may be repeated, and are called
// with no lock held.
type Worker interface {
	// Wake has it look at the queue.
	Wake()
	// Stop has it take no more tasks, give back those it has not started, and exit.
	Stop()
	// Halt ends the contexts of its running tasks, and of its boot.
	Halt(cause error)
	// Recall has it Return every Request that it has not started.
	Recall()
}

// A Slot is a worker's place in a pool: how it gets tasks, and says what has become of it.
// A worker draws a task only when it is free to run one, which is why no task is ever stuck
// behind a long one.
type Slot struct {
	Engine *Engine
	// Boot is the worker's bootloader, as Config.Rebind made it. It is nil for the pool's first.
	Boot   any
	seat   int // its index among the members, set as it joins them
	worker Worker
	number int
	caller *park.Caller // nil unless the worker is in this process

	booted  promise.Outcome // of the first boot
	exited  promise.Latch
	serving atomic.Bool          // it has its turn among the workers: see roster
	spare   atomic.Bool          // it is a spare, and has yet to start its one task
	deputy  atomic.Pointer[Slot] // the spare that its iterator is waiting for

	abandoned atomic.Bool // it has been written off
	returned  returned    // the requests that it has given back, and no other may run

	// Guarded by the engine's mu.
	capacity  int
	dismissed bool // it is off the roster
	broken    bool
	_         [64]byte

	// Written as tasks run.
	woken             atomic.Bool // it is owed a look at the queue, task or no task
	busy              atomic.Bool // it has started a task since it last found the queue empty
	waiting           bool        // place is in the queue's WaitQueue
	place             park.Link
	succeeded, failed atomic.Int64
	chooser           chooser
	activity
	_ [64]byte
}

func (s *Slot) String() string {
	return fmt.Sprintf("worker %d of pool %q", s.number, s.Engine.Config.Name)
}

// Stuck implements deadlock.Source. A worker elsewhere is in no cycle that can be seen.
func (s *Slot) Stuck(search *deadlock.Search) bool {
	if deputy := s.deputy.Load(); deputy != nil {
		return deputy.Stuck(search)
	}
	return s.caller != nil && s.caller.Stuck(search)
}

// Booted reports the outcome of the worker's first boot. Later calls do nothing.
func (s *Slot) Booted(err error) { s.booted.Settle(err) }

// Wake gets the worker a look at the queue even if that is empty by then. One that the
// WaitQueue has woken counts as looking until it leaves.
func (s *Slot) Wake() {
	s.woken.Store(true)
	s.worker.Wake()
}

// ready reports whether next has something to do.
func (s *Slot) ready() bool {
	return s.woken.Load() || s.serving.Load() && s.Engine.queue.HasItem()
}

// next takes an entry from the queue, or returns nil. The worker calls it, wait and
// StopWaiting from one goroutine at a time.
func (s *Slot) next() (next entry) {
	s.leaveQueue()
	if !s.serving.Load() {
		return nil
	}
	q := &s.Engine.queue
	if q.Diverted() {
		next = q.takeSorted(s)
	} else {
		q.TryPopQuietly(&next) // should that fail because of a diversion, ready is true
	}
	if next == nil {
		s.setBusy(false)
		s.Engine.dismissIfDrained()
		return nil
	}
	if e := s.Engine; !e.lazyWake {
		q.PassOn()
	} else if q.Items.Unattended() && q.HasItem() && !e.relaying.Load() && !e.relaying.Swap(true) {
		go e.relay()
	}
	// Go keeps the goroutine that was woken last for this processor, and lets the others have
	// the rest. This one is about to be busy, so the last had better not be the worker.
	q.OfferRoom()
	return next
}

// relay wakes another worker if a task is still waiting by the time that the one processor is
// free to run this. Waking a pinned thread in vain costs as much as a hundred goroutines.
func (e *Engine) relay() {
	e.relaying.Store(false)
	e.queue.PassOn()
}

// wait has the worker woken when there is a task. It then asks ready once more.
func (s *Slot) wait() {
	if s.waiting = s.serving.Load(); s.waiting {
		s.Engine.queue.Trim()
		s.Engine.queue.Items.Add(&s.place, true) // the worker that ran last has the warmest caches
	}
}

func (s *Slot) leaveQueue() {
	if s.woken.Load() {
		s.woken.Store(false)
	}
	if s.waiting {
		s.waiting = false
		s.Engine.queue.Items.Remove(&s.place)
	}
}

// StopWaiting says that the worker will take no task for now, so that others are woken instead.
func (s *Slot) StopWaiting() {
	s.leaveQueue()
	s.setBusy(true)
	s.Engine.passOn()
	s.Engine.dismissIfDrained() // it may have taken the last task
}

func (s *Slot) setBusy(busy bool) {
	if s.busy.Load() != busy {
		s.busy.Store(busy)
	}
}

// CountPanic counts a panic in a task.
func (s *Slot) CountPanic() { s.Engine.countEvent(panics) }

// CountRestart counts a restart of the worker.
func (s *Slot) CountRestart() { s.Engine.countEvent(restarts) }

// CountRetirement counts a replacement of the worker that follows no failure.
func (s *Slot) CountRetirement() { s.Engine.countEvent(retirements) }

func (s *Slot) count(err error) {
	if err == nil {
		s.succeeded.Add(1)
	} else {
		s.failed.Add(1)
	}
}
