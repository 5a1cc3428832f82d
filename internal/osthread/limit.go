package osthread

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
)

// ErrLimit reports that the Go runtime or the operating system does not allow that many
// more threads.
var ErrLimit = errors.New("too many OS threads")

// slack is how many threads can be reserved between two readings of the limits. Those are
// slow to read, and the runtime's only by replacing it for a moment.
const slack = 16

var budget struct {
	sync.Mutex
	reserved int
	running  int // of those
	allowed  int // what reserved may reach without another reading
}

// Reserve sets n threads aside. The caller gives each back with Release.
func Reserve(n int) error {
	budget.Lock()
	defer budget.Unlock()
	if n > budget.allowed-budget.reserved {
		free, limit := freeThreads()
		if n > free {
			return fmt.Errorf("%w: %d wanted, %d left of %s", ErrLimit, n, max(free, 0), limit)
		}
		budget.allowed = budget.reserved + min(free, n+slack)
	}
	budget.reserved += n
	return nil
}

// freeThreads returns how many more threads can be reserved, and under which limit.
func freeThreads() (free int, limit string) {
	// The rest of the program needs threads too: to run goroutines, to sit in system
	// calls, and to cover ours while they exit.
	headroom := func(limit int) int { return limit/10 + 2*runtime.GOMAXPROCS(0) + 8 }

	own := debug.SetMaxThreads(math.MaxInt32)
	debug.SetMaxThreads(own)
	free = own - headroom(own) - budget.reserved
	limit = fmt.Sprintf("the runtime's %d; use fewer, or raise the limit with debug.SetMaxThreads", own)
	for _, l := range systemLimits(own) {
		if left := l.free - headroom(max(min(l.free, own), 0)) - (budget.reserved - budget.running); left < free {
			free, limit = left, fmt.Sprintf("the %d of %s; use fewer, or raise that", l.limit, l.name)
		}
	}
	return free, limit
}

// A systemLimit is a limit of the operating system's, and what is left of it.
type systemLimit struct {
	name        string
	limit, free int
}

// Release gives back n reserved threads.
func Release(n int) {
	budget.Lock()
	defer budget.Unlock()
	budget.reserved -= n
	budget.allowed = min(budget.allowed, budget.reserved+slack)
}

// Reserved returns how many threads are reserved.
func Reserved() int {
	budget.Lock()
	defer budget.Unlock()
	return budget.reserved
}

func countRunning(delta int) {
	budget.Lock()
	defer budget.Unlock()
	budget.running += delta
}
