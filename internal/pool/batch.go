package pool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/supervision"
)

// Items is the typed side of a Batch.
type Items interface {
	// Prepare is called first if the items are to run in this process.
	Prepare() error
	// Run runs the items from r.At up to end, advancing r.At past each that succeeds. It
	// returns early if one fails, or if r.Stopped.
	Run(ctx context.Context, r *Runner, end int) error
	// Code returns the CodeOf the function.
	Code() uintptr
	// Call returns what a Codec needs of item i: the function, and pointers to the
	// argument and to the place of the result.
	Call(i int) (fn, arg, result any)
}

// A Batch is the tasks of one Map, as a single entry in the queue. A worker that takes the
// entry puts it back for the next worker. Then it becomes a Runner or, if it is elsewhere,
// gets one item as a Request.
type Batch struct {
	engine *Engine
	items  Items
	size   int
	code   uintptr // of the function
	sent   time.Duration
	ctx    taskctx.Context
	stop   atomic.Bool // start no more items
	_      [56]byte

	cursor atomic.Int64 // the first item that nobody has claimed

	mu       sync.Mutex // guards the rest; taken after the engine's, before a runner's
	runners  []*Runner
	leftover []span // that runners claimed, and left when their workers retired
	requests int    // that are out
	queued   bool
	past     tally // of the runners and requests that have ended
	failure  error // why stop was set
	index    int   // of the item that failed, or -1
	done     promise.Outcome
}

// RunBatch runs n items and waits until none is running. If one fails it returns its index
// and error; for any other error the index is -1.
func (e *Engine) RunBatch(ctx context.Context, items Items, n int) (int, error) {
	if e.Local() {
		if err := items.Prepare(); err != nil {
			return -1, err
		}
	}
	if n == 0 {
		return -1, nil
	}
	b := &Batch{engine: e, items: items, size: n, code: items.Code(), index: -1, sent: e.meters.now()}
	b.ctx.Init(ctx)
	defer b.ctx.Finish()
	if err := b.enqueue(true); err != nil {
		return -1, e.Refuse(err)
	}
	e.queue.Items.WakeN(min(n, e.queue.Parallel))
	defer b.close(ctx) // also if an item that runs on this stack calls runtime.Goexit
	b.await(ctx)
	if b.past.succeeded == int64(n) {
		return -1, nil
	}
	return b.index, b.failure
}

// await returns when no item is running. If the wait is to end sooner, it gives up the
// items that have not started.
func (b *Batch) await(ctx context.Context) {
	if err := await.Until(ctx, &b.done.Latch, b, deadlock.ForPool); err != nil {
		b.abort(err)
		await.Outlast(&b.done.Latch, b)
	}
}

// close waits for the running items, and moves the counts to the engine.
func (b *Batch) close(ctx context.Context) {
	b.await(ctx)
	e := b.engine
	e.mu.Lock()
	delete(e.batches, b)
	t := b.tally()
	t.canceled, t.pending = t.pending, 0
	e.past.add(t)
	b.items = nil // an entry may still be queued
	e.mu.Unlock()
	e.meters.completed(tally{canceled: t.canceled})
	e.dismissIfDrained()
}

// enqueue puts the batch in the queue, unless it is there. The first time, that accepts all
// of its tasks, and only then can it fail.
func (b *Batch) enqueue(first bool) error {
	e := b.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if b.setQueued(true) {
		return nil
	}
	mode := queue.Continued
	if first {
		mode = queue.Overflow
	}
	e.addTombstones(1)
	if e.queue.TryPush(b, mode) != nil {
		e.addTombstones(-1)
		return ErrClosed
	}
	if e.surplus--; first {
		e.surplus += int64(b.size)
		e.batches[b] = struct{}{}
	}
	return nil
}

func (b *Batch) setQueued(queued bool) (was bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was, b.queued = b.queued, queued
	return was
}

func (e *Engine) openBatches() []*Batch {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.batches))
}

// reject leaves the failure to failQueued, which aborts every batch.
func (b *Batch) reject(error) {
	b.engine.addTombstones(-1)
	b.setQueued(false)
}

func (b *Batch) run(w *worker) {
	b.reject(nil)
	w.setBusy(true)
	b.join(w, true)
}

