package await

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
)

// A Set hands out the tags of its latches in the order that they open. One goroutine
// uses it.
type Set[T any] struct {
	mode  Mode
	size  int
	ready atomic.Int32 // the length of opened

	mu        sync.Mutex // guards the rest; taken after a latch's lock
	shut      park.List  // oldest first
	unoffered *park.Link // the first in shut that the user has not been offered to run
	opened    park.List
	waiter    *park.Link
}

type member[T any] struct {
	set          *Set[T]
	latch        *promise.Latch
	source       deadlock.Source
	tag          T
	watch, place park.Link
}

func memberAt[T any](k *park.Link) *member[T] {
	if k == nil {
		return nil
	}
	return k.Waker.(*member[T])
}

// NewSet returns an empty Set. The mode is InlineAlways if the user wants every tag.
func NewSet[T any](mode Mode) *Set[T] { return &Set[T]{mode: mode} }

// Len returns the number of tags still to come.
func (s *Set[T]) Len() int { return s.size }

// Ready reports whether Next would return at once.
func (s *Set[T]) Ready() bool { return s.ready.Load() > 0 }

// Add puts a latch in the set. source is as for Until.
func (s *Set[T]) Add(latch *promise.Latch, source deadlock.Source, tag T) {
	m := &member[T]{set: s, latch: latch, source: source, tag: tag}
	m.watch.Waker, m.place.Waker = m, m
	s.size++
	s.mu.Lock()
	s.shut.PushBack(&m.place)
	s.unoffered = cmp.Or(s.unoffered, &m.place)
	s.mu.Unlock()
	latch.Notify(&m.watch)
}

func (m *member[T]) Wake() {
	s := m.set
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unoffered == &m.place {
		s.unoffered = s.shut.After(&m.place)
	}
	s.shut.Remove(&m.place)
	s.opened.PushBack(&m.place)
	s.ready.Add(1)
	if s.waiter != nil {
		s.waiter.Waker.Wake()
		s.waiter = nil
	}
}

// Next waits for a latch to open, removes it, and returns its tag.
func (s *Set[T]) Next(ctx context.Context) (tag T, err error) {
	for !s.Ready() {
		if err := s.wait(ctx); err != nil {
			return tag, err
		}
	}
	s.size--
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready.Add(-1)
	return memberAt[T](s.opened.PopFront()).tag, nil
}

func (s *Set[T]) wait(ctx context.Context) error {
	if err := park.Reason(ctx); err != nil {
		return err
	}
	caller, mode := park.Current(), s.mode
	if mode == OnSpareWorker && s.size == 1 {
		mode = InlineAlways
	}
	// Of those who are no Caller, only an iterator gains by offers. Finding out costs as much as a few.
	offers := caller != nil || s.size <= 16 || park.Maker() != 0
	for offers && !s.Ready() && ctx.Err() == nil {
		m := s.nextUnoffered()
		if m == nil {
			break
		}
		offer(ctx, caller, m.source, mode)
	}
	if oldest := s.after(nil); oldest == nil || s.Ready() || spin(caller, s, oldest.source) {
		return park.Reason(ctx)
	}
	return sleep(ctx, caller, (*setGoal[T])(s), (*setGoal[T])(s), deadlock.ForReply)
}

func (s *Set[T]) nextUnoffered() *member[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.unoffered
	if k != nil {
		s.unoffered = s.shut.After(k)
	}
	return memberAt[T](k)
}

// after returns the member that follows m, or the oldest for nil. It returns nil at the
// end, and once a latch has opened, since m may have moved.
func (s *Set[T]) after(m *member[T]) *member[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.Ready():
		return nil
	case m == nil:
		return memberAt[T](s.shut.Front())
	}
	return memberAt[T](s.shut.After(&m.place))
}

// pending yields the sources of the latches that are shut, until one opens.
func (s *Set[T]) pending() iter.Seq[deadlock.Source] {
	return func(yield func(deadlock.Source) bool) {
		for m := s.after(nil); m != nil && yield(m.source); {
			m = s.after(m)
		}
	}
}

// Close stops watching the latches that are left.
func (s *Set[T]) Close() {
	var left []*member[T]
	s.mu.Lock()
	for k := s.shut.Front(); k != nil; k = s.shut.After(k) {
		left = append(left, memberAt[T](k))
	}
	s.mu.Unlock()
	for _, m := range left {
		m.latch.Unwatch(&m.watch)
	}
}

// A setGoal is the opening of any member.
type setGoal[T any] Set[T]

func (g *setGoal[T]) Ready() bool { return (*Set[T])(g).Ready() }

func (g *setGoal[T]) Watch(k *park.Link) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.Ready() {
		g.waiter = k
	}
	return g.waiter != nil
}

func (g *setGoal[T]) Unwatch(*park.Link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiter = nil
}

// Stuck looks only at the oldest member if all are wanted, since each gets its turn at
// being that. Otherwise the set is stuck only if all are.
func (g *setGoal[T]) Stuck(s *deadlock.Search) (stuck bool) {
	for source := range (*Set[T])(g).pending() {
		if stuck = source != nil && source.Stuck(s); !stuck || g.mode == InlineAlways {
			break
		}
	}
	return stuck && !g.Ready()
}

func (g *setGoal[T]) Queued(caller *park.Caller, hops int) (job Job, direct bool) {
	for source := range (*Set[T])(g).pending() {
		if job, _ = Queued(source, caller, hops); job != nil {
			break
		}
	}
	return job, false
}
