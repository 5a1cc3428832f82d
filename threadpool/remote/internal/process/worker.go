package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

var servesIfWorker atomic.Bool

// self is nil unless this process is a worker. It takes over what the process inherited
// before the program's own packages are initialised, so that a program which they start
// gets none of it, and a signal meanwhile does no harm.
var self *worker

func init() {
	mark := os.Getenv(workerMark)
	if mark == "" {
		return
	}
	var err error
	if self, err = adopt(mark); err != nil {
		quit(err)
	}
	go self.obey()
}

// ServeIfWorker is remote.ServeIfWorker.
func ServeIfWorker() {
	if servesIfWorker.Store(true); self == nil {
		return
	}
	if err := self.serve(); err != nil {
		quit(err)
	}
	os.Exit(0)
}

func quit(err error) {
	fmt.Fprintln(os.Stderr, "cloister worker:", err)
	os.Exit(1)
}

// A worker is the inside of a worker process. It has a pool of one pinned thread, and one
// long task in that, which reads the ring and calls the functions. So a task is handed to no
// other goroutine, and still has the Locals and the bootloader of a thread.
type worker struct {
	memory  *memory
	bell    bell
	ringing *os.File
	control *os.File

	current  atomic.Pointer[task]
	canceled atomic.Pointer[transport.Header] // the last Cancel or Expire record
	booting  atomic.Bool                      // the bootloader is running again, or has failed to
	reported chan struct{}                    // receives when the outcome of a panic is in the ring

	// These belong to the long task, and between two of those to the main goroutine.
	parser  transport.Parser
	fed     int // how many bytes of the ring the parser has
	out     transport.Outbox
	spinner spinner
	scratch []byte // for a small result
	boot    []byte
	booted  bool
	recycling
}

// A task is the one that a worker is running.
type task struct {
	ctx      taskctx.Context
	deadline *transport.Deadline
	id       uint64
	began    time.Duration
}

func adopt(mark string) (*worker, error) {
	files, err := inherit(mark)
	var m *memory
	if err == nil {
		m, err = mapMemory(files[memoryFile])
	}
	if err != nil {
		return nil, fmt.Errorf("%s is set, but no pool started this process: %w", workerMark, err)
	}
	if m.identity.Load() != image.Identity() {
		return nil, errors.New("the executable is no longer the one that the pool's process runs; restart that process")
	}
	settle(m.umask)
	w := &worker{memory: m, bell: bell{files[poolBell]}, ringing: files[workerBell], control: files[controlPipe], scratch: make([]byte, 0, 1<<10)}
	w.reported = make(chan struct{}, 1)
	return w, errors.Join(files[memoryFile].Close(), os.Unsetenv(workerMark))
}

// obey reads the control pipe. The parent's death closes that, however it dies. Its silence
// means nothing: it may be in a debugger.
func (w *worker) obey() {
	for record := make([]byte, transport.HeaderSize); ; {
		if _, err := io.ReadFull(w.control, record); err != nil {
			endOwnFamily()
			os.Exit(1)
		}
		if h := transport.ParseHeader(record); h.Kind == ping {
			w.bell.ring()
		} else {
			w.canceled.Store(&h)
			w.cancelIfAsked()
		}
	}
}

// cancelIfAsked is called after either current or canceled is set, so whichever is set last
// brings the two together.
func (w *worker) cancelIfAsked() {
	if t, h := w.current.Load(), w.canceled.Load(); t != nil && h != nil && t.id == h.Number {
		t.ctx.Cancel(t.deadline.Obey(h.Kind))
	}
}

func (w *worker) serve() error {
	w.memory.serving.Store(1)
	w.header()
	name := w.greet(w.body())
	w.parser.Next()
	onRetire := func(c *pool.Config) error {
		c.OnRetire = w.retire
		return nil
	}
	p, err := threadpool.New(1, threadpool.WithName(name), onRetire, threadpool.WithPanicHandler(panicked), threadpool.WithBootloader(runBootloader, struct{}{}))
	if err != nil {
		w.out.Add(transport.Refuse, 0, call.ForProcesses.EncodeRefusal(err))
		w.flush()
		return nil
	}
	defer p.Close()
	defer close(w.reported)
	w.out.Add(transport.Ready, 0, nil)
	w.flush()
	for {
		long, err := threadpool.Submit(context.Background(), p, runTasks, struct{}{})
		if err == nil {
			_, err = long.Await(context.Background())
		}
		if err == nil || w.current.Load() == nil {
			return err
		}
		// The task panicked, and the pool restarts the thread.
		w.parser.Next()
		w.memory.restart.Store(closingLocals)
		w.finish(nil, err)
		w.reported <- struct{}{}
	}
}

