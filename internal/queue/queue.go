// Package queue is the bounded FIFO under pools, mailboxes and channels.
package queue

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/wait"
)

// Why an operation did not happen.
var (
	ErrFull   = errors.New("queue is full")
	ErrEmpty  = errors.New("queue is empty")
	ErrClosed = errors.New("queue is closed")
)

// A Queue is a FIFO for many producers and consumers. Its memory follows what
// it holds, not its limit.
//
// Each end is a position that only grows, with a lock in its low bit, so that
// one store both advances and unlocks it. Producers and consumers take
// different locks and meet only in the slots: a slot holds the item at position
// p when its stamp is p+1.
//
// Invariant: head ≤ tail, but for the instant between a producer's stamping a
// slot and its unlocking; a slot is written only once head has passed its last
// item; the ring is replaced only under both locks, tail's first.
//
// A push stamps and then notifies Items, and a pop advances head and then
// notifies the producers, as wait.Line requires.
type Queue[T any] struct {
	// What both ends only read comes first, since a nil check reads the first byte.
	ring   atomic.Pointer[ring[T]]
	limit  atomic.Int64
	closed atomic.Bool // set under tail's lock
	// Unpinned is set before use if the consumer is an ordinary goroutine. Those are
	// cheap to hand a processor to, so producers then park without spinning.
	Unpinned bool
	owner    Consumer
	room     wait.Line
	// Items is where consumers wait.
	Items wait.Line
	_     [48]byte

	tail     atomic.Uint64
	headSeen uint64 // a value that head has had; guarded by tail's lock
	_        [56]byte

	head atomic.Uint64
	_    [64]byte
}

type ring[T any] struct{ slots []slot[T] }

type slot[T any] struct {
	stamp atomic.Uint64
	item  T
}

func (r *ring[T]) at(pos uint64) *slot[T] { return &r.slots[pos&uint64(len(r.slots)-1)] }

// A Consumer is what a producer that waits for room knows of the other end.
type Consumer interface {
	// Stuck reports whether it will never make room: see wait.Goal.
	Stuck(wait.Probe) bool
	// Crowded reports whether the consumer needs the producer's processor.
	Crowded(time.Duration) bool
}

// Init sets the limit, and the consumer if anything is known of it.
func (q *Queue[T]) Init(limit int, owner Consumer) {
	q.limit.Store(int64(min(limit, 1<<60))) // leaving room for AddLimit
	q.owner = owner
}

// lock takes an end's lock and returns its position. It is held for a few
// instructions, so waiting for it means that its holder is not running.
func lock(end *atomic.Uint64) uint64 {
	for tries := 1; ; tries++ {
		if v := end.Load(); v&1 == 0 && end.CompareAndSwap(v, v|1) {
			return v >> 1
		}
		if tries%4096 == 0 {
			runtime.Gosched()
		}
	}
}

func unlock(end *atomic.Uint64, pos uint64) { end.Store(pos << 1) }

func position(end *atomic.Uint64) uint64 { return end.Load() >> 1 }

// A Mode says which refusals a push overrides.
type Mode uint8

// The modes of TryPush.
const (
	Bounded   Mode = iota // refused when full or closed
	Overflow              // refused when closed
	Continued             // never refused: the rest of work that was accepted
)

// A producer that takes each slot as soon as it is free also takes each cache line from
// the consumer while that is still using it, which slows both twice over. So it stays
// away for long enough that a run of slots can come free.
const (
	longestRun   = 32
	pausePerSlot = 60 * time.Nanosecond
)

func run(limit uint64) uint64 { return min(limit/2, longestRun) }

// TryPush adds v without waiting, or returns ErrFull or ErrClosed.
func (q *Queue[T]) TryPush(v T, mode Mode) error {
	tail := lock(&q.tail)
	if q.closed.Load() && mode != Continued {
		unlock(&q.tail, tail)
		return ErrClosed
	}
	r, limit := q.ring.Load(), uint64(max(q.limit.Load(), 0))
	tight := false // close behind a consumer that is moving
	if r == nil || tail-q.headSeen >= min(limit, uint64(len(r.slots))) {
		before := q.headSeen
		q.headSeen = position(&q.head)
		held := tail - q.headSeen
		if held >= limit && mode == Bounded {
			unlock(&q.tail, tail)
			return ErrFull
		}
		if r == nil || held == uint64(len(r.slots)) {
			r = q.grow(r, tail)
		}
		tight = mode == Bounded && q.headSeen != before && held+run(limit) > limit
	}
	s := r.at(tail)
	s.item = v
	s.stamp.Store(tail + 1)
	unlock(&q.tail, tail+1)
	q.Items.Notify()
	if tight && !q.Unpinned {
		wait.Pause(pausePerSlot * time.Duration(run(limit)))
	}
	return nil
}

// grow doubles the ring. The caller holds tail's lock.
func (q *Queue[T]) grow(old *ring[T], tail uint64) *ring[T] {
	size := 2
	if old != nil {
		size = 2 * len(old.slots)
	}
	r := &ring[T]{slots: make([]slot[T], size)}
	head := lock(&q.head)
	for pos := head; pos < tail; pos++ {
		r.at(pos).item = old.at(pos).item
		r.at(pos).stamp.Store(pos + 1)
	}
	q.ring.Store(r)
	unlock(&q.head, head)
	return r
}

// TryPop moves the first item to *dst, and reports whether there was one.
func (q *Queue[T]) TryPop(dst *T) bool {
	if !q.HasItem() {
		return false
	}
	head := lock(&q.head)
	r := q.ring.Load()
	if r == nil || r.at(head).stamp.Load() != head+1 {
		unlock(&q.head, head)
		return false
	}
	var zero T
	s := r.at(head)
	*dst, s.item = s.item, zero
	unlock(&q.head, head+1)
	if q.Unpinned {
		q.room.Notify()
	} else {
		q.room.Relay()
	}
	return true
}

// HasItem reports whether a pop would succeed. It takes no lock.
func (q *Queue[T]) HasItem() bool {
	for {
		head := position(&q.head)
		if r := q.ring.Load(); r != nil && r.at(head).stamp.Load() == head+1 {
			return true
		}
		if position(&q.head) == head {
			return false
		}
	}
}

// PassOn is the duty of a consumer that has stopped looking: see wait.Line.
func (q *Queue[T]) PassOn() {
	if q.Items.Unattended() && q.HasItem() {
		q.Items.Relay()
	}
}

// Close refuses further pushes and wakes everyone. It reports whether the queue
// was open.
func (q *Queue[T]) Close() bool {
	tail := lock(&q.tail)
	wasClosed := q.closed.Swap(true)
	unlock(&q.tail, tail)
	q.room.NotifyAll()
	q.Items.NotifyAll()
	return !wasClosed
}

// Closed reports whether Close has been called.
func (q *Queue[T]) Closed() bool { return q.closed.Load() }

// Len returns the number of items.
func (q *Queue[T]) Len() int {
	tail := position(&q.tail)
	return max(int(tail-position(&q.head)), 0)
}

// Limit returns the bound on Len.
func (q *Queue[T]) Limit() int { return int(q.limit.Load()) }

// AddLimit changes the bound by delta.
func (q *Queue[T]) AddLimit(delta int) {
	q.limit.Add(int64(delta))
	q.room.Notify()
}
