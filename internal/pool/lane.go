package pool

import (
	"cmp"
	"slices"
)

// A waiting is an entry that has been sorted into a lane.
type waiting struct {
	entry
	order *order // nil if it has no options
	seq   uint64 // its turn in the queue
}

// A lane holds entries by priority, and those of one priority in the order they were added.
type lane struct {
	levels []level     // lowest first; none is empty
	spares [][]waiting // the memory of a few that have been emptied
}

type level struct {
	priority int
	items    []waiting
	first    int // items is used from here
}

func (v *level) front() *waiting { return &v.items[v.first] }

// outranks reports whether the front of v, which may be nil, starts before that of other.
func (v *level) outranks(other *level) bool {
	if v == nil || other == nil {
		return v != nil
	}
	return v.priority > other.priority || v.priority == other.priority && v.front().seq < other.front().seq
}

// top returns the highest level, or nil.
func (l *lane) top() *level {
	if l == nil || len(l.levels) == 0 {
		return nil
	}
	return &l.levels[len(l.levels)-1]
}

// hasBelow reports whether the lane has an entry of less than that priority.
func (l *lane) hasBelow(priority int) bool {
	return l != nil && len(l.levels) > 0 && l.levels[0].priority < priority
}

func (l *lane) push(w waiting) {
	priority := w.order.priority()
	v := l.top()
	if v == nil || v.priority != priority {
		i, found := slices.BinarySearchFunc(l.levels, priority, func(v level, p int) int { return cmp.Compare(v.priority, p) })
		if !found {
			fresh := level{priority: priority}
			if n := len(l.spares) - 1; n >= 0 {
				fresh.items, l.spares[n], l.spares = l.spares[n], nil, l.spares[:n]
			}
			l.levels = slices.Insert(l.levels, i, fresh)
		}
		v = &l.levels[i]
	}
	if len(v.items) == cap(v.items) && 2*v.first > len(v.items) {
		v.items, v.first = slices.Delete(v.items, 0, v.first), 0
	}
	v.items = append(v.items, w)
}

// An empty lane keeps the memory of at most so many levels, of so many entries.
const maxSpares, maxSpare = 4, 1024

// pop removes the front of level i.
func (l *lane) pop(i int) (w waiting) {
	v := &l.levels[i]
	w, *v.front() = *v.front(), waiting{}
	if v.first++; v.first == len(v.items) {
		if cap(v.items) <= maxSpare && len(l.spares) < maxSpares {
			l.spares = append(l.spares, v.items[:0])
		}
		l.levels = slices.Delete(l.levels, i, i+1)
	}
	return w
}

// filter keeps the entries for which keep reports true.
func (l *lane) filter(keep func(waiting) bool) {
	for i := range l.levels {
		v := &l.levels[i]
		v.items, v.first = slices.DeleteFunc(v.items[v.first:], func(w waiting) bool { return !keep(w) }), 0
	}
	l.levels = slices.DeleteFunc(l.levels, func(v level) bool { return len(v.items) == 0 })
}

// maxOvertakes is how many later tasks of a higher priority a worker starts, before it starts
// the oldest of a lower one.
const maxOvertakes = 16

// A chooser is one worker's rule for what to start next: the highest priority, and of that
// the oldest. So that nothing starves, it counts the tasks that go first though they came
// after the overtaking began. What was waiting by then is finite, and starts in strict order.
type chooser struct {
	began     uint64 // the next seq when the overtaking did; 0 if there is none
	overtakes int
}

// choose removes the next entry of two lanes, either of which may be nil, and says from which.
func (c *chooser) choose(own, shared *lane, nextSeq uint64) (w waiting, from *lane) {
	from = higher(own, shared)
	best := from.top()
	if best == nil {
		return waiting{}, nil
	}
	i := len(from.levels) - 1
	switch {
	case best.priority == broadcastPriority:
	case !own.hasBelow(best.priority) && !shared.hasBelow(best.priority):
		*c = chooser{}
	case c.began == 0:
		c.began = nextSeq
	case best.front().seq >= c.began:
		if c.overtakes++; c.overtakes > maxOvertakes {
			c.overtakes = 0
			from, i = oldest(own, shared)
		}
	}
	return from.pop(i), from
}

// higher returns the lane whose top starts first. Either may be nil.
func higher(own, shared *lane) *lane {
	if own.top().outranks(shared.top()) {
		return own
	}
	return shared
}

// oldest returns the level whose front has waited longest.
func oldest(lanes ...*lane) (in *lane, index int) {
	for _, l := range lanes {
		for i := 0; l != nil && i < len(l.levels); i++ {
			if in == nil || l.levels[i].front().seq < in.levels[index].front().seq {
				in, index = l, i
			}
		}
	}
	return in, index
}
