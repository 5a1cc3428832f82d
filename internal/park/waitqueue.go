package park

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
)

// A WaitQueue holds everyone who waits for one condition, such as "the queue has an
// item", and wakes as few of them as keeps the work moving.
//
// A member is spinning, asleep, or woken (taken off the list, and not yet running). Those
// spinning or woken are "looking": they will test the condition again without being told.
//
// Invariant: while the condition holds and a member is asleep, somebody is looking, or is
// about to call Notify.
//
// No wake-up is lost, because both sides write before they read and Go's atomics are
// sequentially consistent:
//
//   - Whoever makes the condition true then calls Notify, which reads the counts.
//   - A member changes the counts (Add, Remove, the end of Spin) and then tests the
//     condition.
//   - Notify does nothing while somebody is looking, so a member that stops looking takes
//     over the duty: if the condition still holds once it has taken its share, or it goes
//     away without one, it calls Notify.
//
// A member on a shared thread may not run for a long time after it is woken. So it never
// counts as looking, and the next member is woken as well.
type WaitQueue struct {
	counts atomic.Uint64 // of members asleep, woken and spinning
	mu     sync.Mutex    // guards the list, its links, and the first two counts
	asleep List
}

const (
	spinning  uint64 = 1
	oneWoken  uint64 = 1 << 1
	oneAsleep uint64 = 1 << 32
)

func minus(n uint64) uint64 { return -n }

// Unattended reports whether a member is asleep and nobody is looking.
func (q *WaitQueue) Unattended() bool {
	counts := q.counts.Load()
	return counts >= oneAsleep && counts%oneAsleep == 0
}

// Members returns how many are asleep or have just been woken.
func (q *WaitQueue) Members() int {
	counts := q.counts.Load()
	return int(counts/oneAsleep + counts%oneAsleep/oneWoken)
}

// Waking reports whether a member has been woken and has yet to run.
func (q *WaitQueue) Waking() bool { return q.counts.Load()%oneAsleep >= oneWoken }

// Notify wakes the first member, unless somebody is looking already.
func (q *WaitQueue) Notify() {
	if q.Unattended() {
		q.WakeN(1)
	}
}

// WakeN wakes members until n are looking.
func (q *WaitQueue) WakeN(n int) {
	for more := true; more; {
		q.mu.Lock()
		counts := q.counts.Load()
		looking := int(counts&spinning + counts%oneAsleep/oneWoken)
		if counts < oneAsleep || looking >= n {
			q.mu.Unlock()
			return
		}
		k := q.asleep.PopFront()
		if k.woken = !k.shared; k.woken {
			q.counts.Add(minus(oneAsleep - oneWoken))
			more = looking+1 < n
		} else {
			q.counts.Add(minus(oneAsleep))
		}
		waker := k.Waker
		q.mu.Unlock()
		waker.Wake()
	}
}

// Spin polls goal as a member, and reports whether it became ready. No member joins one
// that is seen to spin.
func (q *WaitQueue) Spin(s *Spinner, goal Goal) bool {
	counts := q.counts.Load()
	switch {
	case s == nil || counts&spinning != 0:
		return false
	case counts < oneAsleep || counts%oneAsleep != 0:
		// Notify would wake nobody, so there is no need to be seen, and staying unseen
		// keeps the counts in every processor's cache.
		return s.Spin(goal)
	case !q.counts.CompareAndSwap(counts, counts|spinning):
		return false
	}
	ready := s.Spin(goal)
	q.counts.Add(minus(spinning))
	return ready
}

// Add makes k a member, at the front if it is to be woken first. The caller tests the
// condition once more before it sleeps, and calls Remove afterwards.
func (q *WaitQueue) Add(k *Link, front bool) {
	q.mu.Lock()
	if front {
		q.asleep.PushFront(k)
	} else {
		q.asleep.PushBack(k)
	}
	q.counts.Add(oneAsleep)
	q.mu.Unlock()
}

// Remove ends k's membership, whether or not it was woken.
func (q *WaitQueue) Remove(k *Link) {
	q.mu.Lock()
	if q.asleep.Remove(k) {
		q.counts.Add(minus(oneAsleep))
	} else if k.woken {
		k.woken = false
		q.counts.Add(minus(oneWoken))
	}
	q.mu.Unlock()
}

// Sleep is [Waiter.Sleep] as a member. A caller that comes back because it lost the race
// for its share goes to the front.
func (q *WaitQueue) Sleep(ctx context.Context, c *Caller, goal Goal, source deadlock.Source, rank deadlock.Rank, front bool) error {
	w := NewWaiter(c)
	q.Add(&w.Link, front)
	err := w.Sleep(ctx, goal, source, rank)
	q.Remove(&w.Link)
	w.Release()
	return err
}
