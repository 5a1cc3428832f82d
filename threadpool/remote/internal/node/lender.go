package node

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// resizeCheck is how often a node that has a client waiting looks whether its pool has grown.
const resizeCheck = 100 * time.Millisecond

// A lender shares out a pool's workers among clients. A free worker goes to the waiting
// client that has the fewest, and among equals to the one that has waited longest.
type lender struct {
	size      func() int  // of the pool, now
	contended atomic.Bool // some client is waiting

	mu      sync.Mutex // guards the rest, and the accounts
	lent    int
	waiting []*account
	recheck *time.Timer
}

// An account is what one client has borrowed.
type account struct {
	held   int
	wanted int
	// granted is called with the lender's lock held.
	granted func(workers int)
}

// want asks for up to n more workers. They are granted as soon as at least one is free. It
// reports false if a is waiting already.
func (l *lender) want(a *account, n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.wanted > 0 || n <= 0 {
		return false
	}
	a.wanted, l.waiting = n, append(l.waiting, a)
	l.share()
	return true
}

// release takes back n of a's workers.
func (l *lender) release(a *account, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a.held, l.lent = a.held-n, l.lent-n
	l.share()
}

// keepOnly ends a's wait, and takes back all but n of its workers.
func (l *lender) keepOnly(a *account, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other *account) bool { return other == a })
	if extra := a.held - n; extra > 0 {
		a.held, l.lent = n, l.lent-extra
	}
	l.share()
}

// owes reports whether a should give up a worker: to a client that has fewer, or because the
// pool has shrunk.
func (l *lender) owes(a *account) bool {
	if !l.contended.Load() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lent > l.size() || slices.ContainsFunc(l.waiting, func(other *account) bool { return other.held < a.held })
}

func (l *lender) share() {
	for free := l.size() - l.lent; free > 0 && len(l.waiting) > 0; {
		a := slices.MinFunc(l.waiting, func(a, b *account) int { return a.held - b.held })
		n := min(a.wanted, max(free/len(l.waiting), 1))
		l.waiting = slices.DeleteFunc(l.waiting, func(other *account) bool { return other == a })
		a.wanted, a.held, l.lent, free = 0, a.held+n, l.lent+n, free-n
		a.granted(n)
	}
	waiting := len(l.waiting) > 0
	if l.contended.Store(waiting); waiting && l.recheck == nil {
		l.recheck = time.AfterFunc(resizeCheck, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.recheck = nil
			l.share()
		})
	}
}
