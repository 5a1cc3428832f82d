package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A backlog is a pool's queue, and decides what each worker starts next.
//
// Every entry comes in through the one FIFO, which has the bound, the waiting for room and the
// closing. As a rule workers pop it directly. While some task has a key or a priority, or the
// pool is paused, the FIFO is diverted instead: a worker that wants a task first sorts the new
// entries into lanes, one for each seat and one that all share, and then chooses from its own
// and the shared one.
//
// No wake-up is lost. The shared lane follows the rule of park.WaitQueue, as the FIFO does.
// Whoever gives an empty seat an entry wakes its owner, and an owner looks at its lane whenever
// it looks for a task.
type backlog struct {
	queue.Queue[entry]

	unsorted atomic.Int64 // tasks with an order that are in the FIFO, or about to be
	_        [56]byte
	paused   atomic.Bool
	hasShare atomic.Bool // the shared lane is not empty
	_        [56]byte

	mu      sync.Mutex // guards the rest, and each task's order; taken after the engine's
	shared  lane
	seats   []seat
	chains  map[uint64]chain // by key
	held    int              // entries in lanes and chains
	ordered int              // those of them that have an order
	seq     uint64           // the last that was given
	fresh   []entry          // collect's buffer
	unswept []entry          // collected, and the sweeper may not have seen them

	// What unlock has to do.
	toWake   []*Slot
	homeless []entry // of a Broadcast, for seats that are gone
}

// A seat is a member's position in the roster. It passes to the worker that replaces that one.
type seat struct {
	owner *Slot
	lane  lane
}

func (b *backlog) unlock() {
	if has := b.shared.top() != nil; has != b.hasShare.Load() {
		b.hasShare.Store(has)
	}
	if len(b.toWake)+len(b.homeless) == 0 {
		b.mu.Unlock()
		return
	}
	var few [4]*Slot
	wake, homeless := append(few[:0], b.toWake...), b.homeless
	clear(b.toWake)
	b.toWake, b.homeless = b.toWake[:0], nil
	b.mu.Unlock()
	for _, s := range wake {
		s.Wake()
	}
	for _, entry := range homeless {
		entry.reject(ErrSeatGone)
		b.OfferRoom()
	}
}

// pushOrdered is Push for a task that has options. Those of a Broadcast need no room, and one of
// a high priority is the first to get some.
func (b *backlog) pushOrdered(ctx context.Context, o *order, block bool) (err error) {
	b.unsorted.Add(1)
	if b.Divert(); o.Priority == broadcastPriority {
		err = b.TryPush(o.job, queue.Overflow)
	} else {
		err = b.PushAhead(ctx, o.job, block, o.Priority > 0)
	}
	if err != nil {
		b.unsorted.Add(-1)
	}
	return err
}

// HasItem reports whether there may be an entry that any worker could take.
func (b *backlog) HasItem() bool {
	if !b.Diverted() {
		return b.Queue.HasItem()
	}
	return b.HasUncollected() || b.hasShare.Load() && !b.paused.Load()
}

// PassOn is the duty of a worker that has stopped looking: see park.WaitQueue.
func (b *backlog) PassOn() {
	if b.Items.Unattended() && b.HasItem() {
		b.Items.Notify()
	}
}

// takeSorted returns the next entry for s from a queue that is diverted, or nil.
func (b *backlog) takeSorted(s *Slot) (next entry) {
	b.mu.Lock()
	defer b.unlock()
	needed := func() bool { return b.ordered > 0 || b.unsorted.Load() > 0 || b.paused.Load() }
	switch {
	case needed():
		b.collect(s)
	case b.held > 0: // only plain tasks are left, which need not be joined by more
	case !b.HasUncollected():
		return nil
	case b.Restore(needed):
		b.TryPopQuietly(&next)
		return next
	default:
		b.collect(s)
	}

	own, shared := b.laneOf(s), &b.shared
	if b.paused.Load() {
		if top := own.top(); top == nil || top.priority != broadcastPriority {
			return nil
		}
	}
	w, from := s.chooser.choose(own, shared, b.seq+1)
	if from == nil {
		return nil
	}
	if b.remove(w); w.order != nil && w.order.ended {
		b.advance(w.order.Key, s)
	}
	return w.entry
}

// laneOf returns the lane of the seat that s owns, or nil.
func (b *backlog) laneOf(s *Slot) *lane {
	if s.seat < len(b.seats) && b.seats[s.seat].owner == s {
		return &b.seats[s.seat].lane
	}
	return nil
}

// outranks reports whether a worker should put a Map aside for the sake of what is waiting.
func (b *backlog) outranks(s *Slot) bool {
	if !b.Diverted() {
		return false
	}
	defer b.PassOn()
	b.mu.Lock()
	defer b.unlock()
	if b.unsorted.Load() > 0 {
		b.collect(nil)
	}
	own, shared := b.laneOf(s).top(), b.shared.top()
	return b.paused.Load() || own != nil && own.priority > 0 || shared != nil && shared.priority > 0
}

