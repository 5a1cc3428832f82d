// Package pool is the inside of a threadpool.Pool. An [Engine] accepts, queues and counts
// tasks, and keeps the roster of workers. A [Backend] starts the workers: in this process
// (local.go), or somewhere else (request.go).
package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
)

// The errors of package threadpool.
var (
	ErrClosed    = errors.New("threadpool: the pool is closed and takes no new work")
	ErrCanceled  = fmt.Errorf("threadpool: the pool was canceled: %w", await.ErrCanceled)
	ErrQueueFull = errors.New("threadpool: the queue is full; use Submit to wait for room, or raise WithQueueSize")
)

// An entry is a place in the queue: a task, or a Map.
type entry interface {
	// run is called by the worker of this process that took it from the queue.
	run(w *worker)
	// request is the same for a worker elsewhere. It returns nil if there is nothing to send.
	request(s *Slot) *Request
	// reject is called on taking it from the queue, never to start.
	reject(err error)
}

// An Engine is the state of one pool. It holds no reference to the Pool, so that a Pool can
// be collected while its workers run.
type Engine struct {
	queue backlog

	Config   Config
	backend  Backend
	codec    Codec                 // nil if tasks stay in this process
	meters   *meters               // nil when metrics are off
	spinner  *park.Spinner         // nil unless the workers are pinned
	refills  *park.Spinner         // the same, for waits for a submitter that is waking
	lazyWake bool                  // they are pinned and there is one processor: see relay
	watched  bool                  // each task is timed or counted as it runs
	refusal  atomic.Pointer[error] // why no worker can start
	canceled atomic.Bool
	relaying atomic.Bool
	returned returned
	sweeper  sweeper
	_        [64]byte

	// tombstones counts the entries in the queue that are not waiting tasks: Maps, and tasks
	// that were withdrawn or run out of turn. The limit is raised by as many.
	tombstones atomic.Int64
	counters   counters

	mu        sync.Mutex // guards the next five; taken before a Batch's lock and the queue's
	batches   map[*Batch]struct{}
	surplus   int64 // accepted tasks less pushes
	past      tally // of the slots and batches that have ended
	dismissed bool  // the workers have been told to stop
	roster

	metersErr error // for Open to return
	changes   changes
	closed    promise.Outcome
	stopped   promise.Latch
}

// New returns an engine with no workers. The caller adds them with Resize, and then calls
// Open. codec is nil if backend's workers are in this process.
func New(cfg Config, backend Backend, codec Codec) *Engine {
	e := &Engine{Config: cfg, backend: backend, codec: codec, batches: map[*Batch]struct{}{}}
	e.all, e.abandoned, e.queue.chains = map[*Slot]struct{}{}, map[*Slot]struct{}{}, map[uint64]chain{}
	e.watched = cfg.Meters != nil || cfg.TaskTimeout > 0 || cfg.MaxTasks > 0
	e.changes.turn.Init(1, new(queue.Anyone))
	e.queue.Init(cfg.bound(0), consumer{e})
	e.metersErr = e.startMeters()
	return e
}

// Spinner implements queue.Consumer.
func (e *Engine) Spinner() *park.Spinner { return e.spinner }

// Includes implements queue.Consumer.
func (e *Engine) Includes(ctx context.Context, c *park.Caller) bool {
	if e.worker(c) != nil {
		return true
	}
	puller, _ := e.puller(ctx, c)
	return puller != nil
}

// Bound returns the most tasks that may wait.
func (e *Engine) Bound() int { return max(e.queue.Limit()-int(e.tombstones.Load()), 1) }

// Local reports whether the workers are in this process.
func (e *Engine) Local() bool { return e.codec == nil }

// Closed reports whether the pool refuses new work for good.
func (e *Engine) Closed() bool { return e.queue.Closed() }

// Closing returns a latch that opens soon after Closed has become true.
func (e *Engine) Closing() *promise.Latch { return &e.closed.Latch }

// Accepting returns why work sent under ctx would be refused, or nil.
func (e *Engine) Accepting(ctx context.Context) error {
	if e.Closed() {
		return ErrClosed
	}
	if err := e.refusal.Load(); err != nil {
		return *err
	}
	return park.Reason(ctx)
}

// Refuse counts work that is refused because of err, and returns err.
func (e *Engine) Refuse(err error) error {
	e.meters.refused(err)
	return err
}

// failQueued fails the work that has not started.
func (e *Engine) failQueued(err error) {
	for _, entry := range e.queue.Extract(func(entry) bool { return true }) {
		entry.reject(err)
	}
	for _, b := range e.openBatches() {
		b.abort(err)
	}
	for _, s := range e.slots() {
		s.worker.Recall()
		s.returned.fail(err)
	}
	e.returned.fail(err)
	e.dismissIfDrained()
}

// Close refuses new work, and has the workers stop once the accepted work is done.
func (e *Engine) Close() {
	e.queue.Close()
	e.closed.Settle(nil)
	e.Resume()
	e.dismissIfDrained()
}

// Cancel is Close, and fails the work that has not started.
func (e *Engine) Cancel() {
	e.queue.Close()
	e.closed.Settle(nil)
	e.canceled.Store(true)
	e.failQueued(ErrCanceled)
	e.Resume()
}

// Halt is Cancel, and ends the contexts of the work that has started.
func (e *Engine) Halt() {
	e.Cancel()
	for _, s := range e.slots() {
		s.worker.Halt(ErrCanceled)
	}
	for _, b := range e.openBatches() {
		b.ctx.Interrupt(ErrCanceled)
	}
}

// AwaitStop waits for the workers to stop, unless the caller is one of them.
func (e *Engine) AwaitStop(ctx context.Context) error {
	if e.Includes(ctx, park.Current()) {
		return nil
	}
	return await.Stop(ctx, &e.stopped, deadlock.SourceFunc(e.stopStuck), deadlock.ForPool)
}

func (e *Engine) addTombstones(n int) int {
	tombstones := e.tombstones.Add(int64(n))
	e.queue.AddLimit(n)
	return int(tombstones)
}

// leaveTombstone accounts for a task that is in the queue and no longer waits there. Once
// such entries are most of the queue they are cleared out, so their cost is constant on
// average and their memory is bounded.
func (e *Engine) leaveTombstone() {
	if n := e.addTombstones(1); n >= 64 && 2*n >= e.queue.Len() {
		e.clearTombstones()
	}
	e.dismissIfDrained()
}

func (e *Engine) clearTombstones() {
	e.addTombstones(-len(e.queue.Extract(func(entry entry) bool {
		if b, ok := entry.(*Batch); ok {
			return b.done.Ready()
		}
		t, ok := entry.(job)
		return ok && !t.Unstarted()
	})))
}
