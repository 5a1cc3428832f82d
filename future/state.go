package future

import (
	"errors"
	"runtime"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

var (
	// ErrAbandoned is the outcome of a future whose [State] can no longer be
	// completed: the thread, worker or actor that it moved to has ended or
	// restarted, or the garbage collector has found it unreachable.
	ErrAbandoned = resolver.ErrAbandoned
	// ErrMoved is returned on using or sending a [State] that has moved.
	ErrMoved = resolver.ErrMoved
	// ErrCompleted is returned on completing a future that has its outcome.
	ErrCompleted = errors.New("future: already completed; the first outcome stands")

	errZeroState = errors.New("future: this State belongs to no future; make it with future.New")
)

// A State is the writing end of a [Future].
//
// Sending a State to another thread moves it: the receiver can complete it, the
// sender no longer can, and neither can send it again. If the send is refused,
// the State is still the sender's.
type State[T any] struct{ resolver *resolver.Resolver }

// New returns a pending future and the State that completes it.
func New[T any]() (*Future[T], *State[T]) {
	f := new(Future[T])
	return f, &State[T]{resolver.New(&f.inner)}
}

// Complete gives the future a copy of v. If v cannot be copied, Complete returns
// the *transfer.Error and the future stays pending; should the State then be
// abandoned, the future's error includes that one.
func (s *State[T]) Complete(v T) error {
	return s.settle(func(p *await.Future[T]) error {
		dup, receipt, err := deepcopy.For[T]().Copy(v)
		if err != nil {
			s.resolver.Refused(err)
			return err
		}
		if !p.Settle(dup, nil) {
			receipt.Undo()
			return ErrCompleted
		}
		return nil
	})
}

// Fail fails the future with err.
func (s *State[T]) Fail(err error) error {
	if err == nil {
		return errors.New("future: Fail was given a nil error; use Complete for success")
	}
	return s.settle(func(p *await.Future[T]) error {
		if !p.Fail(fault.ExportError(err)) {
			return ErrCompleted
		}
		return nil
	})
}

func (s *State[T]) settle(fn func(*await.Future[T]) error) error {
	if s == nil || s.resolver == nil {
		return errZeroState
	}
	defer runtime.KeepAlive(s.resolver) // or the collector could abandon it meanwhile
	p, err := resolver.Future[T](s.resolver)
	if err != nil {
		return err
	}
	return fn(p)
}

// IsCompleted reports whether the future has its outcome, which includes having
// been canceled.
func (s *State[T]) IsCompleted() bool { return s != nil && s.resolver != nil && s.resolver.Settled() }
