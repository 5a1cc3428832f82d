package process

import (
	"runtime"
	"time"

	"github.com/cloister-go/cloister/internal/park"
)

// spinTime is about what it costs to put a process to sleep and wake it again, so a spin
// that fails at most doubles the price of a wait.
const spinTime = 50 * time.Microsecond

// canSpin is false where the other process could not run meanwhile.
var canSpin = runtime.NumCPU() > 1

// A spinner polls for the other process before it sleeps, for as long as that pays. Each
// failure doubles the number of waits that go straight to sleep, and a success forgives all.
type spinner struct{ penalty, skip int }

const maxPenalty = 63

// spin reports whether ready became true.
func (s *spinner) spin(ready func() bool) bool {
	if s.skip > 0 || !canSpin {
		s.skip--
		return false
	}
	// The count ends the loop where the clock stands still, as it does under synctest.
	for polls, until := spinTime, park.Now()+spinTime; polls > 0 && park.Now() < until; polls -= 10 {
		if ready() {
			s.penalty = 0
			return true
		}
	}
	s.skip, s.penalty = s.penalty, min(2*s.penalty+1, maxPenalty)
	return false
}
