// Package standin makes the error that arrives in place of one that cannot cross,
// to another thread or to another process. A stand-in has the text of the
// original and wraps what it wrapped, so the rest of the chain still matches.
package standin

import (
	"fmt"
	"slices"
)

// New returns a stand-in that keeps causes, and so sees later changes to them.
// like, unless nil, is an error whose Is method answers for the stand-in.
func New(text string, causes []error, like error) error {
	if len(causes) > 1 {
		return &joinedError{standInError{text, causes, like}}
	}
	return &standInError{text, causes, like}
}

type standInError struct {
	text   string
	causes []error
	like   error
}

func (e *standInError) Error() string { return e.text }

func (e *standInError) Unwrap() error {
	if len(e.causes) == 0 {
		return nil
	}
	return e.causes[0]
}

func (e *standInError) Is(target error) bool {
	defer func() { _ = recover() }() // like lacks the parts that could not cross
	like, ok := e.like.(Matcher)
	return ok && like.Is(target)
}

// A joinedError is a stand-in with several causes.
type joinedError struct{ standInError }

func (e *joinedError) Unwrap() []error { return e.causes }

// A Matcher is an error with the method that errors.Is looks for.
type Matcher interface{ Is(error) bool }

// Is reports whether v is a stand-in.
func Is(v any) bool {
	switch v.(type) {
	case *standInError, *joinedError:
		return true
	}
	return false
}

// Text returns err.Error(), which panics for many a nil pointer.
func Text(err error) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprintf("(the Error method of a %T panicked)", err)
		}
	}()
	return err.Error()
}

// Causes returns the errors that err wraps, and those of the sentinels that its
// Is method accepts, which are what a stand-in for it has to match.
func Causes(err any, sentinels []error) (causes []error) {
	defer func() {
		_ = recover() // a method that panics adds no cause
		causes = slices.DeleteFunc(causes, func(cause error) bool { return cause == nil })
	}()
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		causes = append(causes, err.Unwrap())
	case interface{ Unwrap() []error }:
		causes = append(causes, err.Unwrap()...)
	}
	if matcher, ok := err.(Matcher); ok {
		for _, sentinel := range sentinels {
			if matcher.Is(sentinel) {
				causes = append(causes, sentinel)
			}
		}
	}
	return causes
}
