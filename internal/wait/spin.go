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
	// maxPenalty is the most waits that go without spinning after a failed spin.
	maxPenalty = 127
)

// An Outlook is what a spinning goroutine knows about the peer it waits for.
type Outlook uint8

const (
	// Working means that the peer is running, or nothing is known.
	Working Outlook = iota
	// Waking means that the peer has been woken and does not run yet.
	Waking
	// Crowded means that other work needs the spinner's processor.
	Crowded
)

// WakingIf returns Waking if waking is true, and otherwise Working.
func WakingIf(waking bool) Outlook {
	if waking {
		return Waking
	}
	return Working
}

// A Condition is something to spin for.
type Condition interface {
	// Ready reports whether the wait is over.
	Ready() bool
	// Outlook is asked once the wait has proved not to be brief.
	Outlook() Outlook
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
	penalty, skip atomic.Int32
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
	ready, gaveWay := poll(c)
	switch penalty := s.penalty.Load(); {
	case !ready && !gaveWay:
		penalty = min(2*penalty+1, maxPenalty)
		s.penalty.Store(penalty)
		s.skip.Store(penalty)
	case ready && penalty != 0:
		s.penalty.Store(0)
	}
	return ready
}

func poll(c Condition) (ready, gaveWay bool) {
	start := Now()
	deadline := longSpin
	// The count ends the loop where the clock stands still, as under synctest.
	for range 1 << 14 {
		if c.Ready() {
			return true, false
		}
		elapsed := Now() - start
		if elapsed < briefSpin {
			continue
		}
		switch c.Outlook() {
		case Crowded:
			return false, true
		case Waking:
			deadline = min(elapsed+longSpin, wakeSpin)
		case Working:
		}
		if elapsed > deadline {
			break
		}
	}
	return false, false
}
