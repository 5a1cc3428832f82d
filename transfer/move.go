package transfer

import (
	"errors"
	"sync/atomic"
)

// ErrTaken is returned by [Moved.Take] when there is no value left to take.
var ErrTaken = errors.New("transfer: the moved value was already taken, or never set; call Take once for each Move")

// Moved carries a value to a single new owner without copying it. All copies of
// a Moved refer to the same value, and are safe for concurrent use. The zero
// Moved is empty.
type Moved[T any] struct{ slot *atomic.Pointer[T] }

// Move takes the value out of *p, leaving the zero T there. The caller must keep
// no other reference to what the value points to. If the transfer is refused,
// the sender can get the value back with Take. A nil p gives an empty Moved.
func Move[T any](p *T) Moved[T] {
	if p == nil {
		return Moved[T]{}
	}
	var zero T
	m := Moved[T]{new(atomic.Pointer[T])}
	m.slot.Store(new(*p))
	*p = zero
	return m
}

// Take returns the value to its first caller, and [ErrTaken] to all later ones.
func (m Moved[T]) Take() (T, error) {
	if m.slot != nil {
		if value := m.slot.Swap(nil); value != nil {
			return *value, nil
		}
	}
	var zero T
	return zero, ErrTaken
}
