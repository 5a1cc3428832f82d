package transfer

import "github.com/cloister-go/cloister/internal/value/deepcopy"

// Copy returns a deep copy of v, exactly as another thread would receive it.
//
// One call is one transfer, with one identity table: an object that v reaches
// by several routes is one object in the copy. Nil stays nil and empty stays
// empty. A slice's elements past its length are never read, and its copy has no
// spare capacity, unless it is private to a library. Locks arrive unlocked, but a
// pointer to one that is not part of the copy stays the same. An error keeps its
// identity if it is a sentinel or cannot change, and arrives as a stand-in with
// its text if it cannot be copied.
//
// Copy takes none of v's locks. Other goroutines may read v during the call, and
// may use the locks, atomics and sync.Maps that it points to, but must not
// write to anything else in it.
//
// If any part of v cannot cross, Copy changes nothing and returns the zero T
// with an [*Error]. A value that holds only numbers and constant strings costs
// no allocation; otherwise time and memory follow the size of v, at any depth.
func Copy[T any](v T) (T, error) {
	out, _, err := deepcopy.For[T]().Copy(v)
	return out, err
}

// A Scope is a transfer in progress. A type T takes charge of its own copying,
// wherever it occurs in a value, by declaring this method:
//
//	func (src *T) TransferCopy(dst *T, s *transfer.Scope) error
//
// The method fills *dst, which starts as the zero value, and passes the parts
// that need a deep copy through [CopyIn]. Nothing else reads *src, so the method
// may take src's own lock. An error from it refuses the transfer.
//
// A transfer may call the method more than once and keep only the last result,
// so it must have no other effect. It must not keep src, dst or s, nor use s on
// another goroutine. The method of an embedded field copies that field only.
type Scope struct {
	scope deepcopy.Scope // the only field, as the copier passes a pointer to this as a *Scope
}

// CopyIn is [Copy] for TransferCopy methods. It works within the identity table
// of s, so objects that the rest of the transfer also reaches stay single, and
// cycles end. For the same reason such objects may not be filled in yet when
// CopyIn returns; all the others are.
//
// After an error the whole transfer is refused, and its [*Error] has the
// details. CopyIn panics if the method that received s has returned.
func CopyIn[T any](s *Scope, v T) (T, error) { return deepcopy.CopyIn(s.inner(), v) }

func (s *Scope) inner() *deepcopy.Scope {
	if s == nil {
		return nil
	}
	return &s.scope
}
