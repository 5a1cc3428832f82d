package pool

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// threads is the Crew of pinned workers.
//
// A worker is hired (started and booted), put on the roster, and at last let go.
// One that is let go finishes its task first, and its replacement stands by until
// then, so that no more than size of them ever serve.
type threads struct {
	engine *Engine
	labels context.Context
	size   atomic.Int64 // len(roster), once the first are hired
	active atomic.Int64 // how many are serving

	mu        sync.Mutex // guards the rest
	all       map[*worker]struct{}
	roster    []*worker
	standby   []*worker // on the roster and not serving yet
	broken    map[*worker]struct{}
	hired     int
	dismissed bool
}

// NewThreads starts a pool of pinned workers.
func NewThreads(cfg Config, workers int) (*Handle, error) {
	e := NewEngine(cfg, workers)
	t := &threads{
		engine: e,
		labels: pinned.Labels("cloister.pool", cfg.Name),
		all:    map[*worker]struct{}{},
		broken: map[*worker]struct{}{},
	}
	e.Crew, e.stopped.Producer = t, promise.Milestone(t.leaverStuck)
	if _, err := t.Alter(context.Background(), 0, workers); err != nil {
		e.Close()
		_ = e.AwaitStop(context.Background()) // cannot fail
		return nil, err
	}
	return e.Open()
}

func (t *threads) Workers() int { return int(t.size.Load()) }

// awake returns how many workers are running or spinning.
func (t *threads) awake() int { return int(t.active.Load()) - t.engine.Queue.Items.Asleep() }

// where returns the workers that match.
func (t *threads) where(match func(*worker) bool) (workers []*worker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.all {
		if match(w) {
			workers = append(workers, w)
		}
	}
	return workers
}

func (t *threads) Stuck(stuck wait.Probe) bool {
	serving := t.where(func(w *worker) bool { return w.serving.Load() })
	return len(serving) > 0 && !slices.ContainsFunc(serving, func(w *worker) bool { return !w.stuck(stuck) })
}

// leaving returns the workers that are to stop and have not yet.
func (t *threads) leaving() []*worker {
	return t.where(func(w *worker) bool { return w.dismissed || t.engine.Queue.Closed() })
}

func (t *threads) leaverStuck(stuck wait.Probe) bool {
	return slices.ContainsFunc(t.leaving(), func(w *worker) bool { return w.stuck(stuck) })
}

// anyIdle reports whether some worker would take a task at once.
func (t *threads) anyIdle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.roster, func(w *worker) bool { return w.serving.Load() && !w.working.Load() })
}

// Crowded is true when a worker has been woken for a queued task and the caller
// holds the last processor.
func (t *threads) Crowded(time.Duration) bool {
	q := &t.engine.Queue
	return q.Items.Waking() && t.awake()+1 >= wait.Procs() && q.HasItem()
}

func (t *threads) Alter(ctx context.Context, keep, hire int) ([]*promise.Core, error) {
	fresh, err := t.hire(ctx, hire)
	if err != nil {
		return nil, err
	}
	old := t.replace(keep, fresh)
	for _, w := range old {
		w.cell.Party().Recheck() // whoever waits for the leavers now waits for it
	}
	return ends(old), nil
}

// hire starts n workers and waits until all have booted. If one fails, or ctx
// ends, it lets them all go.
func (t *threads) hire(ctx context.Context, n int) ([]*worker, error) {
	fresh, err := t.spawn(n)
	set := promise.NewSet[*worker](promise.Eager)
	defer set.Close()
	for _, w := range fresh {
		set.Add(&w.started, w)
	}
	for err == nil && set.Len() > 0 {
		var w *worker
		if w, err = set.Next(ctx); err == nil && w.started.Err() != nil {
			err = fmt.Errorf("threadpool: bootloader: %w", w.started.Err())
		}
	}
	if err == nil {
		return fresh, nil
	}
	for _, w := range fresh {
		w.cell.Stop()
		w.cell.Halt(ErrCanceled)
	}
	_ = AwaitGone(ctx, ends(fresh)) // the first error is the one to tell
	return nil, err
}

