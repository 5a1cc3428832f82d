package wait

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// briefSpin covers a peer that is running and about to act.
	briefSpin = 2 * time.Microsecond
	// longSpin is about what parking and waking a locked goroutine costs, so a
	// spin that fails at most doubles the price of the wait.
	longSpin = 25 * time.Microsecond
	// wakeSpin covers a peer that first has to be woken.
	wakeSpin = 200 * time.Microsecond
	// Each brief spin that succeeds has saved a park, and earns the next ones this
	// much longer, so that an interrupt does not put a busy pair to sleep.
	creditSpin = time.Microsecond
	maxCredit  = 300
	// maxPenalty is the most waits that go without spinning after a failed spin.
	maxPenalty = 127
	// maxPolls ends a spin where the clock stands still, as it does under synctest.
	maxPolls = 1 << 13
)

// A Condition is something to spin for.
type Condition interface {
	// Ready reports whether the wait is over.
	Ready() bool
	// Crowded reports whether other work needs the spinner's processor. It is asked
	// once the wait has proved not to be brief, and told how long that has been.
	Crowded(time.Duration) bool
}

var epoch = time.Now()

// Now reads the monotonic clock.
func Now() time.Duration { return time.Since(epoch) }

// procs caches GOMAXPROCS, which takes a global lock to read. Every park
// refreshes it.
var procs atomic.Int32

func init() { refreshProcs() }

// Procs returns GOMAXPROCS as it recently was.
func Procs() int { return int(procs.Load()) }

func refreshProcs() {
	if n := int32(runtime.GOMAXPROCS(0)); n != procs.Load() {
		procs.Store(n)
	}
}

// A Spinner polls a condition for as long as that has recently been worth it.
// Each failure doubles the number of waits that go straight to parking, and one
// success forgives them all. It is safe for concurrent use: a lost update only
// changes how long somebody spins.
type Spinner struct {
	// record is the credit earned if it is positive, and else minus the penalty.
	record, skip atomic.Int32
	// cramped is true if the peer last answered as soon as it was given this core.
	// A kernel can keep the two on one core for milliseconds.
	cramped atomic.Bool
}

// Spin reports whether c became ready while it polled. A nil Spinner never polls.
func (s *Spinner) Spin(c Condition) bool {
	if s == nil || procs.Load() < 2 {
		return false
	}
	if s.skip.Load() > 0 {
		s.skip.Add(-1)
		return false
	}
	record := s.record.Load()
	credit := max(record, 0)
	switch took, end := s.poll(c, longSpin+time.Duration(credit)*creditSpin); {
	case end == crowdedOut:
		return false
	case end == timedOut:
		penalty := min(2*max(-record, 0)+1, maxPenalty)
		s.record.Store(-penalty)
		s.skip.Store(penalty)
		return false
	case took > longSpin:
		s.record.Store(max(credit-int32((took-longSpin)/creditSpin), 0))
	case record < maxCredit:
		s.record.Store(credit + 1)
	}
	return true
}

type ending uint8

const (
	succeeded ending = iota
	crowdedOut
	timedOut
)

func (s *Spinner) poll(c Condition, limit time.Duration) (elapsed time.Duration, _ ending) {
	if s.cramped.Load() && s.yield(c) {
		return 0, succeeded
	}
	start, kicked := Now(), false
	for range maxPolls {
		if c.Ready() {
			return elapsed, succeeded
		}
		if elapsed = Now() - start; elapsed < briefSpin {
			continue
		}
		if c.Crowded(elapsed) {
			return elapsed, crowdedOut
		}
		if waking.Load() > 0 {
			if !kicked {
				kicked = true
				kick()
			}
			limit = max(limit, min(elapsed+longSpin, wakeSpin))
		}
		if elapsed > longSpin && !s.yield(c) && elapsed > limit {
			break
		}
	}
	return elapsed, timedOut
}

// kick helps a goroutine that the caller has woken to another processor. The runtime
// keeps it as the next to run here, expecting the caller to block, and the others
// leave it there for 50 µs or more. Starting a goroutine takes that place from it.
func kick() {
	if procs.Load() > 1 {
		go func() {}()
	}
}

// Pause lets d pass without sleeping or touching shared memory, if there is another
// processor to make use of it.
func Pause(d time.Duration) {
	if procs.Load() < 2 {
		return
	}
	// The count ends the loop where the clock stands still.
	for i, until := d/4, Now()+d; i > 0 && Now() < until; {
		i--
	}
}
