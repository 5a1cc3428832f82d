package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// A worker is the tenant of one cell. Its mailbox has its own system messages,
// and draws user messages from the pool's queue only when it is free to run one,
// which is why no task is ever stuck behind a long one.
type worker struct {
	cell   pinned.Cell
	crew   *threads
	engine *Engine
	ledger *Ledger

	started promise.Core // the outcome of the first boot
	gone    promise.Core
	serving atomic.Bool // it has its turn among the crew: see threads
	woken   atomic.Bool // it is owed a turn, task or no task: see Wake
	working atomic.Bool // it has started a task since it last found the queue empty
	place   wait.Link   // in the queue's Line

	dismissed bool // it is off the roster; guarded by the crew's mu

	// The rest belongs to the worker's thread.
	enlisted bool
	booted   bool
	restarts pinned.Restarts
}

// worker returns party as one of e's workers, or nil.
func (e *Engine) worker(party *wait.Party) *worker {
	if c := pinned.Of(party); c != nil {
		if w, ok := c.Tenant().(*worker); ok && w.engine == e {
			return w
		}
	}
	return nil
}

// WorkerIn returns the engine and the ledger of the worker in c.
func WorkerIn(c *pinned.Cell) (*Engine, *Ledger) {
	w := c.Tenant().(*worker)
	return w.engine, w.ledger
}

func (w *worker) stuck(stuck wait.Probe) bool { return stuck(w.cell.Party()) }

// Wake gets the worker a turn even if the queue is empty by then. One that the Line has
// woken counts as looking until it leaves, and one that has just begun to serve has yet
// to join.
func (w *worker) Wake() {
	w.woken.Store(true)
	w.cell.Wake()
}

func (w *worker) leaveLine() {
	if w.woken.Load() {
		w.woken.Store(false)
	}
	if w.enlisted {
		w.enlisted = false
		w.engine.Queue.Items.Leave(&w.place)
	}
}

func (w *worker) Next() any {
	w.leaveLine()
	if !w.serving.Load() {
		return nil
	}
	q := &w.engine.Queue
	var job pinned.Job
	if !q.TryPop(&job) {
		w.working.Store(false)
		w.engine.Drained()
		return nil
	}
	q.PassOn()
	return job
}

// BeginIn is Begin for the worker in c, which has taken t from the queue.
func BeginIn(c *pinned.Cell, t Task) bool {
	w := c.Tenant().(*worker)
	if !w.engine.Begin(t, c.Party()) {
		return false
	}
	w.setWorking()
	return true
}

func (w *worker) setWorking() {
	if !w.working.Load() {
		w.working.Store(true)
	}
}

func (w *worker) Ready() bool {
	return w.woken.Load() || w.serving.Load() && w.engine.Queue.HasItem()
}

// Crowded is true when the workers that are awake hold every processor, since then
// nobody can be submitting.
func (w *worker) Crowded(time.Duration) bool { return w.crew.awake() >= wait.Procs() }

func (w *worker) Idle() bool {
	if !w.serving.Load() {
		return false
	}
	q := &w.engine.Queue
	if q.Items.Spin(&w.cell) {
		return true
	}
	q.Trim(4096)
	w.enlisted = true
	q.Items.Enlist(&w.place, true) // the worker that ran last has the warmest caches
	return false
}

func (w *worker) Boot(context.Context) error { return nil }

func (w *worker) Booted(err error) {
	w.booted = err == nil
	if w.restarts.Booted(err); w.started.Fail(err) {
		return
	}
	if w.restarts.BootFailures() == bootAttempts {
		slog.Error("cloister: a worker cannot restart, and keeps trying", "in", w.cell.String(), "error", err)
	}
	if err == nil || w.restarts.BootFailures() >= bootAttempts {
		w.crew.setBroken(w, err)
	}
}

// bootAttempts is how often in a row a worker's bootloader fails before the pool
// stops counting on that worker. It goes on trying.
const bootAttempts = 5

func (w *worker) Supervise(f pinned.Failure) pinned.Verdict {
	policy := w.engine.Config.Policy
	if f.Boot && w.started.Err() != nil {
		return pinned.Verdict{Directive: supervision.Stop}
	}
	// After a Goexit the thread is only kept for as long as it takes to close the locals.
	var ex *supervision.RemoteException
	if !f.Boot && errors.As(f.Err, &ex) && ex.RemoteClass() != supervision.GoexitClass && w.cell.Decide(policy, ex) == supervision.Resume {
		return pinned.Verdict{Directive: supervision.Resume}
	}
	w.engine.CountRestart()
	return pinned.Verdict{Directive: supervision.Restart, Delay: w.restarts.Next(policy.Backoff)}
}

func (w *worker) Retire(bool) {
	w.booted = false
	w.leaveLine()
	w.engine.Queue.PassOn()
	w.engine.Drained() // it may have taken the last task
}

func (w *worker) Stopped() {}

func (w *worker) Gone() {
	w.started.Fail(ErrClosed)
	w.engine.CloseLedger(w.ledger)
	w.crew.leave(w)
	w.gone.Fail(nil)
}

func (w *worker) Post(msg any) { w.cell.DeadLetter(msg) }

func (w *worker) Len() int { return w.engine.Queue.Len() }
