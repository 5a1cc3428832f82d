package graph

import (
	"sync"
	"unsafe"
)

const (
	// maxDepth is how many references a walker follows by recursion before it
	// queues the rest.
	maxDepth = 32
	// maxPasses bounds the retries on a value that keeps changing. One that
	// holds still takes at most two passes.
	maxPasses = 8
)

var walkers = sync.Pool{New: func() any { return new(walker) }}

// A walker holds the state of one transfer.
type walker struct {
	// State of the current pass.
	seen    coverage
	regions regionLog
	queue   []task
	waiters []waiter
	depth   int
	inKey   bool   // the value being filled is about to be hashed
	methods int    // copy methods in progress
	overlap bool   // references overlapped, so this pass's result is void
	revived bool   // a weak pointer was left nil although its target travels
	err     *Error // the first refusal; nothing more is copied once it is set
	at      *step  // the current path; nil unless this pass looks for a refusal

	receivers map[heldValue]bool // of the copy methods in progress

	// What earlier passes have learned.
	blocks []block
	alive  map[weakTarget]bool
	moves  moveLog
	errors errorGraph

	header sliceWords // scratch for allocate
	roots  [8]any     // of *root[T]
}

// A task is memory that has been allocated and still has to be filled.
type task struct {
	plan     *plan
	dst, src unsafe.Pointer
	n        int // how many values, or one of the constants below
	at       *step
}

const (
	single  = -1 // one value, which a path does not index
	entries = -2 // dst and src are maps
)

// count returns how many values n stands for.
func count(n int) int {
	if n == single {
		return 1
	}
	return n
}

// transfer fills the zero value at dst from src.
func (w *walker) transfer(p *plan, dst, src unsafe.Pointer) (*Receipt, error) {
	for passes := 1; ; passes++ {
		w.pass(p, dst, src)
		if w.err != nil {
			return nil, w.locate(p, dst, src)
		}
		if !w.overlap && !w.revived {
			return w.moves.commit(), nil
		}
		if passes == maxPasses {
			w.refuse(p.typ, &unstableRule)
		} else if w.overlap || len(w.blocks) > 0 {
			w.mergeOverlaps()
		}
		if w.err != nil {
			w.err.Path = rootName(p, src)
			return nil, w.err
		}
		w.endPass()
		setZero(p, dst)
	}
}

func (w *walker) pass(p *plan, dst, src unsafe.Pointer) {
	w.fill(p, dst, src)
	w.drain(0)
	if len(w.waiters) > 0 {
		w.settleWeak()
	}
}

// schedule runs a task now if the stack is shallow, and otherwise queues it.
func (w *walker) schedule(p *plan, dst, src unsafe.Pointer, n int) {
	if w.depth >= maxDepth || w.inKey {
		w.queue = append(w.queue, task{p, dst, src, n, w.at})
		return
	}
	w.depth++
	if n == single && w.at == nil {
		w.execute(p.ops, dst, src) // the commonest case, two calls sooner
	} else {
		w.run(p, dst, src, n)
	}
	w.depth--
}

func (w *walker) run(p *plan, dst, src unsafe.Pointer, n int) {
	switch n {
	case single:
		w.fill(p, dst, src)
	case entries:
		w.fillMap(p, dst, src)
	default:
		w.fillRun(p, dst, src, n)
	}
}

// drain runs queued tasks until only the first keep remain.
func (w *walker) drain(keep int) {
	at := w.at
	for len(w.queue) > keep && w.err == nil {
		last := len(w.queue) - 1
		t := w.queue[last]
		w.queue[last] = task{}
		w.queue = w.queue[:last]
		w.at = t.at
		w.run(t.plan, t.dst, t.src, t.n)
	}
	w.at = at
}

func (w *walker) endPass() {
	w.seen.reset()
	w.regions.reset()
	if cap(w.queue) > 0 {
		w.queue = recycle(w.queue)
	}
	w.waiters = nil
	w.depth, w.methods = 0, 0
	w.inKey, w.overlap, w.revived = false, false, false
	w.err, w.at = nil, nil
}

// release undoes the moves of a transfer that did not commit, lets go of both
// sides' memory, and returns w to the pool.
func (w *walker) release() {
	w.moves.abort()
	w.endPass()
	w.errors.reset()
	w.blocks, w.alive, w.receivers = nil, nil, nil
	walkers.Put(w)
}
