package deadlock

import "fmt"

// An Exit is where a chain of waits leaves this process. Whoever knows the other side can go on
// from there, and so find a cycle through several processes.
type Exit[T any] struct {
	To T // as given to [Search.Leave]
	// Rank is that of the wait on the way there that is missed least.
	Rank   Rank
	victim sleeper
}

// Trace returns the exit that n is stuck on, if whatever is behind that is. It follows one exit
// only, and takes what is behind any other to be running.
func Trace[T any](n *Node) (exit Exit[T], ok bool) {
	if s := explore(n, findings{trustAfter: trustNone, tracing: true}); s != nil {
		exit.To, ok = s.exit.(T)
		exit.victim = s.victim()
		exit.Rank = exit.victim.wait.rank()
	}
	return exit, ok
}

// Tracing reports whether the search wants to hear of exits.
func (s *Search) Tracing() bool { return s.findings != nil && s.tracing }

// Leave is Stuck, while Tracing, for a source that is in another process.
func (s *Search) Leave(to any) bool {
	if s.exit == nil {
		s.exit = to
	}
	return s.exit == to
}

// Victim returns the node whose wait Cut ends.
func (e Exit[T]) Victim() *Node { return e.victim.node }

// Cut ends the wait that is missed least, since it is in a cycle that goes on through next.
func (e Exit[T]) Cut(next fmt.Stringer) {
	e.victim.cut(fmt.Sprintf("%s -> ... -> %s -> ... -> %[1]s", e.victim.node.Owner, next))
}
