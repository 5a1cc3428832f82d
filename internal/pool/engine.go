// Package pool is the inside of a threadpool.Pool. An [Engine] accepts, queues
// and counts tasks, and a [Crew] runs them: on threads, or somewhere else.
package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/wait"
)

// The errors of package threadpool.
var (
	ErrClosed    = errors.New("threadpool: the pool is closed and takes no new work")
	ErrCanceled  = fmt.Errorf("threadpool: the pool was canceled: %w", promise.ErrCanceled)
	ErrQueueFull = errors.New("threadpool: the queue is full; use Submit to wait for room, or raise WithQueueSize")
)

// A Crew takes tasks from an Engine's queue and runs them. It is the one seam
// between a pool and where its tasks run.
type Crew interface {
	// Workers returns how many tasks it runs at once.
	Workers() int
	// Crowded reports whether the crew needs the processor of a caller that spins for it.
	Crowded(time.Duration) bool
	// Stuck reports whether none of it will ever take another task: see wait.Goal.
	Stuck(wait.Probe) bool
	// Alter starts hire workers and, only if they all boot, lets go of those past the
	// first keep. It returns the ends of those. Calls do not overlap.
	Alter(ctx context.Context, keep, hire int) ([]*promise.Core, error)
	// Halt ends the contexts of the tasks that are running.
	Halt(cause error)
	// Dismiss is called once, when the pool is closed and nothing is queued. The
	// crew finishes what it is running, stops, and calls Engine.Stopped.
	Dismiss()
}

// An Engine is the state of one pool. It holds no reference to the Pool, so that
// a Pool can be collected while its workers run.
type Engine struct {
	// Queue holds Tasks and *Batches. A crew that finds it empty and closed calls
	// Drained.
	Queue queue.Queue[pinned.Job]

	Config  Config
	Crew    Crew
	Shipper Shipper               // the Crew again, if its tasks leave the process
	meters  *meters               // nil when metrics are off
	refusal atomic.Pointer[error] // why no worker can start
	revoked atomic.Bool           // by Cancel
	sweeper sweeper
	awaits  wait.Spinner
	_       [64]byte

	// ghosts counts entries in Queue that are not waiting tasks: batches, and
	// tasks that were withdrawn or run out of turn. The limit is raised by as many.
	ghosts           atomic.Int64
	canceled         atomic.Int64
	panics, restarts atomic.Int64

	mu        sync.Mutex // guards the next six, and is taken before Queue's locks
	ledgers   map[*Ledger]struct{}
	batches   map[*Batch]struct{}
	closedOut tally // of ledgers and batches that have ended
	surplus   int64 // accepted tasks less pushes
	series    int
	dismissed bool

	changes changes
	stopped promise.Core
}

// NewEngine returns an engine for that many workers. The caller sets its Crew
// and then calls Open.
func NewEngine(cfg Config, workers int) *Engine {
	e := &Engine{Config: cfg, ledgers: map[*Ledger]struct{}{}, batches: map[*Batch]struct{}{}}
	e.changes.turn.Init(1, nil)
	e.Queue.Init(cfg.bound(workers), (*consumer)(e))
	return e
}

// consumer is the crew, which is set after the queue is.
type consumer Engine

func (c *consumer) Stuck(stuck wait.Probe) bool { return c.Crew.Stuck(stuck) }

// handOver is what it costs for a submitter to give its processor to a worker and get
// it back, with some to spare.
const handOver = 100 * time.Microsecond

// Crowded holds on to the processor while a whole queue would drain in less than
// handOver, since the workers would then run dry before the submitter was back.
func (c *consumer) Crowded(waited time.Duration) bool {
	return waited > handOver/time.Duration((*Engine)(c).Bound()) && c.Crew.Crowded(waited)
}

// Resized moves the default bound on the queue along with the number of workers.
func (e *Engine) Resized(from, to int) { e.Queue.AddLimit(e.Config.bound(to) - e.Config.bound(from)) }

// Bound returns the most tasks that may wait.
func (e *Engine) Bound() int { return max(e.Queue.Limit()-int(e.ghosts.Load()), 1) }

// Accepting returns why work sent under ctx would be refused, or nil.
func (e *Engine) Accepting(ctx context.Context) error {
	if e.Queue.Closed() {
		return ErrClosed
	}
	if err := e.refusal.Load(); err != nil {
		return *err
	}
	return wait.Reason(ctx)
}

// Admit queues t. If the queue is full it waits, or returns ErrQueueFull if block
// is false. The pool's own workers never wait, since only they can make room.
func (e *Engine) Admit(ctx context.Context, t Task, block bool) error {
	err := e.Queue.TryPush(t, queue.Bounded)
	if err == queue.ErrFull { //nolint:errorlint // never wrapped
		if !block {
			return ErrQueueFull
		}
		if party := wait.Current(); e.worker(party) != nil {
			err = e.Queue.TryPush(t, queue.Overflow)
		} else {
			err = e.Queue.Push(ctx, party, t)
		}
	}
	if err == queue.ErrClosed { //nolint:errorlint // never wrapped
		return ErrClosed
	}
	if err == nil && ctx != context.Background() {
		e.armSweeper()
	}
	return err
}

// SetRefusal refuses new work with err, until it is called with nil.
func (e *Engine) SetRefusal(err error) {
	if err == nil {
		e.refusal.Store(nil)
	} else {
		e.refusal.Store(&err)
	}
}

// FailQueued fails the work that has not started. The caller then calls Drained,
// holding no lock.
func (e *Engine) FailQueued(err error) {
	for _, job := range e.Queue.Extract(func(pinned.Job) bool { return true }) {
		if t, ok := job.(Task); ok {
			e.Reject(t, err)
		} else {
			e.addGhosts(-1)
		}
	}
	for _, b := range e.openBatches() {
		b.Abort(err)
	}
	if e.Shipper != nil {
		e.Shipper.Recall(err)
	}
}

// Close refuses new work, and has the crew stop once the accepted work is done.
func (e *Engine) Close() {
	e.Queue.Close()
	e.Drained()
}

// Cancel is Close, and fails the work that has not started.
func (e *Engine) Cancel() {
	e.Queue.Close()
	e.revoked.Store(true)
	e.FailQueued(ErrCanceled)
	e.Drained()
}

// Canceled reports whether Cancel has been called.
func (e *Engine) Canceled() bool { return e.revoked.Load() }

// Halt is Cancel, and ends the contexts of the work that has started.
func (e *Engine) Halt() {
	e.Cancel()
	e.Crew.Halt(ErrCanceled)
	for _, b := range e.openBatches() {
		b.cancel(ErrCanceled)
	}
}

// Drained dismisses the crew if the pool is closed and has nothing left to start.
func (e *Engine) Drained() {
	if !e.Queue.Closed() {
		return
	}
	e.mu.Lock()
	dismiss := !e.dismissed && len(e.batches) == 0 && e.series == 0 && e.Queue.Len() == 0
	e.dismissed = e.dismissed || dismiss
	e.mu.Unlock()
	if dismiss {
		e.Crew.Dismiss()
	}
}

// Stopped is the crew's word that all of it has stopped.
func (e *Engine) Stopped() {
	e.meters.close()
	e.stopped.Fail(nil)
}

// AwaitStop waits for the crew to stop, unless the caller is one of it.
func (e *Engine) AwaitStop(ctx context.Context) error {
	if e.worker(wait.Current()) != nil {
		return nil
	}
	return e.stopped.WaitOut(ctx, wait.ForPool)
}
