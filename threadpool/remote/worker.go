package remote

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
	"github.com/cloister-go/cloister/transfer"
)

// workerMark is in the environment of a worker process until it starts serving.
const workerMark = "CLOISTER_WORKER"

var servesIfWorker atomic.Bool

// ServeIfWorker must be the first line of main, or of TestMain, in a program that
// uses [Processes]. In a worker process it runs tasks, and then exits. Anywhere else
// it returns at once.
func ServeIfWorker() {
	servesIfWorker.Store(true)
	if os.Getenv(workerMark) == "" {
		return
	}
	if err := serveParent(); err != nil {
		quit(err)
	}
	os.Exit(0)
}

func quit(err error) {
	fmt.Fprintln(os.Stderr, "cloister worker:", err)
	os.Exit(1)
}

// A worker is the inside of a worker process: a pool of one pinned thread.
type worker struct {
	link    *link.Link
	journal *journal
	pool    atomic.Pointer[threadpool.Pool]
	current atomic.Pointer[errand]

	// These belong to the pool's thread.
	booted  bool
	unheard *order // the last order, if only its record holds its outcome
}

// An errand is an order in a worker's hands.
type errand struct {
	order
	worker *worker
	task   *future.Future[struct{}] // belongs to the link's goroutine
	began  time.Duration
}

var errBye = errors.New("the pool said goodbye")

func serveParent() error {
	// Ctrl-C reaches the whole process group, and is for the parent to act on.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	j, err := openJournal(os.Stdin)
	if err != nil {
		return fmt.Errorf("%s is set, but no pool started this process: %w", workerMark, err)
	}
	// What tasks start is neither a worker nor a party to the journal.
	if os.Stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	if err := os.Unsetenv(workerMark); err != nil {
		return err
	}
	r := reader{rest: j.memory}
	addr := string(r.bytes())
	creds, err := secretTLS(r.bytes())
	if err != nil {
		return err
	}
	clear(j.slot(0))

	w := &worker{journal: j}
	if w.link, err = link.Dial(context.Background(), addr, creds); err != nil {
		return err
	}
	// The parent's death closes the connection, however it dies. Its silence means
	// nothing: it may be in a debugger.
	if errors.Is(w.link.Run(0, w.handle), errBye) {
		w.pool.Load().Close()
	}
	return nil
}

func (w *worker) handle(kind byte, body []byte) error {
	switch kind {
	case recHello:
		go w.start(body) // so that heartbeats are answered while the bootloader runs
	case recOrder:
		e := &errand{worker: w}
		err := e.parse(body)
		if err == nil {
			e.task, err = threadpool.Submit(context.Background(), w.pool.Load(), runErrand, transfer.Share(e))
		}
		return err
	case recCancel:
		if e := w.current.Load(); e != nil && e.id == (&reader{rest: body}).number() {
			e.task.Cancel()
		}
	case recBye:
		return errBye
	}
	return nil
}

func (w *worker) start(hello []byte) {
	boot, err := greet(hello)
	var p *threadpool.Pool
	if err == nil {
		p, err = threadpool.New(1, threadpool.WithQueueSize(math.MaxInt), threadpool.WithPanicHandler(w.caught),
			threadpool.WithName("worker process"), threadpool.WithBootloader(runBootloader, transfer.Share(&errand{order: boot, worker: w})))
	}
	if err != nil {
		o := newOutcome(0, nil, err)
		o.send(w.link, recRefuse)
		return
	}
	w.pool.Store(p)
	w.link.Send(recReady, number(1), nil)
}

func runBootloader(ctx context.Context, shared transfer.Shared[*errand]) (err error) {
	e := shared.Value()
	if e.name != nil {
		_, err = e.call(ctx)
	}
	if err != nil && e.worker.booted {
		quit(err) // the pool starts another process, and moves the tasks that were sent ahead
	}
	e.worker.booted = err == nil
	return err
}

func (o *order) call(ctx context.Context) ([]byte, error) {
	r, err := routeNamed(o.name, o.shape)
	if err != nil {
		return nil, err
	}
	return r.call(ctx, o.arg)
}

func runErrand(ctx context.Context, shared transfer.Shared[*errand]) (none struct{}, _ error) {
	e := shared.Value()
	w := e.worker
	// This task might crash, so the pool must have the last one's outcome first.
	for last := w.unheard; last != nil && w.journal.at(last.slot, last.id, posted); {
		time.Sleep(20 * time.Microsecond)
	}
	w.unheard = nil

	ctx, cancel := e.context(ctx)
	defer cancel()
	w.current.Store(e) // before the journal says so, since only then does the pool send a cancel
	if w.journal.leave(e.slot, e.id, running) {
		e.began = wait.Now()
		w.finish(e.call(ctx))
	}
	w.current.Store(nil)
	return none, nil
}

func (w *worker) finish(result []byte, err error) {
	e := w.current.Swap(nil)
	o := newOutcome(e.id, result, err)
	o.took = wait.Now() - e.began
	if w.journal.keep(e.slot, &o) == posted {
		w.unheard = &order{id: e.id, slot: e.slot}
	}
	o.send(w.link, recOutcome)
}

// caught is the pool's panic handler. The parent reports a task's panic.
func (w *worker) caught(ex *supervision.RemoteException) {
	if w.current.Load() != nil {
		w.finish(nil, ex)
	} else if w.booted {
		quit(fmt.Errorf("%+w", ex))
	}
}
