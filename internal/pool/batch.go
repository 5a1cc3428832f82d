package pool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/wait"
)

// Items is the typed side of a Batch.
type Items interface {
	// Run runs the items from r.At up to end, advancing r.At past each that
	// succeeds. It returns early if one fails, or if r.Stopped.
	Run(ctx context.Context, r *Runner, end int) error
}

// A Batch is the tasks of one Map, as a single entry in the queue. A worker that
// takes the entry puts it back for the next worker, and becomes a Runner.
type Batch struct {
	engine *Engine
	items  Items
	size   int
	sent   time.Duration
	ctx    context.Context
	cancel context.CancelCauseFunc
	stop   atomic.Bool // start no more items
	_      [56]byte

	cursor atomic.Int64 // the first item that no runner has claimed
	_      [56]byte

	mu      sync.Mutex // guards the rest; taken after the engine's, before a runner's
	runners []*Runner
	queued  bool
	left    tally // of the runners that have left
	failure error // why stop was set
	index   int   // of the item that failed, or -1
	done    promise.Core
}

// RunBatch runs n items and waits until none is running. If one fails it returns
// its index and error; for any other error the index is -1.
func (e *Engine) RunBatch(ctx context.Context, items Items, n int) (int, error) {
	b := &Batch{engine: e, items: items, size: n, index: -1, sent: e.Cargo(nil).Sent}
	b.done.Producer = b
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	defer b.cancel(nil)
	if err := b.offer(true); err != nil {
		return -1, err
	}
	e.Queue.Items.Muster(n) // side by side, rather than each waking the next
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() { b.Abort(wait.Reason(ctx)) })()
	}

	defer b.close() // also if an item that runs on this stack calls runtime.Goexit
	b.await()
	if b.left.succeeded == int64(n) {
		return -1, nil
	}
	return b.index, b.failure
}

// await returns when no item is running. In a cycle it gives up those not yet started.
func (b *Batch) await() {
	if err := b.done.Wait(context.Background(), wait.ForPool); err != nil {
		b.Abort(err)
		b.done.Outlast()
	}
}

// close waits for the running items, and moves the counts to the engine.
func (b *Batch) close() {
	b.await()
	e := b.engine
	e.mu.Lock()
	delete(e.batches, b)
	t := b.tally()
	t.canceled, t.pending = t.pending, 0
	e.closedOut.add(t)
	b.items = nil // an entry may still be queued
	e.mu.Unlock()
	e.Drained()
}

// offer puts the batch in the queue, unless it is there. The first time, that
// accepts all of its tasks.
func (b *Batch) offer(first bool) error {
	e := b.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	b.mu.Lock()
	queued := b.queued
	b.queued = true
	b.mu.Unlock()
	if queued {
		return nil
	}
	mode := queue.Continued
	if first {
		mode = queue.Overflow
	}
	if e.Queue.TryPush(b, mode) != nil {
		return ErrClosed
	}
	e.addGhosts(1)
	e.surplus--
	if first {
		e.surplus += int64(b.size)
		e.batches[b] = struct{}{}
	}
	return nil
}

func (e *Engine) openBatches() []*Batch {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.batches))
}

// Run is called by the worker that took the batch from the queue.
func (b *Batch) Run(c *pinned.Cell) {
	c.Tenant().(*worker).setWorking()
	b.engine.addGhosts(-1)
	b.mu.Lock()
	b.queued = false
	b.mu.Unlock()
	b.join(c, true)
}

// Assist has a worker that called Map on its own pool run items too.
func (b *Batch) Assist(party *wait.Party, _ promise.Need) bool {
	if w := b.engine.worker(party); w != nil && w.booted {
		b.join(&w.cell, false)
	}
	return false
}

// Stuck implements promise.Producer.
func (b *Batch) Stuck(stuck wait.Probe) bool {
	b.mu.Lock()
	runners := slices.Clone(b.runners)
	b.mu.Unlock()
	if len(runners) == 0 {
		return b.engine.Crew.Stuck(stuck)
	}
	return slices.ContainsFunc(runners, func(r *Runner) bool { return stuck(r.Cell.Party()) })
}

// Crowded implements promise.Producer.
func (b *Batch) Crowded(waited time.Duration) bool { return b.engine.Crew.Crowded(waited) }

// Spinner implements promise.Producer.
func (b *Batch) Spinner() *wait.Spinner { return b.engine.Spinner() }

// Abort starts no more items, because of err.
func (b *Batch) Abort(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure == nil && !b.done.Ready() {
		b.failure = err
		b.stop.Store(true)
	}
	b.finishIfIdle()
}

// fail is Abort for an item's own error, and tells the running items too.
func (b *Batch) fail(index int, err error) {
	b.mu.Lock()
	if b.failure == nil {
		b.failure, b.index = err, index
		b.stop.Store(true)
	}
	b.mu.Unlock()
	b.cancel(err)
}

// finishIfIdle is called with mu held.
func (b *Batch) finishIfIdle() {
	if len(b.runners) == 0 && (b.failure != nil || b.left.succeeded == int64(b.size)) {
		b.done.Fail(nil)
	}
}

func (b *Batch) tally() tally {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.left
	var running int64
	for _, r := range b.runners {
		r.mu.Lock()
		t.succeeded += r.succeeded
		if r.busy {
			running++
		}
		r.mu.Unlock()
	}
	t.pending = int64(b.size) - t.succeeded - t.failed - running
	return t
}