func (t *threads) spawn(n int) ([]*worker, error) {
	e := t.engine
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Queue.Closed() {
		return nil, ErrClosed
	}
	if err := osthread.Reserve(n); err != nil {
		return nil, fmt.Errorf("threadpool: %w", err)
	}
	fresh := make([]*worker, n)
	for i := range fresh {
		t.hired++
		w := &worker{crew: t, engine: e, ledger: e.OpenLedger()}
		w.place.Waker, w.gone.Producer = w, promise.Milestone(w.stuck)
		w.cell.Init(w, pinned.Config{
			Name:     fmt.Sprintf("worker %d of pool %q", t.hired, e.Config.Name),
			Labels:   t.labels,
			Boot:     e.Config.Boot,
			Reporter: e.Config.Reporter,
		})
		_ = w.cell.Spawn(pinned.DefaultSystem(), "") // a fresh id cannot clash
		t.all[w], fresh[i] = struct{}{}, w
	}
	return fresh, nil
}

// replace lets go of all but the first keep workers of the roster, adds fresh
// ones, and returns those let go.
func (t *threads) replace(keep int, fresh []*worker) (old []*worker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old = slices.Clone(t.roster[keep:])
	t.roster = append(slices.Delete(t.roster, keep, len(t.roster)), fresh...)
	t.size.Store(int64(len(t.roster)))
	t.standby = append(t.standby, fresh...)
	for _, w := range old {
		w.cell.Stop()
		w.dismissed = true
		delete(t.broken, w)
	}
	t.standby = slices.DeleteFunc(t.standby, func(w *worker) bool { return w.dismissed })
	if len(fresh) > 0 {
		t.engine.SetRefusal(nil)
	}
	t.promote()
	return old
}

// promote has workers that stand by start serving, as far as there is room.
func (t *threads) promote() {
	for len(t.standby) > 0 && t.active.Load() < t.size.Load() {
		w := t.standby[0]
		t.standby[0], t.standby = nil, t.standby[1:]
		t.active.Add(1)
		w.serving.Store(true)
		w.Wake()
	}
}

// leave is called by a worker whose thread is ending.
func (t *threads) leave(w *worker) {
	t.mu.Lock()
	delete(t.all, w)
	if w.serving.Load() {
		t.active.Add(-1)
	}
	t.promote()
	last := t.dismissed && len(t.all) == 0
	witness := t.anyServing()
	t.mu.Unlock()
	if witness != nil {
		witness.cell.Party().Recheck() // w may have been the last that could take a task
	}
	if last {
		t.engine.Stopped()
	}
}

// anyServing returns a worker that is serving, or nil. mu is held.
func (t *threads) anyServing() *worker {
	for w := range t.all {
		if w.serving.Load() {
			return w
		}
	}
	return nil
}

// setBroken records that w cannot boot because of err, or can again if that is
// nil. While none can, the pool fails its work rather than leave it waiting.
func (t *threads) setBroken(w *worker, err error) {
	t.mu.Lock()
	switch {
	case w.dismissed:
	case err == nil:
		delete(t.broken, w)
		t.engine.SetRefusal(nil)
	default:
		if t.broken[w] = struct{}{}; len(t.broken) == len(t.roster) {
			err = fmt.Errorf("threadpool: no worker can start, though each keeps trying: bootloader: %w", err)
			t.engine.SetRefusal(err)
			t.engine.FailQueued(err)
		}
	}
	t.mu.Unlock()
	t.engine.Drained()
}

func (t *threads) Halt(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.all {
		w.cell.Halt(cause)
	}
}

func (t *threads) Dismiss() {
	t.mu.Lock()
	t.dismissed = true
	for w := range t.all {
		w.cell.Stop()
		if !w.started.Ready() {
			w.cell.Halt(ErrClosed) // its bootloader need not finish
		}
	}
	none := len(t.all) == 0
	t.mu.Unlock()
	if none {
		t.engine.Stopped()
	}
}

func ends(workers []*worker) (cores []*promise.Core) {
	for _, w := range workers {
		cores = append(cores, &w.gone)
	}
	return cores
}
