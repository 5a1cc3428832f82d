package pool

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
)

// roster is the part of an Engine that keeps its workers, for every backend.
//
// A worker is started, joins the members once it has booted, and is at last dismissed. One
// that is dismissed finishes its task first, and its replacement stands by until then, so
// that no more serve than there are members, unless that task needs the replacement.
type roster struct {
	all       map[*Slot]struct{}
	abandoned map[*Slot]struct{} // written off, and still running; not among all
	boot      any                // the Slot.Boot of the members
	members   []*Slot
	standby   []*Slot // members that do not serve yet
	serving   int
	broken    int // members that cannot restart
	spares    int
	started   int // ever

	// These need no lock to read.
	workers  atomic.Int64            // the members' capacity
	snapshot atomic.Pointer[[]*Slot] // of all; nil when that has changed
	refusing sync.Mutex              // orders SetBroken's calls; taken before mu
}

// Workers returns how many tasks the pool runs at once.
func (e *Engine) Workers() int { return int(e.workers.Load()) }

// slots returns every worker that has not exited.
func (e *Engine) slots() []*Slot {
	if all := e.snapshot.Load(); all != nil {
		return *all
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	all := slices.Collect(maps.Keys(e.all))
	e.snapshot.Store(&all)
	return all
}

// Stuck reports whether no worker will ever take another task.
func (e *Engine) Stuck(search *deadlock.Search) (stuck bool) {
	for _, s := range e.slots() {
		if s.serving.Load() || s.spare.Load() {
			if stuck = s.Stuck(search); !stuck {
				break
			}
		}
	}
	return stuck
}

// stopStuck reports whether some worker of a closed pool will never stop.
func (e *Engine) stopStuck(search *deadlock.Search) bool { return deadlock.Any(search, e.slots()) }

// reloadStuck reports whether a worker will never boot, or never leave.
func (e *Engine) reloadStuck(search *deadlock.Search) bool {
	booting := slices.DeleteFunc(slices.Clone(e.slots()), func(s *Slot) bool { return s.booted.Ready() || s.spare.Load() })
	return deadlock.Any(search, append(booting, e.leavers()...))
}

// leavers returns the workers that have been dismissed and have not exited.
func (e *Engine) leavers() []*Slot {
	slots := slices.Clone(e.slots())
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slots, func(s *Slot) bool { return !s.dismissed })
}

// anyIdle reports whether some worker would take a task at once.
func (e *Engine) anyIdle() bool {
	return !e.queue.paused.Load() && slices.ContainsFunc(e.slots(), func(s *Slot) bool { return s.serving.Load() && !s.busy.Load() })
}

// recheck breaks a cycle that has closed because a worker will not take a task after all.
func (e *Engine) recheck() {
	var witness *Slot
	e.mu.Lock()
	for s := range e.all {
		if s.serving.Load() {
			witness = s
			break
		}
	}
	e.mu.Unlock()
	witness.recheck()
}

func (s *Slot) recheck() {
	if s != nil && s.caller != nil {
		s.caller.Recheck()
	}
}

// launch starts a worker that has been reserved. mu is held.
func (e *Engine) launch(boot any, start func(*Slot) Worker) *Slot {
	e.started++
	s := &Slot{Engine: e, Boot: boot, number: e.started, capacity: 1}
	s.down.Store(true)
	s.place.Waker = s
	e.snapshot.Store(nil) // first, since the worker may at once look for itself in a cycle
	s.worker = start(s)
	e.all[s] = struct{}{}
	return s
}

// start starts n workers and waits until all have booted. If one fails, or ctx ends, it
// stops them all.
func (e *Engine) start(ctx context.Context, n int, boot any) (fresh []*Slot, err error) {
	e.mu.Lock()
	if e.Closed() {
		err = ErrClosed
	} else if err = e.backend.Reserve(n); err == nil {
		for range n {
			fresh = append(fresh, e.launch(boot, e.backend.Start))
		}
	}
	e.mu.Unlock()

	booting := await.NewSet[*Slot](await.InlineAlways)
	defer booting.Close()
	for _, s := range fresh {
		booting.Add(&s.booted.Latch, s, s)
	}
	for err == nil && booting.Len() > 0 {
		var s *Slot
		if s, err = booting.Next(ctx); err == nil {
			err = s.booted.Err()
		}
	}
	if err == nil {
		return fresh, nil
	}
	for _, s := range fresh {
		s.worker.Stop()
		s.worker.Halt(ErrCanceled)
	}
	_ = awaitExits(ctx, fresh) // the first error is the one to tell
	return nil, err
}

func awaitExits(ctx context.Context, slots []*Slot) error {
	for _, s := range slots {
		if err := await.Stop(ctx, &s.exited, s, deadlock.ForPool); err != nil {
			return err
		}
	}
	return nil
}

// replace dismisses all but the first keep members, adds fresh ones, and returns the dismissed.
func (e *Engine) replace(keep int, fresh []*Slot) (old []*Slot) {
	e.mu.Lock()
	old = slices.Clone(e.members[keep:])
	e.members = append(slices.Delete(e.members, keep, len(e.members)), fresh...)
	for _, s := range old {
		s.dismissed = true
	}
	for i, s := range fresh {
		s.seat, e.boot = keep+i, s.Boot
	}
	e.standby = slices.DeleteFunc(append(e.standby, fresh...), func(s *Slot) bool { return s.dismissed || s.exited.Ready() })
	if e.recount(); len(fresh) > 0 {
		e.refusal.Store(nil)
	}
	promoted := e.promote()
	e.mu.Unlock()

	e.reseat()
	for _, s := range old {
		s.worker.Stop()
	}
	for _, s := range promoted {
		s.Wake()
	}
	e.recheckLeavers()
	return old
}

