package pool

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/supervision"
)

const (
	// chunkTime is how much work a runner claims from the shared cursor at once.
	chunkTime = 16 * time.Microsecond
	// stepsPerChunk and maxStep size what a runner takes from its own chunk at
	// once, which is all that a slow item can hold up. Items that take more than
	// about 125 ns go one by one.
	stepsPerChunk = 64
	maxStep       = 32
	// batchTurn is how long a runner keeps its worker while other work is queued.
	batchTurn = time.Millisecond
)

// A Runner is one worker's part in a Batch. It claims chunks in input order,
// sized by how long the last one took, and works through each in small steps.
// When the cursor runs out it steals what another runner has not stepped into.
type Runner struct {
	// At is the item being run.
	At int

	worker   *worker
	stop     *atomic.Bool // the batch's
	batch    *Batch
	from     int // where the current step began
	chunk    int
	claimed  time.Duration // when the current chunk was
	joined   time.Duration
	mayLeave bool
	limit    *timeLimit  // of the item being run
	left     atomic.Bool // it has been counted out of the batch

	mu        sync.Mutex // guards the rest
	next, end int        // the part of its chunk that it has not stepped into
	succeeded int64      // before from
	busy      bool
	_         [32]byte
}

// Stopped reports whether the batch is to start no more items.
func (r *Runner) Stopped() bool { return r.stop.Load() }

// Caller returns the worker, for States to be delivered to.
func (r *Runner) Caller() *park.Caller { return r.worker.caller }

// join runs items on w until none is left or, if mayLeave, other work needs w.
func (b *Batch) join(w *worker, mayLeave bool) {
	if b.done.Ready() { // as it often is for the second worker of a short Map
		return
	}
	r := &Runner{worker: w, batch: b, stop: &b.stop, mayLeave: mayLeave, joined: park.Now()}
	b.mu.Lock()
	if b.failure != nil || b.done.Ready() {
		b.mu.Unlock()
		return
	}
	b.runners = append(b.runners, r)
	b.mu.Unlock()

	var failed int64
	fail := func(err error) {
		failed = 1
		b.fail(r.At, cmp.Or(r.limit.stop(), err))
	}
	defer func() { r.leave(r.At, failed) }()
	if mayLeave {
		w.runner = r
		defer func() { w.runner = nil }()
		w.show(b.code, r.joined)
	}
	defer w.reenter(w.box.Enter(&b.ctx))
	w.labels.apply(&b.ctx)
	w.box.Guard(func() {
		if err := r.run(); err != nil {
			fail(err)
		}
	}, func(ex *supervision.RemoteException) {
		w.CountPanic()
		w.box.Fail(ex)
		fail(ex)
	})
}

func (r *Runner) run() error {
	b := r.batch
	end, ok := r.step()
	if ok && b.Unstarted() {
		_ = b.enqueue(false)
	}
	for ; ok; end, ok = r.step() {
		if b.ctx.Err() != nil {
			b.abort(park.Reason(&b.ctx))
			break
		}
		var err error
		if b.engine.watched {
			err = r.runWatched()
		} else {
			err = b.items.Run(&b.ctx, r, end)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runWatched runs one item, as a task that is timed and counted.
func (r *Runner) runWatched() error {
	b, meters, items := r.batch, r.batch.engine.meters, r.batch.items
	started := meters.began(b.sent)
	r.limit = r.worker.startLimit(r)
	err := items.Run(&b.ctx, r, r.from+1)
	if late := r.limit.stop(); late != nil {
		r.At, err = r.from, late
	}
	meters.ended(started)
	meters.completed(tally{succeeded: int64(r.At - r.from)})
	r.worker.countTask()
	return err
}

// expire and abandon implement limited, for a step of one item.
func (r *Runner) expire(err error) { r.batch.fail(r.from, err) }
func (r *Runner) abandon()         { r.leave(r.from, 1) }

// step moves At to the next few items, and returns where they end.
func (r *Runner) step() (end int, ok bool) {
	for !r.Stopped() {
		size := 1
		if !r.batch.engine.watched {
			size = min(max(r.chunk/stepsPerChunk, 1), maxStep)
		}
		r.mu.Lock()
		r.succeeded += int64(r.At - r.from)
		r.At, r.from = r.next, r.next
		r.next = min(r.next+size, r.end)
		end, r.busy = r.next, r.next > r.At
		r.mu.Unlock()
		if end > r.At {
			return end, true
		}
		if !r.claim() {
			break
		}
	}
	return 0, false
}

// claim gets a runner whose chunk is used up another, and reports whether it did.
func (r *Runner) claim() bool {
	b, q, now := r.batch, &r.batch.engine.queue, park.Now()
	if r.chunk > 0 && r.mayLeave && (r.worker.box.Signaled() || now-r.joined > batchTurn && q.Len() > 1 || q.outranks(r.worker.Slot)) {
		_ = b.enqueue(false)
		return false
	}
	first := r.chunk == 0
	fits := int(time.Duration(r.chunk) * chunkTime / max(now-r.claimed, 1))
	r.chunk, r.claimed = max(min(fits, 4*r.chunk, 1<<16), 1), now
	if r.mayLeave {
		r.worker.show(b.code, now)
	}
	if first && r.takeLeftover() { // those items come before the cursor's
		return true
	}

	// Under the lock, so that a thief who finds the cursor used up sees the chunk.
	r.mu.Lock()
	end := int(b.cursor.Add(int64(r.chunk)))
	r.next, r.end = min(end-r.chunk, b.size), min(end, b.size)
	got := r.next < r.end
	r.mu.Unlock()
	return got || r.takeLeftover() || r.steal()
}

// A span is the items from next up to end.
type span struct{ next, end int }

// takeLeftover takes what a runner has left behind.
func (r *Runner) takeLeftover() bool {
	b := r.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	n := len(b.leftover) - 1
	if n < 0 {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next, r.end, b.leftover = b.leftover[n].next, b.leftover[n].end, b.leftover[:n]
	return true
}

// steal takes the later half of what some other runner has still to do.
func (r *Runner) steal() bool {
	b := r.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, other := range b.runners {
		other.mu.Lock()
		end := other.end
		other.end -= (other.end - other.next + 1) / 2
		next := other.end
		other.mu.Unlock()
		if next < end {
			r.mu.Lock()
			r.next, r.end = next, end
			r.mu.Unlock()
			return true
		}
	}
	return false
}

// Unstarted reports whether another runner would find an item.
func (b *Batch) Unstarted() bool {
	if b.stop.Load() {
		return false
	}
	if b.cursor.Load() < int64(b.size) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.leftover) > 0 || slices.ContainsFunc(b.runners, func(r *Runner) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.next < r.end
	})
}

// leave counts the items before at, and gives the batch back those that a retiring worker has not
// reached. Only the first call counts.
func (r *Runner) leave(at int, failed int64) {
	if r.left.Swap(true) {
		return
	}
	b := r.batch
	unfinished := failed == 0 && r.stop == retired
	b.engine.meters.completed(tally{failed: failed})
	b.leave(func() {
		b.runners = slices.DeleteFunc(b.runners, func(other *Runner) bool { return other == r })
		if unfinished && at < r.end {
			b.leftover = append(b.leftover, span{at, r.end})
		}
	}, tally{succeeded: r.succeeded + int64(at-r.from), failed: failed})
	if unfinished && b.Unstarted() {
		_ = b.enqueue(false)
	}
}
