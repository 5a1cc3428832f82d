package mailbox

import (
	"iter"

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
			locks.swap(0)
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
	own := f.locks.swap(0)
	resumed := f.pause(struct{}{})
	f.locks.swap(own)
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

// swap sets how many more calls of runtime.LockOSThread than of UnlockOSThread user code is
// taken to have made, and returns how many it had. The thread is held, so it stays locked.
func (l threadLocks) swap(balance int32) (was int32) {
	if l.now != nil {
		was = int32(l.now.External - l.atBase.External)
		l.now.External = l.atBase.External + uint32(balance)
	}
	return was
}

// holdThread locks the caller's locked thread so many times over that no stray call of
// runtime.UnlockOSThread can unpin it. release undoes that.
func holdThread() (release func()) {
	locks := readLocks()
	locks.swap(1 << 30)
	return func() { locks.swap(0) }
}