// recheckLeavers follows a change in who waits for them: Reload, Resize, or a member that stands by.
func (e *Engine) recheckLeavers() {
	for _, s := range e.leavers() {
		s.recheck()
	}
}

// recount follows a change in the members, and moves the default bound on the queue along.
// mu is held.
func (e *Engine) recount() {
	workers := 0
	e.broken = 0
	for _, s := range e.members {
		if workers += s.capacity; s.broken {
			e.broken++
		}
	}
	before := int(e.workers.Swap(int64(workers)))
	e.queue.AddLimit(e.Config.bound(workers) - e.Config.bound(before))
}

// promote has workers that stand by start serving, as far as there is room, and returns
// them for the caller to wake. mu is held.
func (e *Engine) promote() (promoted []*Slot) {
	n := max(min(len(e.standby), len(e.members)-e.serving), 0)
	promoted, e.standby = slices.Clone(e.standby[:n]), e.standby[n:]
	e.serving += n
	for _, s := range promoted {
		s.serving.Store(true)
	}
	return promoted
}

// promoteEarly has a worker that stands by start serving, though there is no room.
func (e *Engine) promoteEarly(s *Slot) {
	e.mu.Lock()
	if i := slices.Index(e.standby, s); i >= 0 {
		e.standby = slices.Delete(e.standby, i, i+1)
		e.serving++
		s.serving.Store(true)
	}
	e.mu.Unlock()
	s.Wake()
}

// SetCapacity says how many tasks the worker runs at once, if that is not one.
func (s *Slot) SetCapacity(n int) {
	s.Engine.mu.Lock()
	defer s.Engine.mu.Unlock()
	s.capacity = n
	s.Engine.recount()
}

// SetBroken says that the worker has failed again to restart because of err, or for nil
// that it has restarted. While every member is broken, the pool fails its work with err
// rather than leave it waiting. The tasks that only this worker could run fail in any case.
func (s *Slot) SetBroken(err error) {
	e := s.Engine
	e.refusing.Lock()
	defer e.refusing.Unlock()
	e.mu.Lock()
	if s.broken != (err != nil) {
		s.broken = err != nil
		e.recount()
	}
	hopeless := err != nil && !s.dismissed && e.broken == len(e.members)
	if hopeless {
		e.refusal.Store(&err)
	} else if err == nil && !s.dismissed {
		e.refusal.Store(nil)
	}
	e.mu.Unlock()
	if hopeless {
		e.failQueued(err)
	} else if err != nil {
		s.failSeat(err)
	}
}

// Exited is the worker's last call.
func (s *Slot) Exited() {
	e := s.Engine
	s.Booted(ErrClosed)
	s.StopWaiting()
	s.passOnReturned()
	e.mu.Lock()
	if e.past.add(s.tally()); s.abandoned.Load() {
		delete(e.abandoned, s)
	} else {
		defer s.leave()()
	}
	e.mu.Unlock()
}

// leave takes the worker out of the pool. mu is held, and announce is called once it is not.
func (s *Slot) leave() (announce func()) {
	e := s.Engine
	delete(e.all, s)
	e.snapshot.Store(nil)
	if s.serving.Swap(false) {
		e.serving--
		// Its own successor comes first, since the keys of the seat wait for that one.
		if i := slices.IndexFunc(e.standby, func(next *Slot) bool { return next.seat == s.seat }); i > 0 {
			e.standby[0], e.standby[i] = e.standby[i], e.standby[0]
		}
	}
	promoted, last := e.promote(), e.dismissed && len(e.all) == 0
	return func() {
		for _, s := range promoted {
			s.Wake()
		}
		e.recheck()
		if s.exited.Open(); last {
			e.finish()
		}
	}
}

// dismissIfDrained stops the workers if the pool is closed and has nothing left to start.
func (e *Engine) dismissIfDrained() {
	if !e.Closed() {
		return
	}
	if n := int(e.tombstones.Load()); n > 0 && n >= e.queue.Len() {
		e.clearTombstones() // every worker may be booting, and take none
	}
	e.mu.Lock()
	// The queue is read first: a Request is counted before it leaves that.
	dismiss := !e.dismissed && len(e.batches) == 0 && e.queue.Len() == 0 && e.counters.requests.Load() == 0
	e.dismissed = e.dismissed || dismiss
	none := len(e.all) == 0
	e.mu.Unlock()
	if !dismiss {
		return
	}
	for _, s := range e.slots() {
		if s.worker.Stop(); !s.booted.Ready() {
			s.worker.Halt(ErrClosed) // its bootloader need not finish
		}
	}
	if none {
		e.finish()
	}
}

func (e *Engine) finish() {
	if b, ok := e.backend.(interface{ Close() }); ok {
		b.Close()
	}
	e.meters.close()
	e.stopped.Open()
}

func bootError(err error) error { return fmt.Errorf("threadpool: bootloader: %w", err) }
