// Package dispatch is what the backends for processes and for nodes have in common on the
// pool's side. A [Worker] keeps one peer connected, and a [Flight] accounts for the tasks
// that one connection has.
//
// Each Worker has one goroutine, which owns its Flight and runs the backend's loop.
// Everything else reaches it as an [Event], so none of that state has a lock.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
)

// ErrNoWorkers is remote.ErrNoWorkers.
var ErrNoWorkers = errors.New("remote: no worker can be reached")

// A Config is the options of package remote that both backends have.
type Config struct {
	Pool           pool.Config
	Codec          *call.Codec
	Timeout, Grace time.Duration
	Retries        int
}

// A Conn is a connection to a peer that is ready for tasks.
type Conn interface {
	// Serve sends it tasks until the Worker is stopped or the peer is lost, and returns
	// why it was lost. It leaves its Flight empty, and holds nothing afterwards.
	Serve() error
}

// A Connector starts a worker process, or dials a node. ctx bounds only that.
type Connector func(ctx context.Context, f *Flight) (Conn, error)

// An Event is a set of reasons for a Worker's goroutine to look up.
type Event uint32

// The events.
const (
	Woken    Event = 1 << iota // by the pool or the peer
	Recalled                   // the tasks that have not started are wanted back
	Review                     // a task's context has ended, or its grace period has
	Tick                       // tasks have been in flight for a while
)

// A Worker is the pool.Worker of one process or node.
type Worker struct {
	cfg     *Config
	slot    *pool.Slot
	connect Connector

	events atomic.Uint32
	signal chan struct{} // holds a token if events may be set
	halted atomic.Pointer[error]
	ctx    context.Context // ends when the worker is to take no more tasks
	stop   context.CancelCauseFunc
	outage outage
}

// Start starts a Worker. It goes on connecting until the pool stops it.
func Start(cfg *Config, slot *pool.Slot, connect Connector) *Worker {
	w := &Worker{cfg: cfg, slot: slot, connect: connect, signal: make(chan struct{}, 1)}
	w.outage.slot, w.outage.patience = slot, 2*cfg.Timeout
	w.ctx, w.stop = context.WithCancelCause(context.Background())
	go w.run()
	return w
}

// Wake implements pool.Worker.
func (w *Worker) Wake() { w.post(Woken) }

// Recall implements pool.Worker.
func (w *Worker) Recall() { w.post(Recalled) }

// Stop implements pool.Worker.
func (w *Worker) Stop() {
	w.stop(pool.ErrClosed)
	w.post(Recalled)
}

// Halt implements pool.Worker.
func (w *Worker) Halt(cause error) {
	w.halted.Store(&cause)
	w.stop(cause)
	w.post(Recalled | Review)
}

func (w *Worker) post(e Event) {
	if Event(w.events.Load())&e != e && w.events.Or(uint32(e)) == 0 {
		select {
		case w.signal <- struct{}{}:
		default:
		}
	}
}

var backoff = supervision.Backoff{Min: 20 * time.Millisecond, Max: 2 * time.Second}

func (w *Worker) run() {
	defer w.slot.Exited()
	defer w.outage.forget()
	w.outage.begin()
	for first, failures := true, 0; first || w.ctx.Err() == nil; first = false {
		f := newFlight(w)
		conn, err := w.connect(w.ctx, f)
		if err != nil {
			w.outage.fail(err)
		} else {
			w.outage.end()
		}
		if w.slot.SetDown(err != nil); first {
			w.slot.Booted(err)
		}
		if err == nil {
			began := time.Now()
			err = conn.Serve()
			f.close()
			w.slot.SetDown(true)
			w.outage.begin()
			// A peer that did some work is replaced at once. One that keeps dropping us
			// is not hurried.
			if f.used || time.Since(began) > backoff.Max {
				failures = 0
				continue
			}
			w.outage.fail(err)
		}
		select {
		case <-time.After(backoff.Delay(failures)):
			failures++
		case <-w.ctx.Done():
		}
	}
}

// An outage is a time without a peer. The slot counts as broken once that has lasted too
// long and an attempt to connect has failed: a peer that is merely slow to boot is waited for.
type outage struct {
	slot     *pool.Slot
	patience time.Duration
	began    time.Time

	mu    sync.Mutex // guards the rest
	err   error      // of the last attempt; nil if there is no outage
	timer *time.Timer
}

func (o *outage) begin() { o.began = time.Now() }

func (o *outage) fail(err error) {
	o.forget()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = err
	o.timer = time.AfterFunc(o.patience-time.Since(o.began), func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.err != nil {
			o.slot.SetBroken(fmt.Errorf("%w, though the pool keeps trying: %w", ErrNoWorkers, o.err))
		}
	})
}

func (o *outage) end() {
	o.forget()
	o.slot.SetBroken(nil)
}

func (o *outage) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err = nil; o.timer != nil {
		o.timer.Stop()
	}
}
