package deepcopy

import (
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// maxDepth is how many references a walker follows by recursion before it queues
// the rest.
const maxDepth = 32

var walkers = sync.Pool{New: func() any { return new(walker) }}

// A walker holds the state of one transfer.
type walker struct {
	walk.State
	root   task
	call   call
	recopy bool // the source is a copy that Cloister has kept to itself

	// State of the current pass.
	tree      bool // see tree.go
	queue     []task
	waiters   []waiter
	depth     int
	inKey     bool               // the value being filled is about to be hashed
	inUse     bool               // it is reached from a function that was given to Use
	methods   int                // copy methods in progress
	receivers map[heldValue]bool // of those methods
	text      textArena
	standIns  map[heldValue]error // nil for an error that can be copied
	trial     *walker             // see canCopy

	// What earlier passes have learned.
	moves        moveLog
	errors       errorGraph
	replace      replacement
	copiedErrors bool // an error that a stand-in could replace had to be copied

	heap  layout.Allocator
	batch batch
	hints [8]hint // by the ID of the root's plan
}

// A hint is what the last transfer of a type has taught. It affects only speed.
type hint struct {
	text     int // bytes of short strings and other small pointer-free data
	skipTree int // transfers to go before the next tree pass
}

// A task is memory that has been allocated and still has to be filled.
type task struct {
	plan     *plan
	dst, src unsafe.Pointer
	n        int // how many values, or walk.Single, or entries
	at       *walk.Step
}

// entries is the n of a task whose dst and src are maps.
const entries = -2

// transfer fills the zero value at dst from src.
func (w *walker) transfer(p *plan, dst, src unsafe.Pointer) (*Receipt, error) {
	w.root = task{plan: p, dst: dst, src: src}
	hint := &w.hints[p.ID%uint32(len(w.hints))]
	w.text.hint, w.tree = hint.text, hint.skipTree == 0
	for w.Run(w, p.Go); w.Err != nil && w.copiedErrors && w.replace < replaceAll; w.Run(w, p.Go) {
		w.replace++
		w.moves.abort()
		w.Forget()
		w.Restart()
	}
	if hint.skipTree > 0 {
		hint.skipTree--
	} else if !w.tree {
		hint.skipTree = treeBackoff
	}
	if hint.text = w.text.total + w.text.used; w.Err != nil {
		w.Forget() // a path through a block would not be the sender's
		return nil, w.Locate(w, &p.Type, src)
	}
	return w.moves.commit(), nil
}

// Pass implements walk.Walker.
func (w *walker) Pass() bool {
	if w.call.src != nil {
		w.copyCall()
	}
	w.fill(w.root.plan, w.root.dst, w.root.src)
	if w.Err == &notATree {
		w.Restart()
		return w.Pass()
	}
	w.drain(0)
	if len(w.waiters) > 0 {
		w.settleWeak()
	}
	w.Again = w.Again || w.text.long.Overlap
	return true
}

// Restart implements walk.Walker.
func (w *walker) Restart() {
	w.endPass()
	w.root.plan.Zero(w.root.dst)
}

// schedule runs a task now if the stack is shallow, and otherwise queues it.
func (w *walker) schedule(p *plan, dst, src unsafe.Pointer, n int) {
	if w.depth >= maxDepth || w.inKey {
		if w.tree {
			w.leaveTree()
		}
		w.queue = append(w.queue, task{p, dst, src, n, w.At})
		return
	}
	w.depth++
	if n == walk.Single && w.At == nil {
		w.execute(p.ops, dst, src) // the commonest case, two calls sooner
	} else {
		w.run(p, dst, src, n)
	}
	w.depth--
}

func (w *walker) run(p *plan, dst, src unsafe.Pointer, n int) {
	switch n {
	case walk.Single:
		w.fill(p, dst, src)
	case entries:
		w.fillMap(p, dst, src)
	default:
		w.fillRun(p, dst, src, n)
	}
}

// drain runs queued tasks until only the first keep remain.
func (w *walker) drain(keep int) {
	at := w.At
	for len(w.queue) > keep && w.Err == nil {
		last := len(w.queue) - 1
		t := w.queue[last]
		w.queue[last] = task{}
		w.queue = w.queue[:last]
		w.At = t.at
		w.run(t.plan, t.dst, t.src, t.n)
	}
	w.At = at
}

func (w *walker) endPass() {
	w.EndPass()
	if cap(w.queue) > 0 {
		w.queue = walk.Recycle(w.queue)
	}
	w.text.endPass()
	w.waiters, w.standIns = nil, nil
	w.endTrial()
	w.depth, w.methods = 0, 0
	w.inKey, w.inUse, w.tree = false, false, false
	w.batch.release()
}

// release undoes the moves of a transfer that did not commit, lets go of both
// sides' memory, and returns w to the pool.
func (w *walker) release() {
	w.moves.abort()
	w.text.forget()
	w.endPass()
	w.errors.reset()
	w.Forget()
	w.root, w.call, w.receivers = task{}, call{}, nil
	w.replace, w.copiedErrors = replaceNone, false
	walkers.Put(w)
}
