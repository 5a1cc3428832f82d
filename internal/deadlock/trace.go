package deadlock

import (
	"fmt"
	"math"
)

// An exit is a place where a chain of waits leaves this process. Whoever knows the other side can go
// on from there, and so find a cycle through several processes.

// A Trail is the waits that lead from a source to some exits.
type Trail[T any] struct {
	Exits []T // as given to [Search.Leave]
	// Rank is that of the wait that is missed least, or NoWait.
	Rank   Rank
	victim sleeper
}

// NoWait is the Rank of a Trail on which nothing sleeps, such as that of a forwarded request.
const NoWait Rank = math.MaxUint8

// Trace returns the exits that source is stuck on, if all that is behind them is. It reports false
// if there are none.
func Trace[T any](source Source) (trail Trail[T], ok bool) {
	if !source.Stuck(&Search{steps: glanceSteps, tracing: true}) {
		return trail, false
	}
	s := explore(source, Search{tracing: true}, trustNone)
	if s == nil {
		return trail, false
	}
	for _, exit := range s.exits {
		trail.Exits = append(trail.Exits, exit.(T))
	}
	if trail.Rank = NoWait; len(s.stuck) > 0 {
		trail.victim = s.victim()
		trail.Rank = trail.victim.wait.rank()
	}
	return trail, len(trail.Exits) > 0
}

// Tracing reports whether the search wants to hear of exits. Any other takes them to be free.
func (s *Search) Tracing() bool { return s.tracing }

// Leave notes an exit, while Tracing.
func (s *Search) Leave(exit any) {
	if s.findings != nil {
		s.exits = append(s.exits, exit)
	}
}

// Victim returns the node whose wait Cut ends.
func (t Trail[T]) Victim() *Node { return t.victim.node }

// Cut ends the wait that is missed least, since it is in a cycle that goes on through next.
func (t Trail[T]) Cut(next fmt.Stringer) {
	t.victim.cut(fmt.Sprintf("%s -> ... -> %s -> ... -> %[1]s", t.victim.node.Owner, next))
}
