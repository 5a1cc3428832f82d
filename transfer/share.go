package transfer

import (
	"fmt"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// Shared carries a value across threads without copying it. The zero Shared
// holds the zero T.
type Shared[T any] struct{ value T }

// Share exempts v from copying. Both sides then use the same memory, so v must
// be safe for concurrent use, or no longer be written by anyone.
func Share[T any](v T) Shared[T] { return Shared[T]{v} }

// Value returns the value that was given to [Share].
func (s Shared[T]) Value() T { return s.value }

// ShareType exempts every value of type T, and every pointer to one, from
// copying in all transfers that start after it returns. It suits types that are
// safe for concurrent use, such as *sql.DB, and overrides any other rule for T.
// If T is an interface type, it covers the places declared with that type.
//
// It applies to the whole process, cannot be undone, and makes every type be
// analysed again, so call it during start-up.
func ShareType[T any]() { rules.ShareType[T]() }

// Use returns fn, which from then on crosses with a deep copy of what it captures,
// as a PHP closure does with use (...). The copy is made at each send, in one
// transfer with the argument, and includes any closures that fn reaches. The sender
// sees none of the changes that the other side makes to it.
//
// A function that captures only what cannot change, such as numbers, strings and
// handles, crosses without Use.
//
// Like [Trust], it covers this one func value, costs about as much as setting a
// finalizer, and panics if fn is not a func. If fn is given to both, the later
// call decides.
func Use[F any](fn F) F {
	if !deepcopy.Use(fn) {
		panic(fmt.Sprintf("transfer: Use needs a func, not %T; other values are copied without it", fn))
	}
	return fn
}

// Trust returns fn, which from then on crosses as it is, so that both sides share
// what it captures. The caller vouches that using that from another thread is safe.
//
// Trust covers this one func value, not other closures made from the same code,
// and does not keep it alive. Trusting a new closure costs about as much as
// setting a finalizer, so do it outside hot loops. It panics if fn is not a func.
func Trust[F any](fn F) F {
	if !deepcopy.Trust(fn) {
		panic(fmt.Sprintf("transfer: Trust needs a func, not %T; use Share for other values", fn))
	}
	return fn
}
