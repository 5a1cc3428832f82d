package dispatch

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
)

const (
	// Ahead is how much work a busy worker may have waiting, so that it does not idle
	// through a round trip after each short task.
	Ahead = 2 * time.Millisecond
	// StallTime is how long those tasks wait behind one that turns out to be long.
	StallTime = 2 * time.Millisecond
	// MaxAhead is the most tasks that wait so, on one connection.
	MaxAhead = 2048
	// MaxAheadSize is the longest call that is sent ahead.
	MaxAheadSize = 32 << 10
)

// A Flight is the tasks that have been sent over one connection, and have no outcome yet.
// Their ids count up from 1.
type Flight struct {
	Config *Config
	Slot   *pool.Slot
	Out    transport.Outbox // what is still to be written to the peer
	// Stalled stops tasks from being sent ahead, until the next outcome.
	Stalled bool

	worker  *Worker
	tasks   []task // by id
	array   []task // all of the memory that tasks is in
	lastID  uint64
	running int           // how many of the first tasks count as running
	load    time.Duration // how long the tasks are expected to take
	used    bool          // a task has ended here

	paces    map[*call.Function]*time.Duration // how long each kind of task takes; zero if unknown
	lastKind *call.Function
	lastPace *time.Duration

	ticker  *time.Timer
	ticking bool
}

type task struct {
	id      uint64
	request *pool.Request // nil once it is abandoned
	call    *call.Call    // nil once it is released
	kind    *call.Function
	weight  time.Duration // its part of the load
	watch   *watch        // nil for most
}

// A watch follows the context of a task that has run for a while, or has been canceled.
type watch struct {
	stop     func() bool // until it is unwanted
	unwanted error       // why the task has been told to end
	grace    *time.Timer // running since then
	deadline time.Time   // of that
}

func (t *task) unwanted() error {
	if t.watch == nil {
		return nil
	}
	return t.watch.unwanted
}

func newFlight(w *Worker) *Flight {
	return &Flight{Config: w.cfg, Slot: w.slot, worker: w, paces: map[*call.Function]*time.Duration{}}
}

func (f *Flight) close() {
	if f.ticker != nil {
		f.ticker.Stop()
	}
}

// Len returns how many tasks the peer has.
func (f *Flight) Len() int { return len(f.tasks) }

// NextID returns the id that the next task will have.
func (f *Flight) NextID() uint64 { return f.lastID + 1 }

// Last returns the id of the newest task that the peer has, or zero if it has none.
func (f *Flight) Last() uint64 {
	if len(f.tasks) == 0 {
		return 0
	}
	return f.tasks[len(f.tasks)-1].id
}

// Stopping reports whether the pool wants no more tasks sent.
func (f *Flight) Stopping() bool { return f.worker.ctx.Err() != nil }

// Halted reports whether the pool no longer waits for running tasks either.
func (f *Flight) Halted() bool { return f.worker.halted.Load() != nil }

// Wanted reports whether anybody waits for an outcome from the peer.
func (f *Flight) Wanted() bool {
	return slices.ContainsFunc(f.tasks, func(t task) bool { return t.request != nil })
}

// Events returns the events since the last call. After that call, Signal receives a
// value when there are more.
func (f *Flight) Events() Event {
	if !f.HasEvents() {
		return 0
	}
	return Event(f.worker.events.Swap(0))
}

// HasEvents reports whether Events would return any.
func (f *Flight) HasEvents() bool { return f.worker.events.Load() != 0 }

// Signal is the channel to wait on for events.
func (f *Flight) Signal() <-chan struct{} { return f.worker.signal }

// Wake posts the Woken event. Any goroutine may call it.
func (f *Flight) Wake() { f.worker.Wake() }

// Fill moves tasks from the pool's queue to Out: one for each of the peer's workers that
// is free, and beyond that short ones, until each worker has work for the given time. It
// reports whether it emptied the queue.
func (f *Flight) Fill(workers int, ahead time.Duration) (emptied bool) {
	defer f.promote(workers)
	budget := time.Duration(workers) * ahead
	batch := batch{patient: len(f.tasks) > workers}
	for {
		free := len(f.tasks) < workers
		if !free && (f.Stalled || f.load >= budget || len(f.tasks) >= workers+MaxAhead) {
			f.Slot.StopWaiting()
			return false
		}
		request := batch.take(f.Slot)
		if request == nil {
			return true
		}
		c := request.Payload.(*call.Call)
		// A task that may be long goes only to a free worker, and nothing waits behind it.
		weight := *f.pace(c.Function)
		long := weight == 0 || weight >= Ahead || len(c.Body.Data) > MaxAheadSize
		if long {
			weight = max(ahead, Ahead)
		}
		if !free && (long || f.load+weight > budget) {
			f.Stalled = true
			f.Slot.StopWaiting()
			request.Return()
			return false
		}
		f.send(task{request: request, call: c, kind: c.Function, weight: weight})
	}
}

