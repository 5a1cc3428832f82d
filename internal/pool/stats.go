package pool

import "sync/atomic"

// A Ledger counts the tasks that one worker has finished. Each has its own, so
// that counting shares no cache line.
type Ledger struct {
	succeeded, failed atomic.Int64
	_                 [48]byte
}

func (l *Ledger) count(err error) {
	if err == nil {
		l.succeeded.Add(1)
	} else {
		l.failed.Add(1)
	}
}

// OpenLedger returns a Ledger that counts towards the pool's Stats.
func (e *Engine) OpenLedger() *Ledger {
	l := new(Ledger)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ledgers[l] = struct{}{}
	return l
}

// CloseLedger keeps the totals of a Ledger that will not be used again.
func (e *Engine) CloseLedger(l *Ledger) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.ledgers, l)
	e.closedOut.add(l.tally())
}

// CountPanic counts a panic in a task.
func (e *Engine) CountPanic() { e.panics.Add(1) }

// CountRestart counts the restart of a worker.
func (e *Engine) CountRestart() { e.restarts.Add(1) }

type tally struct{ pending, succeeded, failed, canceled int64 }

func (l *Ledger) tally() tally { return tally{succeeded: l.succeeded.Load(), failed: l.failed.Load()} }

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
	Panics, Restarts            int64
}

// Stats takes a snapshot. With the queue frozen, the tasks that have left it and
// are not complete are the running ones, so starting a task needs no counter.
func (e *Engine) Stats() Stats {
	s := Stats{Workers: e.Crew.Workers(), Panics: e.panics.Load(), Restarts: e.restarts.Load()}
	var t tally
	if e.Shipper != nil {
		t.pending = int64(e.Shipper.Waiting())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	t.add(e.closedOut)
	for b := range e.batches {
		t.add(b.tally())
	}
	e.Queue.Freeze(func(pushed, held int64) {
		s.Accepted = pushed + e.surplus
		for l := range e.ledgers {
			t.add(l.tally())
		}
		t.add(tally{canceled: e.canceled.Load(), pending: max(held-e.ghosts.Load(), 0)})
	})
	s.Succeeded, s.Failed, s.Canceled = t.succeeded, t.failed, t.canceled
	s.Completed = t.succeeded + t.failed + t.canceled
	open := s.Accepted - s.Completed
	s.Pending = int(min(t.pending, open))
	s.Running = int(open) - s.Pending
	return s
}
