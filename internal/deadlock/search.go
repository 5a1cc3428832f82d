package deadlock

import (
	"math"
	"strings"
	"sync/atomic"
)

// searches numbers them. A glance is none.
var searches atomic.Uint64

// trustNone is a findings.trustAfter.
const trustNone = math.MaxUint64

// A Search is one walk of the wait-for graph. It takes a node that it is still examining
// to be stuck, and so starts again whenever that proves wrong.
type Search struct {
	origin   *Node
	closed   bool // it has come back to the origin
	presumed bool // it rests on a Presume
	steps    int  // that a glance has left

	exitStuck func(any) bool // nil unless it is tracing: see trace.go

	*findings // nil in a glance
}

type findings struct {
	number     uint64 // its own or, if lower, that of a search that it has relied on
	trustAfter uint64 // what a search with a higher number has found to be free is taken to be

	stuck []sleeper       // in the order met
	next  map[*Node]*Node // for each node met, one that it is stuck on
	free  map[*Node]bool
	at    *Node // the node whose wait is being followed
	exits []any
	forks bool // it has been through an Any
}

type sleeper struct {
	node *Node
	wait *Wait
}

// search returns the nodes that origin is in a cycle with, or nil.
func search(origin *Node) *Search {
	// If it is not closed, origin waits for a cycle of others, and the last of those breaks it.
	if s := explore(origin, Search{origin: origin}, trustNone); s != nil && s.closed {
		return s
	}
	return nil
}

// explore returns what source is stuck on, or nil if it is not. Each try begins as a copy of start.
func explore(source Source, start Search, trustAfter uint64) *Search {
	number, free := searches.Add(1), map[*Node]bool{}
	for {
		known, s := len(free), new(start)
		s.findings = &findings{number: number, trustAfter: trustAfter, next: map[*Node]*Node{}, free: free}
		if !source.Stuck(s) {
			return nil
		}
		if len(free) == known {
			return s
		}
		number = s.number
	}
}

// Presume is Stuck for a source that may have passed its work on, out of sight.
func (s *Search) Presume(source Source) bool {
	stuck := source.Stuck(s)
	s.presumed = s.presumed || stuck
	return stuck
}

// Any reports whether one of sources is stuck, for a wait that needs them all. It goes on past
// one that is in a cycle of others, since a later one may be in a cycle with the origin.
func Any[S Source](s *Search, sources []S) (stuck bool) {
	for _, source := range sources {
		if source.Stuck(s) {
			if stuck = true; s.closed || s.findings == nil {
				break // a glance that has not closed is followed by a search
			}
			s.forks = true
		}
	}
	return stuck
}

// asleep returns the wait that keeps n from running, or nil.
func (n *Node) asleep() *Wait {
	w := n.wait.Load()
	if w == nil || w.Source == nil || w.verdict.Load() != nil {
		return nil
	}
	// Room that is there now can be taken by another sender, which would close the
	// cycle without a new wait. So a wait for room counts until it ends.
	if w.Rank != ForRoom && w.Goal.Ready() {
		return nil
	}
	return w
}

// Stuck reports whether n, which may be nil, will never run again.
func (n *Node) Stuck(s *Search) bool {
	if n == nil {
		return false
	}
	if n.Holder != nil {
		if holder := n.Holder.Load(); holder != n && holder.Stuck(s) {
			return true
		}
	}
	w := n.asleep()
	switch {
	case w == nil:
		return false
	case s.findings != nil:
		return s.visit(n, w)
	case n == s.origin:
		s.closed = true
		return true
	}
	s.steps--
	return s.steps < 0 || w.Source.Stuck(s)
}

func (s *Search) visit(n *Node, w *Wait) bool {
	if found := w.freeIn.Load(); found > s.trustAfter {
		s.number = min(s.number, found)
		return false
	}
	if s.free[n] {
		return false
	}
	from := s.at
	if _, met := s.next[n]; met {
		s.closed = s.closed || n == s.origin
	} else {
		s.next[n], s.at = n, n
		s.stuck = append(s.stuck, sleeper{n, w})
		stuck := w.Source.Stuck(s)
		if s.at = from; !stuck {
			s.free[n] = true
			w.freeIn.Store(s.number)
			return false
		}
	}
	s.next[from] = n
	return true
}

func (s *Search) cycleFrom(n *Node) string {
	var names []string
	for seen := map[*Node]bool{}; !seen[n]; n = s.next[n] {
		seen[n] = true
		names = append(names, n.Owner.String())
	}
	return strings.Join(append(names, n.Owner.String()), " -> ")
}