// A batch is the tasks of one Fill, which leave in one write. A submitter can get only a queue's
// length ahead, which by default is four tasks. So while the peer has work in hand, the batch
// gives way to the submitter a few times, rather than leave as soon as the queue is empty.
type batch struct {
	patient bool
	taken   bool // a task, since it last gave way
	until   time.Duration
}

// batchTime bounds the wait for a batch.
const batchTime = 50 * time.Microsecond

func (b *batch) take(slot *pool.Slot) *pool.Request {
	for b.patient {
		if request := slot.TryTake(); request != nil {
			b.taken = true
			return request
		}
		now := park.Now()
		b.until = cmp.Or(b.until, now+batchTime)
		if b.patient, b.taken = b.taken && now < b.until, false; b.patient {
			runtime.Gosched()
		}
	}
	return slot.Take()
}

func (f *Flight) pace(kind *call.Function) *time.Duration {
	if kind != f.lastKind {
		if f.paces[kind] == nil {
			f.paces[kind] = new(time.Duration)
		}
		f.lastKind, f.lastPace = kind, f.paces[kind]
	}
	return f.lastPace
}

func (f *Flight) send(t task) {
	f.lastID++
	t.id, f.load = f.lastID, f.load+t.weight
	if n := len(f.tasks); n == cap(f.tasks) { // it has crept to the end of the array
		if 2*n >= len(f.array) {
			f.array = make([]task, 4*n+16)
		}
		clear(f.array[copy(f.array, f.tasks):])
		f.tasks = f.array[:n]
	}
	f.tasks = append(f.tasks, t)
	var head [64]byte
	f.Out.AddBuffer(transport.Task, t.id, transport.AppendContext(t.request.Context(), head[:0]), &t.call.Body)
	f.Rearm()
}

// promote counts the tasks that have reached one of the peer's workers as running.
func (f *Flight) promote(workers int) {
	for ; f.running < min(workers, len(f.tasks)); f.running++ {
		if request := f.tasks[f.running].request; request != nil {
			request.Start()
		}
	}
}

// Rearm asks for a Tick after StallTime, unless one is on its way.
func (f *Flight) Rearm() {
	switch {
	case f.ticking:
	case f.ticker == nil:
		f.ticker = time.AfterFunc(StallTime, func() { f.worker.post(Tick) })
	default:
		f.ticker.Reset(StallTime)
	}
	f.ticking = true
}

// Tick is the answer to that event. Watching a context would cost a short task more than the
// rest of its journey, so only those that are running now are watched. Those that wait are
// looked at again at each Tick.
func (f *Flight) Tick() {
	f.ticking = false
	for i := range f.tasks {
		switch t := &f.tasks[i]; {
		case t.watch != nil || t.request == nil:
		case i < f.running:
			t.watch = &watch{stop: context.AfterFunc(t.request.Context(), f.review)}
		case t.request.Context().Err() != nil:
			f.review()
		default:
			f.Rearm()
		}
	}
}

func (f *Flight) review() { f.worker.post(Review) }

// Review is the answer to that event. It returns a record to send for each task that is no longer
// wanted, once, and the tasks whose grace period has passed since.
func (f *Flight) Review() (cancels []transport.Header, overdue []uint64) {
	now, halted := time.Now(), f.worker.halted.Load()
	for i := range f.tasks {
		switch t := &f.tasks[i]; {
		case t.request == nil:
		case t.unwanted() != nil:
			if !now.Before(t.watch.deadline) {
				overdue = append(overdue, t.id)
			}
		default:
			err := park.Reason(t.request.Context())
			if err == nil && halted != nil {
				err = *halted
			}
			if err != nil {
				t.watch.end()
				t.watch = &watch{unwanted: err, deadline: now.Add(f.Config.Grace), grace: time.AfterFunc(f.Config.Grace, f.review)}
				cancels = append(cancels, transport.Header{Kind: transport.CancelKind(t.request.Context()), Number: t.id})
			}
		}
	}
	return cancels, overdue
}

func (w *watch) end() {
	switch {
	case w == nil:
	case w.stop != nil:
		w.stop()
	default:
		w.grace.Stop()
	}
}

// find returns the index of a task.
func (f *Flight) find(id uint64) (int, bool) {
	if len(f.tasks) > 0 && f.tasks[0].id == id {
		return 0, true
	}
	return slices.BinarySearchFunc(f.tasks, id, func(t task, id uint64) int { return cmp.Compare(t.id, id) })
}

// remove takes a task out of the flight, and reports whether it counted as running.
func (f *Flight) remove(i int) (t task, running bool) {
	t = f.tasks[i]
	if last := len(f.tasks) - 1; i == last {
		f.tasks[i], f.tasks = task{}, f.tasks[:last]
	} else { // it is most likely near the front
		copy(f.tasks[1:], f.tasks[:i])
		f.tasks[0], f.tasks = task{}, f.tasks[1:]
	}
	if running = i < f.running; running {
		f.running--
	}
	f.load -= t.weight
	t.watch.end()
	return t, running
}
