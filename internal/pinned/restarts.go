package pinned

import (
	"time"

	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// bootBackoff spaces the attempts of start-up code that keeps failing, under a
// policy that has no backoff. Unlike a bad message, it would fail in a tight loop.
var bootBackoff = supervision.Backoff{Min: 5 * time.Millisecond, Max: time.Second}

// Restarts is the record from which a restart's delay follows.
type Restarts struct {
	inRow, bootFailures int32
	born                time.Duration
}

// Booted records the outcome of an incarnation's start-up.
func (r *Restarts) Booted(err error) {
	if r.born = wait.Now(); err == nil {
		r.bootFailures = 0
	} else {
		r.bootFailures++
	}
}

// BootFailures returns how many start-ups in a row have failed.
func (r *Restarts) BootFailures() int { return int(r.bootFailures) }

// Next records a restart and returns its delay.
func (r *Restarts) Next(b supervision.Backoff) time.Duration {
	if b == (supervision.Backoff{}) {
		if r.bootFailures == 0 {
			return 0
		}
		return bootBackoff.Delay(int(r.bootFailures) - 1)
	}
	if wait.Now()-r.born > b.Max {
		r.inRow = 0
	}
	r.inRow = min(r.inRow+1, 64)
	return b.Delay(int(r.inRow) - 1)
}
