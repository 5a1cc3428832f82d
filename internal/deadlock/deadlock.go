// Package deadlock finds and breaks cycles of waits.
//
// A [Node] is something that can wait and be waited for, such as an actor. While it
// sleeps it publishes a [Wait], and those are the edges of the wait-for graph.
//
// No cycle is missed, because a node publishes its wait and then reads the others: of
// the waits in a cycle, the last sees them all. Whoever changes what a wait depends on
// calls [Node.Recheck].
//
// A new wait takes only a glance, with no lock and no allocation, and nearly always finds
// somebody running. The graph is searched if the glance leads back to the waiter, or if
// it runs out of steps and the wait then lasts. Those waits that were published before a search
// began can rely on what it has found to be in no cycle, so a convoy is not searched once for each.
package deadlock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Err is wrapped by the error that ends a wait in a cycle.
var Err = errors.New("actor: deadlock")

// ErrHelp ends a wait in a cycle if the waiter can do the missing work itself.
var ErrHelp = fmt.Errorf("%w, unless the waiter does the work", Err)

const (
	// glanceSteps is how many sleeping nodes a new wait looks at.
	glanceSteps = 64
	// lasting is how old a wait is before it follows a longer chain.
	lasting = time.Millisecond
	// Patience is how old it is before it breaks a cycle that is only presumed.
	Patience = time.Second
)

// A Rank orders waits by the harm in cutting them short. In a cycle the lowest gives way.
type Rank uint8

// The ranks, from least harm to most.
const (
	forHelp  Rank = iota // the waiter can do the work itself
	ForRoom              // the message can go in over the bound
	ForStop              // the stop goes on without the waiter
	ForReply             // the waiter gets an error
	ForPool              // a Map fails, or a pool stops without the waiter
	ForChild             // the waiter must outlast what it has started
)

// A Source is whatever has to act for a wait to end.
type Source interface {
	// Stuck reports whether it never will, by asking the same of the sources and nodes
	// that it depends on. It holds no lock while it asks. When in doubt it says no.
	Stuck(*Search) bool
}

// SourceFunc makes a function a Source.
type SourceFunc func(*Search) bool

// Stuck calls f.
func (f SourceFunc) Stuck(s *Search) bool { return f(s) }

// A Node runs one step at a time, and so does nothing else while it waits.
type Node struct {
	Owner fmt.Stringer // names the node in errors
	// Holder is common to the nodes that share a thread. It is set while one of them
	// sleeps without letting the others run.
	Holder *atomic.Pointer[Node]

	wait atomic.Pointer[Wait]
}

// A Wait is one sleep of one node.
type Wait struct {
	Goal    interface{ Ready() bool }
	Source  Source // nil if unknown
	Rank    Rank
	CanHelp func() bool // whether the waiter could do the Source's work; may be nil
	Waker   interface{ Wake() }

	glance  Search
	verdict atomic.Pointer[error]
	freeIn  atomic.Uint64 // the last search that found it in no cycle
}

// Begin publishes w, and breaks any cycle that it closes.
func (n *Node) Begin(w *Wait) {
	n.wait.Store(w)
	if w.Source == nil {
		return
	}
	w.glance = Search{origin: n, steps: glanceSteps}
	switch {
	case !w.Source.Stuck(&w.glance):
	case w.glance.closed:
		n.breakCycles(w, false)
	default:
		before := searches.Load()
		time.AfterFunc(lasting, func() {
			if n.wait.Load() == w && explore(n, Search{origin: n}, before) != nil {
				n.breakCycles(w, false)
			}
		})
	}
}

// End withdraws the wait, and returns an error if it was cut short.
func (n *Node) End() error {
	if verdict := n.wait.Swap(nil).verdict.Load(); verdict != nil {
		return *verdict
	}
	return nil
}

// WaitingFor returns the Source of the node's wait, or nil.
func (n *Node) WaitingFor() Source {
	if w := n.wait.Load(); w != nil {
		return w.Source
	}
	return nil
}

// Recheck breaks any cycle through n that has closed without a new wait. The caller
// holds no lock.
func (n *Node) Recheck() {
	if w := n.wait.Load(); w != nil {
		n.breakCycles(w, false)
	}
}

// breaking is held to cut a wait short, so that two members of a cycle do not each
// choose one.
var breaking sync.Mutex

// breakCycles cuts waits short until n, if it is still in w, is in no cycle.
func (n *Node) breakCycles(w *Wait, patient bool) {
	for n.wait.Load() == w {
		first := search(n)
		if first == nil {
			return
		}
		if first.presumed && !patient {
			time.AfterFunc(Patience, func() { n.breakCycles(w, true) })
			return
		}
		// A search is no snapshot. Waits that two searches both find were all there at
		// one time, between them.
		breaking.Lock()
		if second := search(n); second != nil && slices.Equal(first.stuck, second.stuck) {
			victim := second.victim()
			victim.cut(second.cycleFrom(victim.node))
		}
		breaking.Unlock()
	}
}

func (w *Wait) rank() Rank {
	if w.CanHelp != nil && w.CanHelp() {
		return forHelp
	}
	return w.Rank
}

// victim returns the wait that is missed least.
func (s *Search) victim() sleeper {
	return slices.MinFunc(s.stuck, func(a, b sleeper) int { return cmp.Compare(a.wait.rank(), b.wait.rank()) })
}

// cut ends a wait that is in the given cycle.
func (s sleeper) cut(cycle string) {
	verdict := ErrHelp
	if s.wait.rank() != forHelp {
		verdict = fmt.Errorf("%w: %s each wait for the next; have one of them not wait, with Tell or future.Then", Err, cycle)
	}
	s.wait.verdict.Store(&verdict)
	s.wait.Waker.Wake()
}
