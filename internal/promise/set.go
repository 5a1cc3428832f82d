package promise

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/wait"
)

// A Set hands out its promises' tags in the order that they settle. One
// goroutine uses it.
type Set[T any] struct {
	need     Need
	heldBack []*Core // members that the user could run, if nobody else ever would
	size     int
	// Members are in order of age, first those that Assist has been tried on.
	tried, fresh wait.List
	oldest       *Core
	settled      queue.Queue[*member[T]]
}

type member[T any] struct {
	set          *Set[T]
	core         *Core
	tag          T
	list         *wait.List
	watch, place wait.Link
}

func (m *member[T]) Wake() { _ = m.set.settled.TryPush(m, queue.Continued) }

// NewSet returns an empty Set. A user that wants all the tags is Eager, and one that
// wants the earliest is Wary.
func NewSet[T any](need Need) *Set[T] {
	s := &Set[T]{need: need}
	s.settled.Init(math.MaxInt, nil)
	return s
}

// Len returns the number of tags still to come.
func (s *Set[T]) Len() int { return s.size }

// Ready reports whether Next would return at once.
func (s *Set[T]) Ready() bool { return s.settled.HasItem() }

// Add puts c in the set.
func (s *Set[T]) Add(c *Core, tag T) {
	m := &member[T]{set: s, core: c, tag: tag, list: &s.fresh}
	m.watch.Waker, m.place.Waker = m, m
	s.size++
	s.fresh.PushBack(&m.place)
	if !c.Watch(&m.watch) {
		m.Wake()
	}
}

// Next waits for a promise to settle, removes it, and returns its tag.
func (s *Set[T]) Next(ctx context.Context) (tag T, err error) {
	var m *member[T]
	for !s.settled.TryPop(&m) {
		if err := s.wait(ctx); err != nil {
			return tag, err
		}
	}
	s.size--
	m.list.Remove(&m.place)
	return m.tag, nil
}

func (s *Set[T]) wait(ctx context.Context) error {
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	party := wait.Current()
	if party != nil {
		need := max(s.need, NeedOf(ctx))
		for k := s.fresh.PopFront(); k != nil; k = s.fresh.PopFront() {
			m := k.Waker.(*member[T])
			m.list = &s.tried
			m.list.PushBack(k)
			if m.core.Assist(party, need) {
				s.heldBack = append(s.heldBack, m.core)
			}
			if s.settled.HasItem() {
				return nil
			}
		}
	}
	oldest := cmp.Or(s.tried.Front(), s.fresh.Front()).Waker.(*member[T]).core
	s.oldest = oldest
	if oldest.Producer != nil && party.MaySpin() && oldest.Producer.Spinner().Spin((*setGoal[T])(s)) {
		return nil
	}
	if len(s.heldBack) == 0 {
		return s.settled.Items.Park(ctx, party, (*setGoal[T])(s), wait.ForReply, false)
	}
	err := s.settled.Items.Park(ctx, party, (*setGoal[T])(s), wait.ForHelp, false)
	if !wait.CutShort(ctx, err) {
		return err
	}
	s.heldBack[0].Assist(party, Forced)
	s.heldBack = s.heldBack[1:]
	return nil
}

// Close stops watching the promises that are left.
func (s *Set[T]) Close() {
	for _, list := range []*wait.List{&s.tried, &s.fresh} {
		for k := list.PopFront(); k != nil; k = list.PopFront() {
			m := k.Waker.(*member[T])
			m.core.Unwatch(&m.watch)
		}
	}
}

// A setGoal waits for any member. Its user is parked whenever others look at it.
type setGoal[T any] Set[T]

func (g *setGoal[T]) Ready() bool                       { return g.settled.HasItem() }
func (g *setGoal[T]) Crowded(waited time.Duration) bool { return g.oldest.Crowded(waited) }

// Stuck looks only at the oldest member of an Eager set, since each gets its turn at
// that. A Wary set is stuck only if all are.
func (g *setGoal[T]) Stuck(stuck wait.Probe) bool {
	if g.need == Eager {
		return g.oldest.Stuck(stuck)
	}
	free := func(k *wait.Link) bool { return !k.Waker.(*member[T]).core.Stuck(stuck) }
	return !g.tried.Contains(free) && !g.fresh.Contains(free)
}