func (b *Batch) request(*Slot) *Request {
	b.reject(nil)
	r := &Request{ctx: &b.ctx, work: b, sent: b.sent}
	b.mu.Lock()
	r.index = int(b.cursor.Add(1)) - 1
	open := b.failure == nil && r.index < b.size
	if open {
		b.requests++
	}
	if b.mu.Unlock(); !open {
		return nil
	}
	if r.index+1 < b.size {
		_ = b.enqueue(false)
	}
	var err error
	fn, arg, _ := b.items.Call(r.index)
	fault.Run(func() { r.Payload, err = b.engine.codec.Encode(fn, arg) }, func(ex *supervision.RemoteException) { err = ex })
	if err != nil {
		b.endRequest(r, err)
		return nil
	}
	return r
}

func (b *Batch) finishRequest(r *Request, data []byte, err error) {
	if err == nil {
		_, _, result := b.items.Call(r.index)
		err = r.decode(data, result)
	}
	b.engine.meters.ended(r.began)
	b.endRequest(r, err)
}

func (b *Batch) endRequest(r *Request, err error) {
	if err != nil {
		b.fail(r.index, err)
	}
	b.engine.meters.completed(tallyOf(err))
	b.leave(func() { b.requests-- }, tallyOf(err))
}

func (b *Batch) expireRequest(r *Request, err error) { b.fail(r.index, err) }

func (b *Batch) withdrawRequest(_ *Request, err error) {
	b.abort(err)
	b.leave(func() { b.requests-- }, tally{})
}

// leave counts the items of a runner or a request, which remove takes off the batch.
func (b *Batch) leave(remove func(), ended tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	remove()
	b.past.add(ended)
	b.finishIfIdle()
}

// Queued implements await.Inliner: a worker that waits for a Map of its own pool runs items too.
func (b *Batch) Queued(caller *park.Caller, _ int) (await.Job, bool) {
	if w := b.engine.worker(caller); b.Unstarted() && (w != nil && w.running || b.engine.mayBePulled(caller)) {
		return b, true
	}
	return nil, false
}

// Offer implements await.Job. A Map outlasts its running items whoever runs them, so the
// mode makes no difference.
func (b *Batch) Offer(ctx context.Context, caller *park.Caller, _ await.Mode) {
	if w := b.engine.worker(caller); w == nil {
		b.offerPulled(ctx, caller)
	} else {
		b.join(w, false)
	}
}

// Stuck implements deadlock.Source.
func (b *Batch) Stuck(search *deadlock.Search) bool {
	b.mu.Lock()
	workers := make([]*worker, len(b.runners))
	for i, r := range b.runners {
		workers[i] = r.worker
	}
	b.mu.Unlock()
	if len(workers) == 0 {
		return b.engine.Stuck(search)
	}
	return deadlock.Any(search, workers)
}

// Spinner is that of the pool.
func (b *Batch) Spinner() *park.Spinner { return b.engine.spinner }

// abort starts no more items, because of err.
func (b *Batch) abort(err error) { b.stopAt(-1, err) }

// fail is abort for an item's own error, and tells the running items too.
func (b *Batch) fail(index int, err error) {
	if ended := park.Reason(&b.ctx); ended != nil {
		b.abort(ended) // which is what the item has noticed
	} else {
		b.stopAt(index, err)
	}
	b.ctx.Cancel(err)
}

func (b *Batch) stopAt(index int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure == nil && !b.done.Ready() {
		b.failure, b.index = err, index
		b.stop.Store(true)
	}
	b.finishIfIdle()
}

// finishIfIdle is called with mu held.
func (b *Batch) finishIfIdle() {
	if len(b.runners)+b.requests == 0 && (b.failure != nil || b.past.succeeded == int64(b.size)) {
		b.done.Settle(nil)
	}
}

func (b *Batch) tally() tally {
	b.mu.Lock()
	defer b.mu.Unlock()
	t, running := b.past, int64(b.requests)
	for _, r := range b.runners {
		r.mu.Lock()
		if t.succeeded += r.succeeded; r.busy {
			running++
		}
		r.mu.Unlock()
	}
	t.pending = int64(b.size) - t.succeeded - t.failed - running
	return t
}
