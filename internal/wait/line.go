package wait

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Line holds everyone who waits for one condition, such as "the queue has an
// item", and wakes as few of them as keeps the work moving.
//
// A member is spinning, parked (enlisted), or woken (taken off the list, and
// not yet running). Those spinning or woken are "looking": they will test the
// condition again without being told.
//
// Invariant: while the condition holds and a member is parked, somebody is
// looking, or is about to call Notify.
//
// No wake-up is lost, because both sides write before they read and Go's
// atomics are sequentially consistent:
//
//   - Whoever makes the condition true then calls Notify, which reads the counts.
//   - A member changes the counts (Enlist, Leave, the end of Spin) and then tests
//     the condition.
//   - Notify does nothing while somebody is looking, so a member that stops
//     looking takes over the duty: if the condition still holds once it has taken
//     its share, or it goes away without one, it calls Notify.
//
// A member on a shared thread may not run for a long time after it is woken. So it
// never counts as looking, and is woken as well as an ordinary member, not instead.
type Line struct {
	counts          atomic.Uint64 // parked, woken and spinning members
	mu              sync.Mutex    // guards the lists, their links, and the parked and woken counts
	prompt, sharing List
	spinner         Spinner
}

const (
	oneSpinning uint64 = 1
	oneWoken    uint64 = 1 << 12
	oneParked   uint64 = 1 << 38

	spinningMask = oneWoken - 1
	lookingMask  = oneParked - 1
	wokenMask    = lookingMask &^ spinningMask
)

func minus(n uint64) uint64 { return -n }

// Notify wakes the first parked member, unless somebody is looking already.
func (l *Line) Notify() {
	if l.Unattended() {
		l.wakeOne()
	}
}

// Relay is Notify for a caller that is about to be busy, and not to block: whoever it
// wakes will need another processor.
func (l *Line) Relay() {
	if l.Unattended() {
		l.wakeOne()
		kick()
	}
}

// Unattended reports whether a member is parked and nobody is looking.
func (l *Line) Unattended() bool {
	counts := l.counts.Load()
	return counts >= oneParked && counts&lookingMask == 0
}

func (l *Line) wakeOne() {
	var first, second Waker
	l.mu.Lock()
	if l.Unattended() {
		first, second = l.takeFirst(&l.prompt), l.takeFirst(&l.sharing)
	}
	l.mu.Unlock()
	for _, w := range []Waker{first, second} {
		if w != nil {
			w.Wake()
		}
	}
}

// Muster wakes parked members until n are looking, or as many as there are processors.
func (l *Line) Muster(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts.Load()
	for range min(n, Procs()) - int(counts&spinningMask+counts&wokenMask/oneWoken) {
		if w := l.takeFirst(&l.prompt); w != nil {
			w.Wake()
		}
	}
}

// NotifyAll wakes every parked member.
func (l *Line) NotifyAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, list := range []*List{&l.prompt, &l.sharing} {
		for w := l.takeFirst(list); w != nil; w = l.takeFirst(list) {
			w.Wake()
		}
	}
}

func (l *Line) takeFirst(list *List) Waker {
	k := list.PopFront()
	if k == nil {
		return nil
	}
	if k.woken = !k.sharing; k.woken {
		l.counts.Add(minus(oneParked - oneWoken))
	} else {
		l.counts.Add(minus(oneParked))
	}
	return k.Waker
}

func (l *Line) listOf(k *Link) *List {
	if k.sharing {
		return &l.sharing
	}
	return &l.prompt
}

// Waking reports whether a member has been woken and does not run yet.
func (l *Line) Waking() bool { return l.counts.Load()&wokenMask != 0 }

// Asleep returns how many members are parked or have yet to run.
func (l *Line) Asleep() int {
	c := l.counts.Load()
	return int(c&wokenMask/oneWoken + c/oneParked)
}

// Spin polls c as a member, and reports whether it became ready. At most half
// of the processors spin on one Line.
func (l *Line) Spin(c Condition) bool {
	counts := l.counts.Load()
	if counts&spinningMask >= uint64(min(procs.Load()/2, 1024)) {
		return false
	}
	if counts&wokenMask != 0 || counts < oneParked {
		// Notify would wake nobody, so there is no need to be seen, and staying
		// unseen keeps the counts in every processor's cache.
		return l.spinner.Spin(c)
	}
	l.counts.Add(oneSpinning)
	ready := l.spinner.Spin(c)
	l.counts.Add(minus(oneSpinning))
	return ready
}

// Enlist parks k, at the front if it is to be woken first. The caller tests the
// condition once more before it sleeps, and calls Leave afterwards.
func (l *Line) Enlist(k *Link, front bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if front {
		l.listOf(k).PushFront(k)
	} else {
		l.listOf(k).PushBack(k)
	}
	l.counts.Add(oneParked)
}

// Leave ends k's membership, whether or not it was woken.
func (l *Line) Leave(k *Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listOf(k).Remove(k) {
		l.counts.Add(minus(oneParked))
	} else if k.woken {
		k.woken = false
		l.counts.Add(minus(oneWoken))
	}
}

// Wait returns nil when g may be ready, or else why the wait ended. A caller
// that comes back because it lost the race for its share passes again=true, and
// keeps its place at the front.
func (l *Line) Wait(ctx context.Context, party *Party, g Goal, rank Rank, again bool) error {
	if party.MaySpin() && l.Spin(g) {
		return Reason(ctx)
	}
	return l.Park(ctx, party, g, rank, again)
}

// Park is Wait without the spinning.
func (l *Line) Park(ctx context.Context, party *Party, g Goal, rank Rank, again bool) error {
	w := NewWaiter(party)
	defer w.Release()
	l.Enlist(&w.Link, again)
	defer l.Leave(&w.Link)
	return w.Park(ctx, g, rank)
}
