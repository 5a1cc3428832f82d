package pool

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
)

// A Task is one submitted call. Its promise's holder decides its fate: whoever
// starts it runs it, and whoever withdraws it fails it.
type Task interface {
	pinned.Job
	Core() *promise.Core
	// Origin returns the context that it was submitted under.
	Origin() context.Context
	// Drop lets go of the argument of a task that was withdrawn.
	Drop()
}

// Cargo returns what a task that is about to be admitted has to carry.
func (e *Engine) Cargo(receipt *deepcopy.Receipt) promise.Cargo {
	if e.meters == nil {
		return promise.Cargo{Receipt: receipt}
	}
	return promise.Cargo{Receipt: receipt, Sent: wait.Now()}
}

// Begin starts, for party, a task that has been taken from the queue. It reports
// false if the task is not to run.
func (e *Engine) Begin(t Task, party *wait.Party) bool {
	if err := wait.Reason(t.Origin()); err != nil {
		e.Reject(t, err)
		return false
	}
	if !t.Core().Start(party) {
		e.addGhosts(-1)
		return false
	}
	return true
}

// Enter unloads a task that has started, and returns the time for Finish.
func (e *Engine) Enter(c *promise.Core, party *wait.Party) (started time.Duration) {
	cargo := c.Unload()
	promise.Deliver(cargo.Receipt, party)
	if e.meters == nil {
		return 0
	}
	return e.meters.began(cargo.Sent)
}

// Finish counts a task that has run. It reports whether the caller is to publish
// the outcome, which it is not if the task was canceled meanwhile.
func (e *Engine) Finish(c *promise.Core, l *Ledger, started time.Duration, err error) bool {
	if e.meters != nil {
		e.meters.ended(started)
	}
	_, ok := c.Claim()
	if ok {
		l.count(err)
	}
	return ok
}

// Reject fails a task that has been taken from the queue and not started.
func (e *Engine) Reject(t Task, err error) {
	if t.Core().Withdraw() {
		e.discard(t, err)
	} else {
		e.addGhosts(-1)
	}
}

// Withdraw fails a task that is in the queue, and reports whether it still was.
func (e *Engine) Withdraw(t Task, err error) bool {
	if !t.Core().Withdraw() {
		return false
	}
	e.leaveGhost()
	e.discard(t, err)
	return true
}

func (e *Engine) discard(t Task, err error) {
	t.Drop()
	promise.Forsake(t.Core().Unload().Receipt)
	e.canceled.Add(1)
	t.Core().Publish(err)
}

// Abort fails a task that has no outcome yet, queued or running.
func (e *Engine) Abort(t Task, err error) {
	if e.Withdraw(t, err) {
		return
	}
	if _, ok := t.Core().Claim(); ok {
		e.canceled.Add(1)
		t.Core().Publish(err)
	}
}

// Spinner returns the record of whether spinning for this pool's tasks pays.
func (e *Engine) Spinner() *wait.Spinner {
	if e.Shipper != nil {
		return nil
	}
	return &e.awaits
}

// Steal starts a queued task out of turn, for a worker that waits for it, and
// reports whether party is to run it.
//
// A worker runs only the very task that it waits for. That is safe, as it is no
// more than a function call; any other task might wait for the one beneath it.
// And it is enough: a task that is not queued is running on another worker, which
// does the same.
func (e *Engine) Steal(t Task, party *wait.Party, need promise.Need) bool {
	w := e.worker(party)
	if w == nil || !w.booted {
		return false
	}
	// A worker is idle beside a queued task only for as long as it takes to notice.
	for need == promise.Wary && t.Core().Unstarted() && w.crew.anyIdle() {
		time.Sleep(10 * time.Microsecond)
	}
	if err := wait.Reason(t.Origin()); err != nil {
		e.Withdraw(t, err)
		return false
	}
	if !t.Core().Start(party) {
		return false
	}
	e.leaveGhost()
	return true
}

func (e *Engine) addGhosts(n int) int {
	ghosts := e.ghosts.Add(int64(n))
	e.Queue.AddLimit(n)
	return int(ghosts)
}

// leaveGhost accounts for a task that is in the queue and no longer waits there.
// Once such entries are most of the queue they are cleared out, so their cost is
// constant on average and their memory is bounded.
func (e *Engine) leaveGhost() {
	if ghosts := e.addGhosts(1); ghosts < 64 || 2*ghosts < e.Queue.Len() {
		return
	}
	e.addGhosts(-len(e.Queue.Extract(func(job pinned.Job) bool {
		t, ok := job.(Task)
		return ok && !t.Core().Unstarted()
	})))
	e.Drained()
}
