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
	// Forks says that the source may be stuck even if one of the exits is not.
	Forks bool
	// Rank is that of the wait that is missed least, or NoWait.
	Rank   Rank
	victim sleeper
}

// NoWait is the Rank of a Trail on which nothing sleeps, such as that of a forwarded request.
const NoWait Rank = math.MaxUint8

// Trace returns the exits that source is stuck on, given which of them are stuck. It reports false
// if there are none.
func Trace[T any](source Source, stuck func(T) bool) (trail Trail[T], ok bool) {
	start := Search{steps: glanceSteps, exitStuck: func(exit any) bool { return stuck(exit.(T)) }}
	if !source.Stuck(new(start)) {
		return trail, false
	}
	s := explore(source, start, trustNone)
	if s == nil {
		return trail, false
	}
	for _, exit := range s.exits {
		trail.Exits = append(trail.Exits, exit.(T))
	}
	if trail.Rank, trail.Forks = NoWait, s.forks; len(s.stuck) > 0 {
		trail.victim = s.victim()
		trail.Rank = trail.victim.wait.rank()
	}
	return trail, len(trail.Exits) > 0
}

// Tracing reports whether the search wants to hear of exits. Any other takes them to be free.
func (s *Search) Tracing() bool { return s.exitStuck != nil }

// Leave is Stuck, while Tracing, for a source that is in another process.
func (s *Search) Leave(exit any) bool {
	stuck := s.exitStuck(exit)
	if stuck && s.findings != nil {
		s.exits = append(s.exits, exit)
	}
	return stuck
}

// Victim returns the node whose wait Cut ends.
func (t Trail[T]) Victim() *Node { return t.victim.node }

// Cut ends the wait that is missed least, since it is in a cycle that goes on through next.
func (t Trail[T]) Cut(next fmt.Stringer) {
	t.victim.cut(fmt.Sprintf("%s -> ... -> %s -> ... -> %[1]s", t.victim.node.Owner, next))
}
