package pool

import (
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
		b.fail(r.At, err)
	}
	defer func() { r.leave(failed) }()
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
	b, meters := r.batch, r.batch.engine.meters
	end, ok := r.step()
	if ok && b.unstarted() {
		_ = b.enqueue(false)
	}
	for ; ok; end, ok = r.step() {
		if b.ctx.Err() != nil {
			b.abort(park.Reason(&b.ctx))
			break
		}
		started := meters.began(b.sent)
		err := b.items.Run(&b.ctx, r, end)
		if meters.ended(started); err != nil {
			return err
		}
	}
	return nil
}

// step moves At to the next few items, and returns where they end.
func (r *Runner) step() (end int, ok bool) {
	for !r.Stopped() {
		size := 1
		if r.batch.engine.meters == nil { // they time each item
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
	b, now := r.batch, park.Now()
	if r.chunk > 0 && r.mayLeave && (r.worker.box.Signaled() || now-r.joined > batchTurn && b.engine.queue.Len() > 1) {
		_ = b.enqueue(false)
		return false
	}
	fits := int(time.Duration(r.chunk) * chunkTime / max(now-r.claimed, 1))
	r.chunk, r.claimed = max(min(fits, 4*r.chunk, 1<<16), 1), now

	// Under the lock, so that a thief who finds the cursor used up sees the chunk.
	r.mu.Lock()
	end := int(b.cursor.Add(int64(r.chunk)))
	r.next, r.end = min(end-r.chunk, b.size), min(end, b.size)
	got := r.next < r.end
	r.mu.Unlock()
	return got || r.steal()
}

// steal takes the later half of what some other runner has left.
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

// unstarted reports whether another runner would find an item.
func (b *Batch) unstarted() bool {
	if b.cursor.Load() < int64(b.size) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.runners, func(r *Runner) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.next < r.end
	})
}

func (r *Runner) leave(failed int64) {
	b := r.batch
	b.leave(func() { b.runners = slices.DeleteFunc(b.runners, func(other *Runner) bool { return other == r }) },
		tally{succeeded: r.succeeded + int64(r.At-r.from), failed: failed})
}
