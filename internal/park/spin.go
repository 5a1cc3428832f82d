package park

import (
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/osthread"
)

const (
	// briefSpin is enough for a peer that is running and about to answer.
	briefSpin = 2 * time.Microsecond
	// quickSpin is the longest wait that is worth a processor: less than a sleep costs.
	quickSpin = 15 * time.Microsecond
	// longestSpin is enough for a peer that first has to be woken.
	longestSpin = 200 * time.Microsecond
	// mostRests makes the time between trials at most 2⁶ × longestSpin.
	mostRests = 6
	// maxPolls ends a spin where the clock stands still, as it does under synctest.
	maxPolls = 1 << 12
)

// What a spin does to a Spinner's credit, and the most that it can have.
const (
	quickGain = 1
	slowLoss  = 2
	failLoss  = 4
	maxCredit = 16
)

// A Spinner decides whether a wait polls before it sleeps.
//
// Waking a pinned thread costs tens of microseconds, a hundred times more than waking a
// goroutine, so two sides that answer each other quickly do better to stay awake. A spin
// that ends within quickSpin earns credit, and one that takes longer or fails loses some.
// With no credit, waits spin only during short trials, which come ever more seldom until the
// credit has been full again. Trials begin on the beat of the clock, so that both sides have
// theirs together.
//
// It is safe for concurrent use: a lost update only changes how long somebody spins.
type Spinner struct {
	credit atomic.Int32
	rests  atomic.Int32 // how often the time between trials has doubled
	trial  atomic.Int64 // when the last one began, by Now
}

// Spin reports whether goal became ready while it polled. A nil Spinner never polls.
func (s *Spinner) Spin(goal Goal) bool {
	if s == nil {
		return false
	}
	start, credit := Now(), s.credit.Load()
	if credit == 0 && !s.onTrial(start) {
		return false
	}
	took, ready := poll(goal, start)
	switch {
	case !ready:
		credit -= failLoss
	case took > quickSpin:
		credit -= slowLoss
	case credit == maxCredit:
		return true // two busy sides write nothing here
	default:
		if credit += quickGain; credit == maxCredit {
			s.rests.Store(0)
		}
	}
	s.credit.Store(max(credit, 0))
	return ready
}

// onTrial reports whether a Spinner with no credit may spin now.
func (s *Spinner) onTrial(now time.Duration) bool {
	since, rests := now-time.Duration(s.trial.Load()), s.rests.Load()
	if since < longestSpin {
		return true
	}
	if beat := longestSpin << rests; since < beat/2 || now%beat > longestSpin/2 && rests > 0 {
		return false
	}
	s.trial.Store(int64(now))
	s.rests.Store(min(rests+2, mostRests))
	return true
}

func poll(goal Goal, start time.Duration) (took time.Duration, ready bool) {
	displaced := false
	for polls := 0; polls < maxPolls && took < longestSpin; polls++ {
		if goal.Ready() {
			return took, true
		}
		if took > briefSpin {
			// The peer is not running. If the spinner has just woken it, Go keeps it as the next
			// to run here, out of other processors' reach for 50 µs, until a new goroutine takes
			// that place. And the kernel may have put its thread on this very core.
			if !displaced {
				displaced = true
				go func() {}()
			}
			osthread.Yield()
		}
		took = Now() - start
	}
	return took, false
}
