package park

import (
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/osthread"
)

const (
	// quickSpin is the longest wait that is worth a processor.
	quickSpin = 5 * time.Microsecond
	// longestSpin is enough for a peer that first has to be woken.
	longestSpin = 200 * time.Microsecond
	// longestRest is the most waits in a row that go without spinning.
	longestRest = 1024
	// maxPolls ends a spin where the clock stands still, as it does under synctest.
	maxPolls = 1 << 12
)

// What a spin does to a Spinner's credit, and the most that it can have.
const (
	quickGain = 1
	slowLoss  = 2
	failLoss  = 4
	maxCredit = 8
)

// A Spinner decides whether a wait polls before it sleeps.
//
// Waking a pinned thread costs tens of microseconds, a hundred times more than waking a
// goroutine, so two sides that answer each other quickly do better to stay awake. Both
// share one Spinner, and follow one rule. A spin that ends within quickSpin earns credit,
// and one that takes longer or fails loses some. When the credit is gone nobody spins for a
// number of waits, four times as many each time, until the credit has been full again.
//
// It is safe for concurrent use: a lost update only changes how long somebody spins.
type Spinner struct {
	// credit is what is left if it is positive, and else minus the waits still to rest.
	credit atomic.Int32
	rest   atomic.Int32 // the length of the last rest
}

// Spin reports whether goal became ready while it polled. A nil Spinner never polls.
func (s *Spinner) Spin(goal Goal) bool {
	if s == nil {
		return false
	}
	credit := s.credit.Load()
	if credit < 0 {
		s.credit.Store(credit + 1)
		return false
	}
	if credit == 0 {
		credit = failLoss // enough for one try
	}
	took, ready := poll(goal)
	switch {
	case !ready:
		credit -= failLoss
	case took > quickSpin:
		credit -= slowLoss
	case credit == maxCredit:
		return true // two busy sides write nothing here
	default:
		if credit += quickGain; credit == maxCredit {
			s.rest.Store(0)
		}
	}
	if credit <= 0 {
		rest := min(4*s.rest.Load()+4, longestRest)
		s.rest.Store(rest)
		credit = -rest
	}
	s.credit.Store(credit)
	return ready
}

func poll(goal Goal) (took time.Duration, ready bool) {
	start := Now()
	for polls := 0; polls < maxPolls && took < longestSpin; polls++ {
		if goal.Ready() {
			return took, true
		}
		if took > quickSpin {
			osthread.Yield() // the kernel may have put the peer on this very core
		}
		took = Now() - start
	}
	return took, false
}
