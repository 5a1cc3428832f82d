package taskctx

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A scope is the part of a Context that few need: its place in the tree of nested work,
// and a real context for Done.
//
// A scope ends when its outer context does, when it or an ancestor is canceled, or when
// it has returned and has no children. A child that returns first moves up past the
// ancestors that have returned, so the tree is no larger than the work that is open.
//
// A child's lock may be held while its parent's is taken, and never the other way round.
type scope struct {
	outer    atomic.Pointer[context.Context] // the user's own; nil once ended
	deadline time.Time
	ended    atomic.Bool
	parent   atomic.Pointer[scope]

	// These change only before the scope has returned, in the call that returns it.
	place  *list.Element // among the parent's children
	direct bool          // outer is the parent's too, and does not derive from the parent

	mu       sync.Mutex // guards the rest
	returned bool
	cause    error
	children list.List // of *scope, with nil for one that is not direct
	real     context.Context
	cancel   context.CancelCauseFunc
}

// finished stands for the scope of every Context that ended without needing one.
var finished = func() *scope {
	s := &scope{returned: true}
	s.end(nil)
	return s
}()

func (s *scope) follow(outer context.Context) {
	s.outer.Store(&outer)
	s.deadline, _ = outer.Deadline()
}

// adopt makes a new scope a child of p.
func (s *scope) adopt(p *scope, direct bool) {
	if direct {
		s.outer.Store(p.outer.Load())
		s.deadline = p.deadline
	}
	s.join(p, direct)
}

func (s *scope) join(p *scope, direct bool) {
	s.place, s.direct = nil, direct
	if s.parent.Store(p); p == nil {
		return
	}
	p.mu.Lock()
	ended, cause := p.ended.Load(), p.cause
	switch {
	case ended:
	case direct:
		s.place = p.children.PushBack(s)
	default:
		// It keeps the parent open, but hears of its end only through its outer context, which
		// may hide a WithoutCancel.
		s.place = p.children.PushBack(nil)
	}
	p.mu.Unlock()
	if ended && direct {
		s.cancelAll(cause)
	}
}

func (s *scope) live() bool { return (*outerOf)(s).Err() == nil && !s.ended.Load() }

func (s *scope) isChildOf(p *scope) bool { return p != nil && s.parent.Load() == p }

// follows reports whether done is the channel of the outer context or of the parent.
func (s *scope) follows(done <-chan struct{}) bool {
	p := s.parent.Load()
	return done == (*outerOf)(s).Done() || p != nil && done == p.context().Done()
}

// context returns the real context, making it if need be.
func (s *scope) context() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.real == nil {
		if s.ensureReal(); s.ended.Load() {
			s.cancel(s.cause)
		}
	}
	return s.real
}

// ensureReal is called with mu held.
func (s *scope) ensureReal() context.Context {
	if s.real == nil {
		s.real, s.cancel = context.WithCancelCause((*outerOf)(s))
	}
	return s.real
}

// end is called with mu held, and reports whether the scope was live.
func (s *scope) end(cause error) bool {
	if s.ended.Swap(true) {
		return false
	}
	if errors.Is((*outerOf)(s).Err(), context.DeadlineExceeded) {
		<-s.ensureReal().Done() // the deadline came first, so its error has to arrive first
	}
	if s.cause = cause; s.cancel != nil {
		s.cancel(cause)
	}
	s.outer.Store(nil)
	return true
}

func (s *scope) cancelAll(cause error) {
	for todo := []*scope{s}; len(todo) > 0; {
		s, todo = todo[len(todo)-1], todo[:len(todo)-1]
		s.mu.Lock()
		if s.end(cause) {
			for child := s.children.Front(); child != nil; child = child.Next() {
				if direct, ok := child.Value.(*scope); ok {
					todo = append(todo, direct)
				}
			}
		}
		s.mu.Unlock()
	}
}

func (s *scope) finish() {
	s.mu.Lock()
	again, outlived := s.returned, s.children.Len() > 0
	if s.mu.Unlock(); again {
		return
	}
	if outlived {
		s.moveUp()
	}
	s.release(nil)
}

func (s *scope) hasReturned() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.returned
}

// moveUp leaves the ancestors that have returned, since nothing can cancel them now.
func (s *scope) moveUp() {
	for p := s.parent.Load(); s.direct && s.place != nil && p.hasReturned(); p = s.parent.Load() {
		place := s.place
		s.join(p.parent.Load(), p.direct)
		p.release(place)
	}
}

// release removes a child or, for nil, records the return. If that leaves the scope with
// nothing to stay open for, it ends, and leaves its parent in turn.
func (s *scope) release(child *list.Element) {
	for {
		s.mu.Lock()
		if child == nil {
			s.returned = true
		} else {
			s.children.Remove(child)
		}
		over := s.returned && s.children.Len() == 0
		if over {
			s.end(nil)
		}
		s.mu.Unlock()
		if !over {
			return
		}
		if child, s = s.place, s.parent.Swap(nil); child == nil {
			return
		}
	}
}

// outerOf is a scope's outer context, which the scope can let go of when it ends.
type outerOf scope

func (o *outerOf) load() context.Context {
	if outer := o.outer.Load(); outer != nil {
		return *outer
	}
	return context.Background()
}

func (o *outerOf) Deadline() (time.Time, bool) { return o.deadline, !o.deadline.IsZero() }
func (o *outerOf) Done() <-chan struct{}       { return o.load().Done() }
func (o *outerOf) Value(key any) any           { return o.load().Value(key) }

// Err is never nil once a channel from Done has closed, as package context insists.
func (o *outerOf) Err() error {
	if outer := o.outer.Load(); outer != nil {
		return (*outer).Err()
	}
	return context.Canceled
}
