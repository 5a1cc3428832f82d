package pool

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/petermattis/goid"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/supervision"
)

// local is the Backend of workers in this process, each of which is an actor.
type local struct {
	pinned bool
	labels *mailbox.Labels
}

// NewLocal starts a pool whose workers are in this process.
func NewLocal(cfg Config, workers int) (*Engine, error) {
	if first := cfg.Boot; first != nil {
		cfg.Rebind = func(arg any) (any, error) { return first.With(arg) }
	}
	e := New(cfg, &local{!cfg.Unpinned, mailbox.NewLabels("cloister.pool", cfg.Name)}, nil)
	e.queue.Parallel = runtime.GOMAXPROCS(0)
	if !cfg.Unpinned {
		e.spinner = &park.Spinner{Crowded: e.crowded}
		e.refills = &park.Spinner{Crowded: e.saturated, ForWaking: true}
		e.lazyWake = e.queue.Parallel == 1
	}
	return e, e.Open(e.Resize(context.Background(), workers))
}

// awake is how many workers are not asleep in the queue.
func (e *Engine) awake() int { return e.Workers() - e.queue.Items.Members() }

// saturated reports whether the workers that are awake could fill every processor.
func (e *Engine) saturated() bool { return e.awake() >= e.queue.Parallel }

// crowded reports whether one who spins holds a processor that somebody else needs: because the
// workers have all of them, or because a woken worker would take the last. A short queue does not
// count for that, as the workers would have emptied it before the submitter was back.
func (e *Engine) crowded() bool {
	const long = 32
	q := &e.queue
	return e.saturated() || q.Items.Waking() && e.awake()+1 >= q.Parallel && q.Len() >= long
}

// maxUnpinned is far more workers than have a use, and few enough to fit in memory.
const maxUnpinned = 1 << 20

func (l *local) Reserve(n int) error {
	if !l.pinned && n > maxUnpinned {
		return fmt.Errorf("threadpool: %d workers; use at most %d", n, maxUnpinned)
	} else if !l.pinned {
		return nil
	}
	if err := osthread.Reserve(n); err != nil {
		return fmt.Errorf("threadpool: %w; tasks that need no thread of their own can run WithoutPinning", err)
	}
	return nil
}

func (l *local) Start(s *Slot) Worker { return l.start(s, nil) }

func (l *local) start(s *Slot, only errand) Worker {
	w := &worker{Slot: s, only: only}
	w.labels.pool = l.labels.Context()
	place := mailbox.OwnGoroutine
	if l.pinned {
		place = func() mailbox.Placement { return mailbox.OwnThread(nil) } // it spins in the queue
	}
	w.box.Init(w, place(), l.labels, s.Engine.Config.Reporter)
	s.caller = w.box.Caller()
	w.address = mailbox.NewAddress(mailbox.DefaultSystem(), "", w)
	_ = w.address.Register() // a fresh id cannot clash
	w.box.Start()
	return (*control)(&w.box)
}

// control is a worker's mailbox, as a Worker.
type control mailbox.Mailbox

func (c *control) Wake()            { (*mailbox.Mailbox)(c).Wake() }
func (c *control) Stop()            { (*mailbox.Mailbox)(c).Stop() }
func (c *control) Halt(cause error) { (*mailbox.Mailbox)(c).Halt(cause) }
func (c *control) Recall()          {}

// A worker is the Handler of a mailbox whose messages are the pool's tasks.
type worker struct {
	box mailbox.Mailbox
	*Slot
	address  *mailbox.Address
	only     errand // nil unless it is a spare
	running  bool
	restarts mailbox.Restarts
	labels   labels

	// Of the incarnation:
	tasks    int // that it has started, if they are counted
	retiring bool
	runner   *Runner // that is its task
}

// worker returns c as one of e's workers, or nil.
func (e *Engine) worker(c *park.Caller) *worker {
	if m := mailbox.Of(c); m != nil {
		if w, ok := m.Handler().(*worker); ok && w.Engine == e {
			return w
		}
	}
	return nil
}

func (w *worker) Start(ctx context.Context) error {
	cfg := &w.Engine.Config
	if w.goroutine.Store(goid.Get()); !cfg.Unpinned {
		osthread.SetName(cfg.Name)
		w.SetSystemID(osthread.ID())
	}
	boot, _ := w.Boot.(*mailbox.Bootloader)
	if err := cmp.Or(boot, cfg.Boot).Run(ctx, &w.box); err != nil {
		return err
	}
	w.running, w.tasks, w.retiring = true, 0, false
	w.SetDown(false)
	if w.restarts.Started(true); w.booted.Ready() {
		w.SetBroken(nil)
	}
	w.Booted(nil)
	return nil
}

func (w *worker) Ready() bool { return w.ready() }

func (w *worker) Receive() bool {
	if w.only != nil {
		w.runSpare()
		return true
	}
	if next := w.next(); next != nil {
		next.run(w)
		return true
	}
	return w.serving.Load() && w.Engine.spinner != nil && w.spin()
}

// spin polls an empty queue for a task. If a submitter is waking, one is sure to come: but only once
// that has a processor, so a worker that holds the last one goes to sleep.
func (w *worker) spin() bool {
	e, q := w.Engine, &w.Engine.queue
	if !q.ProducerWaits() || q.Diverted() { // in which case the queue may be full of others' tasks
		return q.Items.Spin(e.spinner, &w.box)
	}
	return !e.saturated() && q.Items.Spin(e.refills, &w.box)
}

func (w *worker) Idle() {
	w.labels.apply(nil)
	w.wait()
}

// startAttempts is how often in a row a worker's bootloader fails before the pool stops
// counting on that worker. It goes on trying.
const startAttempts = 5

func (w *worker) Supervise(f mailbox.Failure) {
	policy := w.Engine.Config.Policy
	switch {
	case f.Starting && w.booted.Settle(bootError(f.Err)), w.only != nil:
		w.box.Stop()
		return
	case f.Starting:
		w.failedToRestart(f.Err)
	case f.Panic.RemoteClass() == supervision.GoexitClass:
	case w.box.Decide(policy, f.Panic) == supervision.Resume:
		return
	}
	w.CountRestart()
	w.box.Restart(w.restarts.Next(policy.Backoff))
}

func (w *worker) failedToRestart(err error) {
	if w.restarts.Started(false); w.restarts.FailedStarts() == startAttempts {
		slog.Error("cloister: a worker cannot restart, and keeps trying", "in", w.String(), "error", err)
	}
	if w.restarts.FailedStarts() >= startAttempts {
		w.SetBroken(fmt.Errorf("threadpool: no worker can start, though each keeps trying: bootloader: %w", err))
	}
}

func (w *worker) Stop(bool) {
	w.running = false
	w.SetDown(true)
	w.labels.apply(nil)
	w.StopWaiting()
}

func (w *worker) Done() {
	w.address.Close()
	if w.only != nil {
		w.Engine.mu.Lock()
		w.Engine.spares--
		w.Engine.mu.Unlock()
	}
	w.Exited()
}

// Post, Len and Interrupt make a worker a mailbox.Addressee. It takes tasks only from the
// queue, and stops only with the pool.

func (w *worker) Post(msg any) { w.address.DeadLetter(msg) }
func (w *worker) Len() int     { return w.Engine.queue.Len() }
func (w *worker) Interrupt()   {}
