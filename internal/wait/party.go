package wait

import (
	"context"
	"runtime"
	"sync"

	"github.com/cloister-go/cloister/internal/osthread"
)

// A Party is a worker, thread or actor: code that runs one step at a time on a
// pinned thread, and that others can wait for.
type Party struct {
	Owner  Owner
	Sharer Sharer // nil on a thread of its own

	edge *edge // what it is blocked on; guarded by graph
}

// An Owner is the rest of a Party, as the packages below it see it.
type Owner interface {
	// String names the party in errors.
	String() string
	// Context ends when the party's running code should give up.
	Context() context.Context
	// Adopt makes the party answer for d.
	Adopt(d Duty)
}

// A Duty is a promise that has moved to a party and must not outlive it.
type Duty interface {
	// Abandon breaks the promise, unless it has been kept or passed on.
	Abandon()
	// Discharged reports whether Abandon would do nothing.
	Discharged() bool
}

// A Sharer lets the other parties on a thread run while one of them waits.
type Sharer interface {
	// Wake makes Suspend test its condition again.
	Waker
	// Suspend runs the neighbours until done reports true.
	Suspend(done func() bool)
}

// MaySpin reports whether p, which may be nil, can spin without holding up a
// neighbour.
func (p *Party) MaySpin() bool { return p == nil || p.Sharer == nil }

// A Seat records which party runs on a pinned thread. Only that thread uses it.
type Seat struct {
	Party *Party
	id    uint64
}

// No other goroutine runs on a locked thread, so its id identifies the caller.
var seats sync.Map // thread id → *Seat

// Take registers the calling thread, which is locked.
func (s *Seat) Take() {
	s.id = osthread.ID()
	seats.Store(s.id, s)
}

// Vacate undoes Take.
func (s *Seat) Vacate() { seats.Delete(s.id) }

// Current returns the party whose code is calling, or nil on an ordinary
// goroutine. It costs a system call.
func Current() *Party {
	// An ordinary goroutine could otherwise be moved off the thread whose id it has
	// just read, and that thread be pinned, before the look-up.
	runtime.LockOSThread()
	s, ok := seats.Load(osthread.ID())
	runtime.UnlockOSThread()
	if !ok {
		return nil
	}
	return s.(*Seat).Party
}
