package actor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// ErrNoThread is returned on using a [Local] from an ordinary goroutine, even one
// that a task started and gave its context to.
var ErrNoThread = errors.New("actor: a Local exists only on the thread of a worker, thread or actor; use it in the task itself")

var errSpent = fmt.Errorf("%w: this Local has been closed for good; do not use it in a Close", ErrStopped)

// A Local is a variable with one value for each pool worker, thread and actor. It
// takes the place of a package variable, which they would all share.
//
// A value that is an io.Closer is closed on the thread that made it when its owner
// stops or restarts, newest first. A Close that uses a Local which is closed already
// gets a new value once, and after that [ErrStopped].
type Local[T any] struct {
	_    rules.Handle
	init func(context.Context) (T, error)
}

// NewLocal returns a Local whose values init makes, each on its own thread, on
// first use. init must capture no variables. If it is nil, values start as zero.
func NewLocal[T any](init func(context.Context) (T, error)) *Local[T] {
	return &Local[T]{init: init}
}

// A slot is one owner's value of a Local.
type slot[T any] struct{ value T }

func (s *slot[T]) Close() error {
	if closer, ok := any(s.value).(io.Closer); ok {
		if v := reflect.ValueOf(closer); v.Kind() != reflect.Pointer || !v.IsNil() {
			return closer.Close()
		}
	}
	return nil
}

// Get returns the calling thread's value, making it with ctx if there is none. If
// that fails, the next Get tries again. Get makes a system call, to be sure of the
// thread, so keep it out of tight loops.
func (l *Local[T]) Get(ctx context.Context) (value T, err error) {
	c := pinned.Current()
	if c == nil {
		return value, ErrNoThread
	}
	if s, ok := c.Local(l); ok {
		return s.(*slot[T]).value, nil
	}
	if c.LocalSpent(l) {
		return value, errSpent
	}
	if l.init != nil {
		if err := deepcopy.CheckFunc(l.init); err != nil {
			return value, err
		}
		made, err := l.init(ctx)
		if err != nil {
			return value, err
		}
		value = made
	}
	return value, l.set(c, value)
}

// Set replaces the calling thread's value. An old one that is a different
// io.Closer is closed, and Set returns the error of that.
func (l *Local[T]) Set(_ context.Context, value T) error {
	c := pinned.Current()
	if c == nil {
		return ErrNoThread
	}
	if c.LocalSpent(l) {
		return errSpent
	}
	return l.set(c, value)
}

func (l *Local[T]) set(c *pinned.Cell, value T) error {
	stored, ok := c.Local(l)
	if !ok {
		c.SetLocal(l, &slot[T]{value})
		return nil
	}
	s := stored.(*slot[T])
	old := *s
	s.value = value
	if closer, ok := any(old.value).(io.Closer); ok && !same(closer, value) {
		return old.Close()
	}
	return nil
}

// same reports whether b is, or for types without ==, may be, the value a.
func same(a, b any) bool {
	if reflect.ValueOf(a).Comparable() {
		return a == b
	}
	return reflect.DeepEqual(a, b)
}
