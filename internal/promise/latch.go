package promise

import (
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/park"
)

// A Latch opens once, and wakes those who watch it.
//
// Its state goes straight from shut to open if nobody is watching. A watcher makes it
// watched, under mu; Open's swap from shut then fails, so it takes mu and finds the
// watcher. No wake-up is lost because the two swaps are on one word. In between, opening
// makes readers wait for mu, so that Ready and the Done channel change at one instant.
type Latch struct {
	watchers park.List
	mu       sync.Mutex // guards watchers
	state    atomic.Uint32
	claimed  atomic.Bool // an Outcome's; here it takes no room
}

const (
	shut uint32 = iota
	watched
	opening
	open
)

// Open opens the latch. It is called at most once.
func (l *Latch) Open() {
	if l.state.Load() != shut || !l.state.CompareAndSwap(shut, open) {
		l.wakeAll()
	}
}

func (l *Latch) wakeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if done := l.channel(); done != nil {
		l.state.Store(opening)
		l.watchers.PopFront().Waker.Wake()
	}
	l.state.Store(open)
	for k := l.watchers.PopFront(); k != nil; k = l.watchers.PopFront() {
		k.Waker.Wake()
	}
}

// Ready reports whether the latch is open.
func (l *Latch) Ready() bool {
	state := l.state.Load()
	if state == opening {
		l.awaitOpening()
	}
	return state >= opening
}

func (l *Latch) awaitOpening() {
	l.mu.Lock()
	defer l.mu.Unlock()
}

// watch makes Open take mu, which the caller holds, and reports false if it is too late.
func (l *Latch) watch() bool {
	return l.state.CompareAndSwap(shut, watched) || l.state.Load() == watched
}

// Watch has k woken when the latch opens, in the order of these calls and with the
// latch's lock held. It reports false, and does not, if the latch is open.
func (l *Latch) Watch(k *park.Link) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.watch() {
		return false
	}
	l.watchers.PushBack(k)
	return true
}

// Notify is Watch, but wakes k at once if the latch is open.
func (l *Latch) Notify(k *park.Link) {
	if !l.Watch(k) {
		k.Waker.Wake()
	}
}

// Unwatch undoes Watch.
func (l *Latch) Unwatch(k *park.Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers.Remove(k)
}

// A doneChannel is the first watcher of a latch whose Done has been called.
type doneChannel chan struct{}

func (c doneChannel) Wake() { close(c) }

func (l *Latch) channel() (c doneChannel) {
	if first := l.watchers.Front(); first != nil {
		c, _ = first.Waker.(doneChannel)
	}
	return c
}

var closed = func() doneChannel {
	c := make(doneChannel)
	close(c)
	return c
}()

// Done returns a channel that is closed when the latch opens.
func (l *Latch) Done() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.watch() {
		return closed
	}
	if l.channel() == nil {
		l.watchers.PushFront(&park.Link{Waker: make(doneChannel)})
	}
	return l.channel()
}
