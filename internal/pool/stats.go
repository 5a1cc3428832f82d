package pool

import "sync/atomic"

// counters are the counts that are not a worker's own. No task of this process that
// returns writes them.
type counters struct {
	events    [eventKinds]atomic.Int64
	canceled  atomic.Int64
	requests  atomic.Int64 // that have left the queue and have no outcome
	unstarted atomic.Int64 // those of them that are not running
}

// An event is something that befalls a worker.
type event int

const (
	panics event = iota
	restarts
	retirements
	eventKinds
)

func (e *Engine) countEvent(kind event) {
	e.counters.events[kind].Add(1)
	e.meters.happened(kind)
}

func (e *Engine) countCanceled() {
	e.counters.canceled.Add(1)
	e.meters.completed(tally{canceled: 1})
}

// tallyOf returns the tally of one task that ended with err.
func tallyOf(err error) tally {
	if err != nil {
		return tally{failed: 1}
	}
	return tally{succeeded: 1}
}

type tally struct{ pending, succeeded, failed, canceled int64 }

func (s *Slot) tally() tally { return tally{succeeded: s.succeeded.Load(), failed: s.failed.Load()} }

func (t *tally) add(u tally) {
	t.pending += u.pending
	t.succeeded += u.succeeded
	t.failed += u.failed
	t.canceled += u.canceled
}

// Stats has the fields of threadpool.Stats.
type Stats struct {
	Workers                     int
	Accepted                    int64
	Pending, Running            int
	Completed                   int64
	Succeeded, Failed, Canceled int64
	Panics, Restarts, Retired   int64
	Stuck                       int
}

// Stats takes a snapshot. With the queue frozen, the tasks that have left it and are not
// complete are the running ones, so starting a task needs no counter.
func (e *Engine) Stats() Stats {
	c := &e.counters
	s := Stats{Workers: e.Workers(), Panics: c.events[panics].Load(), Restarts: c.events[restarts].Load(), Retired: c.events[retirements].Load()}
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.past
	for slot := range e.abandoned {
		t.add(slot.tally())
		s.Stuck++
	}
	for slot := range e.all {
		if slot.overdue() {
			s.Stuck++
		}
	}
	for b := range e.batches {
		t.add(b.tally())
	}
	e.queue.Freeze(func(pushed, held int64) {
		s.Accepted = pushed + e.surplus
		for slot := range e.all {
			t.add(slot.tally())
		}
		t.add(tally{canceled: c.canceled.Load(), pending: c.unstarted.Load() + max(held-e.tombstones.Load(), 0)})
	})
	s.Succeeded, s.Failed, s.Canceled = t.succeeded, t.failed, t.canceled
	s.Completed = t.succeeded + t.failed + t.canceled
	open := s.Accepted - s.Completed
	s.Pending = int(min(t.pending, open))
	s.Running = int(open) - s.Pending
	return s
}
