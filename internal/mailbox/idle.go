package mailbox

import (
	"sync"
	"time"
	"unsafe"

	"github.com/cloister-go/cloister/internal/park"
)

// A runner that has no work waits in a pool, and as a rule its goroutine ends. But a new goroutine
// has to grow its stack for all but the smallest handler, which costs more than the rest of a message.
// So one that has grown lingers for a moment, if work has been coming that often.

const linger = 500 * time.Microsecond

// idleState is the part of a runner that concerns this. The runner's mu guards it.
type idleState struct {
	finished   time.Duration // when a grown goroutine last ran out of work, by park.Now
	lingering  chan bool     // nil unless its goroutine is waiting to hear whether there is more
	dismissing bool          // a timer will call dismiss
}

// runners has those with nothing to do.
var runners sync.Pool

// assign gives n linked mailboxes to an idle runner. It returns the runner, for the caller to
// find a goroutine for, or nil if it has one.
func assign(first, last *Mailbox, n int) *runner {
	r, _ := runners.Get().(*runner)
	if r == nil {
		r = newRunner()
	}
	r.mu.Lock()
	if (r.lingering != nil || r.covered) && park.InBubble() { // its goroutines are outside the bubble
		r.mu.Unlock()
		r = newRunner()
		r.mu.Lock()
	}
	wake := r.lingering
	r.first, r.last, r.queued, r.lingering = first, last, n, nil
	if r.mu.Unlock(); wake == nil {
		return r
	}
	wake <- true
	return nil
}

func newRunner() *runner {
	r := new(runner)
	r.main, r.slot.Runner = r.serve, r
	return r
}

// rest unlocks a runner that has no work, and puts it in the pool. It returns the channel for the
// goroutine to wait on, or nil if that is to end. wake is what it last returned to this goroutine.
func (r *runner) rest(wake chan bool, grown bool) chan bool {
	stays := false
	if grown {
		now := park.Now()
		stays, r.finished = now-r.finished < linger, now
	}
	switch {
	case wake == nil && (stays || r.covered) && park.InBubble():
		r.mu.Unlock()
		return nil // nobody outside the bubble may meet its goroutines
	case !stays:
		wake = nil
	case wake == nil:
		wake = make(chan bool, 1)
	}
	if r.lingering, r.labels = wake, nil; stays && !r.dismissing {
		r.dismissing = true
		time.AfterFunc(linger, r.dismiss)
	}
	r.mu.Unlock()
	runners.Put(r)
	return wake
}

func (r *runner) dismiss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lingering != nil {
		r.lingering <- false
	}
	r.lingering, r.dismissing = nil, false
}

// stackAddress changes when the goroutine's stack grows, since that moves it.
//
//go:noinline
func stackAddress() uintptr {
	var here byte
	return uintptr(unsafe.Pointer(&here))
}