// collect sorts the entries that are new in the FIFO, if that is diverted. by need not be woken.
// HasItem overlooks them until unlock, so the caller then calls PassOn.
func (b *backlog) collect(by *Slot) {
	if !b.Diverted() || !b.HasUncollected() {
		return
	}
	b.fresh = b.Collect(b.fresh[:0])
	sorted := int64(0)
	for _, entry := range b.fresh {
		b.seq++
		b.held++
		w := waiting{entry: entry, seq: b.seq}
		if t, ok := entry.(job); ok {
			if w.order = t.base().order(); !taskctx.IsBackground(t.base().ctx.Origin()) {
				b.unswept = append(b.unswept, entry)
			}
		}
		if w.order != nil {
			b.ordered++
			sorted++
			w.order.seq = w.seq
		}
		if w.order == nil || !w.order.Keyed || b.chain(w.order) {
			b.place(w, by)
		}
	}
	if clear(b.fresh); cap(b.fresh) > maxSpare {
		b.fresh = nil
	}
	if sorted > 0 {
		b.unsorted.Add(-sorted)
	}
}

// place puts an entry that may start in its lane.
func (b *backlog) place(w waiting, by *Slot) {
	if w.order != nil {
		w.order.stage = inLane
	}
	if !w.order.bound() {
		b.shared.push(w)
		return
	}
	i := w.order.seatAmong(len(b.seats))
	if i >= len(b.seats) {
		b.remove(w)
		b.homeless = append(b.homeless, w.entry)
		return
	}
	seat := &b.seats[i]
	if seat.owner != by && (seat.lane.top() == nil || w.order.Priority == broadcastPriority) {
		b.toWake = append(b.toWake, seat.owner)
	}
	seat.lane.push(w)
}

// remove accounts for an entry that is leaving the backlog.
func (b *backlog) remove(w waiting) {
	if w.order != nil {
		w.order.stage = gone
		b.ordered--
	}
	if b.held--; b.held == 0 && len(b.unswept) > 0 {
		clear(b.unswept)
		b.unswept = b.unswept[:0]
	}
	b.Free()
}

// filter keeps the sorted entries for which keep reports true, and returns the others.
func (b *backlog) filter(keep func(waiting) bool) (dropped []entry) {
	judge := func(w waiting) bool {
		kept := keep(w)
		if !kept {
			b.remove(w)
			dropped = append(dropped, w.entry)
		}
		return kept
	}
	b.shared.filter(judge)
	for i := range b.seats {
		b.seats[i].lane.filter(judge)
	}
	if b.filterChains(judge); len(dropped) > 0 {
		b.OfferRoom()
	}
	return dropped
}

// Extract removes the entries for which drop reports true, and returns them.
func (b *backlog) Extract(drop func(entry) bool) []entry {
	defer b.PassOn()
	b.mu.Lock()
	defer b.unlock()
	if b.Diverted() {
		b.collect(nil)
		return b.filter(func(w waiting) bool { return !drop(w.entry) })
	}
	dropped := b.Queue.Extract(drop)
	for _, entry := range dropped {
		if t, ok := entry.(job); ok && t.base().order() != nil { // it has only just come
			b.unsorted.Add(-1)
		}
	}
	return dropped
}

// Since is that of the FIFO, with the entries that have been collected since the last call.
// Some may be nil.
func (b *backlog) Since(from int64) ([]entry, int64) {
	b.mu.Lock()
	defer b.unlock()
	entries, next := b.Queue.Since(from)
	entries, b.unswept = append(entries, b.unswept...), nil
	return entries, next
}

// reseat follows a change in the members.
func (e *Engine) reseat() {
	b := &e.queue
	e.mu.Lock()
	b.mu.Lock()
	defer b.unlock()
	old := b.seats
	b.seats = make([]seat, len(e.members))
	for i, s := range e.members {
		b.seats[i].owner = s
	}
	e.mu.Unlock()

	var moving []waiting
	for i := range old {
		old[i].lane.filter(func(w waiting) bool {
			moving = append(moving, w)
			return false
		})
	}
	slices.SortFunc(moving, func(a, b waiting) int { return cmp.Compare(a.seq, b.seq) })
	for _, w := range moving {
		b.place(w, nil)
	}
}

// Pause has the workers start no more tasks, but for those of a Broadcast. A pool that is closed
// has to drain, and stays as it is.
func (e *Engine) Pause() {
	e.queue.paused.Store(true)
	if e.queue.Divert(); e.Closed() {
		e.Resume()
		return
	}
	for _, s := range e.slots() {
		s.worker.Recall()
	}
}

// Resume undoes Pause.
func (e *Engine) Resume() {
	if e.queue.paused.Swap(false) {
		for _, s := range e.slots() {
			s.Wake()
		}
	}
}
