package mailbox

import (
	"iter"
	"runtime"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
)

// A fiber is a second stack on a pinned thread: an iter.Pull coroutine, which stays on the
// thread that made it.
type fiber struct {
	locks threadLocks
	next  func() (struct{}, bool)
	stop  func()
	pause func(struct{}) bool
}

// goexited takes the place of a Goexit, which iter.Pull would repeat on the stack that
// resumed the fiber.
type goexited struct{}

func newFiber(slot *park.Slot, locks threadLocks, body func(*fiber)) *fiber {
	f := &fiber{locks: locks}
	f.next, f.stop = iter.Pull(func(pause func(struct{}) bool) {
		f.pause = pause
		slot.Enter()
		returned := false
		defer func() {
			slot.Leave()
			locks.restore()
			if bug := recover(); bug != nil {
				panic(bug)
			} else if !returned {
				panic(goexited{})
			}
		}()
		body(f)
		returned = true
	})
	return f
}

// resume runs the fiber until it yields, returns or calls runtime.Goexit.
func (f *fiber) resume() {
	defer func() {
		if v := recover(); v != nil && v != (goexited{}) {
			panic(v)
		}
	}()
	f.next()
}

// yield goes back to the stack that resumed the fiber, and reports false if that has
// stopped it instead of resuming it again.
func (f *fiber) yield() bool {
	extra := f.locks.restore()
	resumed := f.pause(struct{}{})
	for range extra {
		runtime.LockOSThread()
	}
	return resumed
}

// threadLocks tracks how often the thread has been locked. The runtime aborts if that
// differs between the making of a fiber and any switch.
type threadLocks struct {
	now    *osthread.LockCounts // nil if it cannot be known
	atBase osthread.LockCounts
}

func readLocks() threadLocks {
	l := threadLocks{now: osthread.Locks()}
	if l.now != nil {
		l.atBase = *l.now
	}
	return l
}

// inCallback reports whether C code has called back into Go, which is a lock that cannot
// be undone.
func (l threadLocks) inCallback() bool { return l.now != nil && l.now.Internal != l.atBase.Internal }

// restore undoes the user's calls of runtime.LockOSThread, and returns how many there were.
func (l threadLocks) restore() (extra int) {
	for ; l.now != nil && l.now.External > l.atBase.External; extra++ {
		runtime.UnlockOSThread()
	}
	return extra
}
