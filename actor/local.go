package actor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/supervision"
)

// ErrNoThread is returned on using a [Local] from an ordinary goroutine, even one
// that a task started and gave its context to.
var ErrNoThread = errors.New("actor: a Local exists only in a worker, thread or actor; use it in the task itself, " +
	"not on a goroutine or, if that is unpinned, in an iter.Pull iterator")

var errSpent = fmt.Errorf("%w: this Local has been closed for good; do not use it in a Close", ErrStopped)

// A Local is a variable with one value for each pool worker, thread and actor. It
// takes the place of a package variable, which they would all share.
//
// A value with a Close method, whether or not that returns an error, is closed on the
// thread that made it when its owner stops or restarts, newest first.
// A Close that uses a Local which is closed already
// gets a new value once, and after that [ErrStopped].
type Local[T any] struct {
	_    rules.Handle
	init func(context.Context) (T, error)
}

// NewLocal returns a Local whose values init makes, each on its own thread, on
// first use. Its context is the owner's, and ends when that stops or restarts. What init
// captures crosses as a task's captures do. If init is nil, values start as zero.
func NewLocal[T any](init func(context.Context) (T, error)) *Local[T] {
	return &Local[T]{init: init}
}

// LastPanic lets the Close of a Local's value learn that it follows a panic, which may have left the
// value half changed. It returns the last panic of the calling worker, thread or actor since that
// started or restarted, and nil if there has been none while it had a Local.
func LastPanic() *supervision.RemoteException {
	if m := mailbox.Current(); m != nil {
		return m.LastPanic()
	}
	return nil
}

// A slot is one owner's value of a Local.
type slot[T any] struct{ value T }

func (s *slot[T]) Close() error {
	if v := reflect.ValueOf(s.value); v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	switch closer := any(s.value).(type) {
	case io.Closer:
		return closer.Close()
	case interface{ Close() }:
		closer.Close()
	}
	return nil
}

func (s *slot[T]) closable() bool {
	switch any(s.value).(type) {
	case io.Closer, interface{ Close() }:
		return true
	}
	return false
}

// Get returns the caller's value, making it if there is none. If that fails, the next Get
// tries again.
func (l *Local[T]) Get(context.Context) (value T, err error) {
	m := mailbox.Current()
	if m == nil {
		return value, ErrNoThread
	}
	if s := m.Local(l); s != nil {
		return s.(*slot[T]).value, nil
	}
	if m.LocalSpent(l) {
		return value, errSpent
	}
	if l.init != nil {
		init, _, _, err := deepcopy.ForCall[func(context.Context) (T, error), struct{}]().Copy(l.init, struct{}{})
		if err != nil {
			return value, err
		}
		made, err := init(m.Context())
		if err != nil {
			return value, err
		}
		value = made
	}
	return value, l.set(m, value)
}

// Set replaces the caller's value. An old one that is different is closed, and Set returns
// the error of that.
func (l *Local[T]) Set(_ context.Context, value T) error {
	m := mailbox.Current()
	if m == nil {
		return ErrNoThread
	}
	if m.LocalSpent(l) {
		return errSpent
	}
	return l.set(m, value)
}

func (l *Local[T]) set(m *mailbox.Mailbox, value T) error {
	s, ok := m.Local(l).(*slot[T])
	if !ok {
		m.AddLocal(l, &slot[T]{value})
		return nil
	}
	old := *s
	if s.value = value; old.closable() && !same(old.value, value) {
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
