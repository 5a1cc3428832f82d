package park

import (
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/osthread"
)

const (
	// pollEvery leaves the peer its cache lines for long enough to get something done.
	pollEvery = 250 * time.Nanosecond
	// briefSpin is enough for a peer that is running and about to answer.
	briefSpin = 2 * time.Microsecond
	// quickSpin is the longest wait that is worth a processor: less than a sleep costs.
	quickSpin = 10 * time.Microsecond
	// longestSpin is enough for a peer that first has to be woken.
	longestSpin = 200 * time.Microsecond
	// crowdedOut is what poll returns in place of a time, if it has made way.
	crowdedOut time.Duration = -1
)

const (
	// A quick spin earns one credit, up to maxCredit, and any other loses two.
	maxCredit = 128
	// mostRests makes the time between trials at most 2⁶ × longestSpin.
	mostRests = 6
	// mostTurnsOnOneCore is how often two sides yield to each other before one sleeps instead, so that
	// the kernel may wake it on another core. Otherwise they stay together for 10 ms or more.
	mostTurnsOnOneCore = 64
	// stillReadings ends a spin where the clock stands still, as it does under synctest.
	stillReadings = 32
)

// A Spinner decides whether a wait polls before it sleeps.
//
// Waking a pinned thread costs tens of microseconds, a hundred times more than waking a
// goroutine, so two sides that answer each other quickly do better to stay awake. A spin
// that ends within quickSpin earns credit, and one that takes longer or fails loses some.
// With no credit, waits spin only during short trials, which come ever more seldom until
// there is credit to spare again. Trials begin on the beat of the clock, so that both sides
// have theirs together.
//
// It is safe for concurrent use: a lost update only changes how long somebody spins.
type Spinner struct {
	// ForWaking says that the peer is known to be waking, so that any spin that succeeds earns
	// credit. It is set before use.
	ForWaking bool
	// Crowded, unless nil, reports whether other work is waiting for the spinner's processor. That
	// ends a spin which is not brief, at no cost in credit. It is set before use.
	Crowded func() bool

	credit     atomic.Int32
	rests      atomic.Int32 // how often the time between trials has doubled
	trial      atomic.Int64 // when the last one began, by Now
	oneCore    atomic.Int32 // how often in a row the peer has answered as soon as it was given this core
	displacing atomic.Bool  // a goroutine from displace has yet to run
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
	if s.oneCore.Load() >= mostTurnsOnOneCore {
		s.oneCore.Store(1)
		return false
	}
	took, ready := s.poll(goal, start)
	switch {
	case took == crowdedOut:
		return false
	case !ready || took > quickSpin && !s.ForWaking:
		credit -= 2
	case credit == maxCredit:
		return true // two busy sides write nothing here
	default:
		if credit++; credit == maxCredit/8 {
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
	if beat := longestSpin << rests; rests > 0 && (since < beat/2 || now%beat > longestSpin/2) {
		return false
	}
	s.trial.Store(int64(now))
	s.rests.Store(min(rests+2, mostRests))
	return true
}

func (s *Spinner) poll(goal Goal, start time.Duration) (took time.Duration, ready bool) {
	next := pollEvery // the caller has just looked
	for readings := 0; took < longestSpin && (took > 0 || readings < stillReadings); readings++ {
		if took >= next {
			if goal.Ready() || (took > 2*briefSpin || s.oneCore.Load() > 0) && s.yield(goal) {
				return took, true
			}
			if took > briefSpin {
				if s.Crowded != nil && s.Crowded() {
					return crowdedOut, false
				}
				s.displace()
			}
			next = took + pollEvery
		}
		took = Now() - start
	}
	return took, false
}

// displace helps a peer that the spinner has just woken. Go keeps that as the next goroutine
// to run here, out of other processors' reach for 50 µs, until a new one takes its place.
func (s *Spinner) displace() {
	if !s.displacing.Load() && !s.displacing.Swap(true) {
		go s.displacing.Store(false)
	}
}

// yield helps a peer whose thread the kernel has put on this very core, and reports whether
// it answered at once.
func (s *Spinner) yield(goal Goal) bool {
	start := Now()
	osthread.Yield()
	away := Now() - start
	answered := away < quickSpin && goal.Ready()
	if answered && away > briefSpin/2 {
		s.oneCore.Add(1)
	} else if s.oneCore.Load() != 0 {
		s.oneCore.Store(0)
	}
	return answered
}
