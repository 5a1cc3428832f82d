// Package queue is the bounded FIFO under pools, mailboxes and channels.
package queue

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/cloister-go/cloister/internal/park"
)

// Why an operation did not happen. They are never wrapped.
var (
	ErrFull   = errors.New("queue is full")
	ErrEmpty  = errors.New("queue is empty")
	ErrClosed = errors.New("queue is closed")
)

// A Queue is a FIFO for many producers and consumers. Its memory follows what it holds,
// not its limit.
//
// Each end is a position that only grows. Producers and consumers take different locks,
// on different cache lines, and meet only in the slots: a slot holds the item at position
// p when its stamp is p+1.
//
// Invariant: head ≤ tail; a slot is written only once head has passed its last item; the
// ring is replaced only under both locks, the tail's first.
//
// A push stamps and then notifies Items, and a pop advances head and then notifies the
// producers, as park.WaitQueue requires.
type Queue[T any] struct {
	ring  atomic.Pointer[ring[T]]
	limit atomic.Int64
	room  park.WaitQueue
	// Items is where consumers wait.
	Items park.WaitQueue

	tailMu   sync.Mutex
	tail     uint64                // guarded by tailMu, as are the next two
	headSeen uint64                // a value that head has had
	spare    weak.Pointer[ring[T]] // the last large ring
	consumer Consumer
	// Parallel is how many consumers a producer wakes before it sleeps for room, so that they
	// start side by side rather than each waking the next. It is set before use.
	Parallel int
	_        [8]byte

	headMu    sync.Mutex
	head      atomic.Uint64
	collected atomic.Uint64 // see divert.go
	diverted  atomic.Bool
	_         [36]byte
}

// closedBit is set in limit, under tailMu, since both ends read that word anyway.
const closedBit = 1 << 62

type ring[T any] struct{ slots []slot[T] }

type slot[T any] struct {
	stamp atomic.Uint64
	item  T
}

func (r *ring[T]) at(pos uint64) *slot[T] { return &r.slots[pos&uint64(len(r.slots)-1)] }

// Init sets the limit, and what is known of the consumer.
func (q *Queue[T]) Init(limit int, consumer Consumer) {
	q.limit.Store(int64(min(limit, closedBit/4))) // leaving room for AddLimit
	q.consumer = consumer
}

// A Mode says which refusals a push overrides.
type Mode uint8

// The modes of TryPush.
const (
	Bounded   Mode = iota // refused when full or closed
	Overflow              // refused when closed
	Continued             // never refused: the rest of work that was accepted
)

// TryPush adds v without waiting, or returns ErrFull or ErrClosed.
func (q *Queue[T]) TryPush(v T, mode Mode) error {
	q.tailMu.Lock()
	r, tail, limit := q.ring.Load(), q.tail, uint64(q.limit.Load())
	if limit >= closedBit && mode != Continued {
		q.tailMu.Unlock()
		return ErrClosed
	}
	if r == nil || tail-q.headSeen >= min(limit, uint64(len(r.slots))) {
		q.headSeen = q.head.Load()
		held := tail - q.headSeen
		if held >= limit && mode == Bounded {
			q.tailMu.Unlock()
			return ErrFull
		}
		if r == nil || held == uint64(len(r.slots)) {
			r = q.grow(r, tail)
		}
	}
	s := r.at(tail)
	s.item, q.tail = v, tail+1
	s.stamp.Store(tail + 1)
	q.tailMu.Unlock()
	q.Items.Notify()
	return nil
}

// smallRing is the most slots that an idle queue keeps from the garbage collector.
const smallRing = 16

// grow replaces a ring that is full or missing. The caller holds tailMu.
func (q *Queue[T]) grow(old *ring[T], tail uint64) *ring[T] {
	if old == nil {
		r := q.spare.Value()
		if r == nil {
			first := new(struct {
				ring[T]
				array [2]slot[T]
			})
			first.slots, r = first.array[:], &first.ring
		}
		q.ring.Store(r)
		return r
	}
	r := &ring[T]{slots: make([]slot[T], 2*len(old.slots))}
	if len(r.slots) > smallRing {
		q.spare = weak.Make(r)
	}
	q.headMu.Lock()
	defer q.headMu.Unlock()
	for pos := q.head.Load(); pos < tail; pos++ {
		r.at(pos).item = old.at(pos).item
		r.at(pos).stamp.Store(pos + 1)
	}
	q.ring.Store(r)
	return r
}

// Trim lets the garbage collector have the ring that a burst has left in an empty queue.
// A push that comes before the collector gets it back.
func (q *Queue[T]) Trim() {
	if r := q.ring.Load(); r != nil && len(r.slots) > smallRing {
		q.Freeze(func(_, held int64) {
			if held == 0 {
				q.ring.Store(nil)
			}
		})
	}
}

// TryPop moves the first item to *dst, and reports whether there was one.
func (q *Queue[T]) TryPop(dst *T) bool {
	popped := q.TryPopQuietly(dst)
	if popped {
		q.OfferRoom()
	}
	return popped
}

// OfferRoom wakes a producer that waits.
func (q *Queue[T]) OfferRoom() { q.room.Notify() }

// TryPopQuietly is TryPop for a caller that then calls OfferRoom itself.
func (q *Queue[T]) TryPopQuietly(dst *T) bool {
	if !q.HasItem() {
		return false
	}
	q.headMu.Lock()
	r, head := q.ring.Load(), q.head.Load()
	if r == nil || r.at(head).stamp.Load() != head+1 || q.diverted.Load() {
		q.headMu.Unlock()
		return false
	}
	var zero T
	s := r.at(head)
	*dst, s.item = s.item, zero
	q.head.Store(head + 1)
	q.headMu.Unlock()
	return true
}

// HasItem reports whether a pop would succeed. It takes no lock.
func (q *Queue[T]) HasItem() bool {
	for {
		head := q.head.Load()
		if r := q.ring.Load(); r != nil && r.at(head).stamp.Load() == head+1 {
			return true
		}
		if q.head.Load() == head {
			return false
		}
	}
}

// PassOn is the duty of a consumer that has stopped looking: see park.WaitQueue.
func (q *Queue[T]) PassOn() {
	if q.Items.Unattended() && q.HasItem() {
		q.Items.Notify()
	}
}

// Close refuses further pushes and wakes everyone.
func (q *Queue[T]) Close() {
	q.tailMu.Lock()
	if !q.Closed() {
		q.limit.Add(closedBit)
	}
	q.tailMu.Unlock()
	q.room.WakeN(math.MaxInt)
	q.Items.WakeN(math.MaxInt)
}

// Closed reports whether Close has been called.
func (q *Queue[T]) Closed() bool { return q.limit.Load() >= closedBit }

// Len returns the number of items.
func (q *Queue[T]) Len() int {
	q.tailMu.Lock()
	defer q.tailMu.Unlock()
	return int(q.tail - q.head.Load())
}

// Limit returns the bound on Len.
func (q *Queue[T]) Limit() int { return int(q.limit.Load() &^ closedBit) }

// AddLimit changes the bound by delta. It must stay positive.
func (q *Queue[T]) AddLimit(delta int) {
	q.limit.Add(int64(delta))
	q.room.Notify()
}
