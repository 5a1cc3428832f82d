package park

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/osthread"
)

// A Caller is code that runs one step at a time and that others can wait for: a worker,
// a thread, an actor, or a goroutine on which Cloister runs users' functions.
type Caller struct {
	deadlock.Node
	Sharer Sharer // nil unless it is on a shared thread
}

// A Sharer lets the other callers on a thread run while one of them waits.
type Sharer interface {
	// CanSuspend reports whether Suspend may be called here. If not, the wait holds
	// up the neighbours.
	CanSuspend() bool
	// Suspend runs the neighbours until done reports true.
	Suspend(done func() bool)
	// Wake makes Suspend call done again.
	Waker
}

// MaySpin reports whether c, which may be nil, can spin without holding up a neighbour.
func (c *Caller) MaySpin() bool { return c == nil || c.Sharer == nil }

// A Slot says which Caller is running on a goroutine. Only that goroutine uses it.
type Slot struct {
	Caller *Caller
	Runner any // whatever gives callers their turns here
}

// The table finds a Slot by a goroutine's id, or by a pinned thread's id negated. An id
// has one place, and goes to the overflow map if another holds that. A goroutine looks up
// only its own id, so the slot of a place that it holds needs no lock.
var (
	table [4096]struct {
		id       atomic.Int64
		overflow atomic.Int32 // how many ids of this place are in the map
		slot     *Slot
	}
	overflow sync.Map // id → *Slot
	threads  atomic.Int32
)

func place(id int64) uint64 { return uint64(id) % uint64(len(table)) }

func (s *Slot) register(id int64) {
	if p := &table[place(id)]; p.id.CompareAndSwap(0, id) {
		p.slot = s
	} else {
		p.overflow.Add(1)
		overflow.Store(id, s)
	}
}

func unregister(id int64) {
	if p := &table[place(id)]; p.id.Load() == id {
		p.slot = nil
		p.id.Store(0)
	} else {
		overflow.Delete(id)
		p.overflow.Add(-1)
	}
}

func lookup(id int64) *Slot {
	p := &table[place(id)]
	if p.id.Load() == id {
		return p.slot
	}
	if p.overflow.Load() > 0 {
		if s, ok := overflow.Load(id); ok {
			return s.(*Slot)
		}
	}
	return nil
}

// Enter makes s the Slot of the calling goroutine, until it calls Leave.
func (s *Slot) Enter() { s.register(goid.Get()) }

// Leave undoes Enter.
func (*Slot) Leave() { unregister(goid.Get()) }

// EnterThread makes s the Slot of every goroutine on the calling thread, which is locked.
// The others there are coroutines of iter.Pull, which act for the code that pulls them.
func (s *Slot) EnterThread() {
	threads.Add(1)
	s.register(-int64(osthread.ID()))
}

// LeaveThread undoes EnterThread.
func (*Slot) LeaveThread() {
	unregister(-int64(osthread.ID()))
	threads.Add(-1)
}

// Runner returns the Runner of the calling goroutine's Slot, or nil.
func Runner() any {
	if s := lookup(goid.Get()); s != nil {
		return s.Runner
	}
	return nil
}

// Current returns the Caller whose code is calling, or nil on any other goroutine.
func Current() *Caller {
	id := goid.Get()
	s := lookup(id)
	if s == nil && threads.Load() > 0 {
		s = lookupThread(id)
	}
	if s == nil {
		return nil
	}
	return s.Caller
}

// outsiders remembers goroutines that are not on a pinned thread, which takes a system call to
// find out. They stay so, since the runtime lets no goroutine join a locked thread.
var outsiders [len(table)]atomic.Int64

// lookupThread returns the Slot of the thread that the calling goroutine, id, is on.
func lookupThread(id int64) *Slot {
	known := &outsiders[place(id)]
	if known.Load() == id {
		return nil
	}
	// The goroutine could otherwise be moved off the thread whose id it has just
	// read, and that thread be pinned, before the look-up.
	runtime.LockOSThread()
	s := lookup(-int64(osthread.ID()))
	runtime.UnlockOSThread()
	if s == nil {
		known.Store(id)
	}
	return s
}