// panicked is the panic handler of the worker's pool. The parent reports a task's panic.
func panicked(ex *supervision.RemoteException) {
	if self.booting.Load() {
		quit(fmt.Errorf("%+w", ex))
	}
}

func runBootloader(ctx context.Context, _ struct{}) (err error) {
	w := self
	if w.booted {
		<-w.reported // or a failure here would hide the panic
		w.announce(rebooting)
	}
	if w.booting.Store(w.booted); len(w.boot) > 0 {
		_, err = call.ForProcesses.Run(ctx, w.boot, func() {}, nil)
	}
	if err != nil && w.booted {
		quit(err) // the parent starts another process
	}
	w.booting.Store(false)
	if w.booted {
		w.announce(restarted)
	}
	w.booted = err == nil
	return err
}

func (w *worker) announce(step uint64) {
	w.memory.restart.Store(step)
	w.bell.ring()
}

// runTasks is the long task. It returns when the parent says goodbye.
func runTasks(context.Context, struct{}) (none struct{}, _ error) {
	w := self
	for next := w.parser.Next; ; {
		h := w.header()
		if h.Kind == bye {
			return none, nil
		}
		// Should a large argument prove fatal, it is this task that fails.
		mine := !w.retiring && w.memory.next.CompareAndSwap(h.Number, h.Number+1)
		record := w.body()
		if !mine {
			next()
			continue
		}
		ctx, deadline, body, err := transport.ParseContext(record)
		if err != nil {
			quit(err)
		}
		t := &task{id: h.Number, deadline: deadline, began: park.Now()}
		t.ctx.Init(ctx)
		w.current.Store(t)
		w.watchMemory()
		w.cancelIfAsked()
		w.finish(call.ForProcesses.Run(&t.ctx, body, next, w.scratch))
	}
}

// finish puts the outcome of the current task in the ring.
func (w *worker) finish(result []byte, err error) {
	t, kind := w.current.Load(), transport.Returned
	if err != nil {
		kind, result = call.ForProcesses.EncodeError(err)
	}
	w.retireIfDue()
	var head [10]byte
	w.out.AddOwned(kind, t.id, dispatch.AppendTook(head[:0], park.Now()-t.began), result)
	w.flush()
	w.current.Store(nil)
	t.ctx.Finish()
	t.deadline.ReleaseAfter(&t.ctx)
}

func (w *worker) flush() {
	r := &w.memory.outcomes
	for r.write(&w.out, w.bell); !w.out.Empty(); r.write(&w.out, w.bell) {
		w.await(r.writerAsleep, r.room)
	}
}

// header waits for the next record.
func (w *worker) header() transport.Header {
	for !w.parser.Header() {
		w.feed()
	}
	return w.parser.Current
}

// body waits for the rest of it.
func (w *worker) body() []byte {
	for {
		if body, complete := w.parser.Body(); complete {
			return body
		}
		w.feed()
	}
}

// feed gives the parser the next bytes of the ring.
func (w *worker) feed() {
	if err := w.parser.Err(); err != nil {
		quit(err)
	}
	r := &w.memory.tasks
	r.consume(w.fed, w.bell)
	w.await(r.readerAsleep, r.unread)
	chunk := r.unread()
	w.parser.Feed(chunk)
	w.fed = len(chunk)
}

// await waits until a ring has bytes, or room for them.
func (w *worker) await(asleep *atomic.Uint64, span func() []byte) {
	ready := func() bool { return len(span()) > 0 }
	if ready() || w.spinner.spin(ready) {
		return
	}
	var chimes [64]byte
	for asleep.Store(1); !ready(); asleep.Store(1) {
		if _, err := w.ringing.Read(chimes[:]); err != nil {
			select {} // the parent is gone, and obey ends the process
		}
	}
	asleep.Store(0)
}
