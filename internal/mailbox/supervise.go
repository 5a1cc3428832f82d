package mailbox

import (
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/supervision"
)

// Decide asks policy about ex. A policy that panics is reported. That, and an answer that
// is no directive, mean Stop.
func (m *Mailbox) Decide(policy supervision.Policy, ex *supervision.RemoteException) supervision.Directive {
	if policy.Decide == nil {
		return supervision.Restart
	}
	directive := supervision.Stop
	m.Isolate("the policy of ", func() { directive = policy.Decide(ex) })
	if directive < supervision.Restart || directive > supervision.Escalate {
		return supervision.Stop
	}
	return directive
}

// Isolate calls fn on another goroutine and waits for it, so that not even a Goexit reaches
// the mailbox. It reports a failure under role and the mailbox's name, and returns false.
func (m *Mailbox) Isolate(role string, fn func()) (returned bool) {
	var over promise.Latch
	g := await.NewGoroutine(role + m.String())
	g.Go(func() {
		defer over.Open()
		fault.Run(func() { fn(); returned = true }, func(ex *supervision.RemoteException) { m.reporter.Report(role+m.String(), ex) })
	})
	await.Outlast(&over, g)
	return returned
}

// startBackoff spaces the attempts of start-up code that keeps failing, under a policy that
// has no backoff. Unlike a bad message, it would fail in a tight loop.
var startBackoff = supervision.Backoff{Min: 5 * time.Millisecond, Max: time.Second}

// Restarts is the record from which a restart's delay follows.
type Restarts struct {
	inRow, failedStarts int32
	born                time.Duration
}

// Started records whether an incarnation started.
func (r *Restarts) Started(ok bool) {
	if r.born = park.Now(); ok {
		r.failedStarts = 0
	} else {
		r.failedStarts++
	}
}

// FailedStarts returns how many starts in a row have failed.
func (r *Restarts) FailedStarts() int { return int(r.failedStarts) }

// Next records a restart and returns its delay.
func (r *Restarts) Next(b supervision.Backoff) time.Duration {
	if b == (supervision.Backoff{}) {
		if r.failedStarts == 0 {
			return 0
		}
		return startBackoff.Delay(int(r.failedStarts) - 1)
	}
	if park.Now()-r.born > b.Max {
		r.inRow = 0
	}
	r.inRow = min(r.inRow+1, 64)
	return b.Delay(int(r.inRow) - 1)
}
