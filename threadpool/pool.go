// Package threadpool runs tasks on a fixed set of OS threads.
//
// Each worker is an actor with its own mailbox and, unless the pool is made
// [WithoutPinning], its own thread. A task's argument and captures are deep-copied on
// the way in, and its result on the way out (see package transfer), so neither side can
// race with the other.
//
// [Go] and [Submit] run one task and return a future. [Map] runs one for each item of a
// slice, and [Stream] for each item of a sequence. Every task that is accepted
// ends in exactly one outcome: its value, its error, a
// *supervision.RemoteException if it panicked, or a cancellation.
//
// A task may use its own pool, to any depth, even with one worker.
package threadpool

import (
	"context"
	"errors"
	"runtime"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var (
	// ErrClosed refuses work after Close, Cancel or Shutdown.
	ErrClosed = pool.ErrClosed
	// ErrCanceled is the outcome of a task that was queued when its pool was
	// canceled. It matches future.ErrCanceled and context.Canceled.
	ErrCanceled = pool.ErrCanceled
	// ErrQueueFull is returned by [TrySubmit] when there is no room.
	ErrQueueFull = pool.ErrQueueFull
	// ErrStillStopping says that a Resize or Reload has taken effect, but its context ended before
	// the old workers had finished their tasks. The error matches the context's too.
	ErrStillStopping = pool.ErrStillStopping

	errNoPool = errors.New("threadpool: nil or zero Pool; make it with New and check the error")
)

// A Pool is a set of workers and a bounded queue of tasks. It is safe for
// concurrent use, and sent to another thread it is the same Pool there.
//
// A Pool that becomes unreachable is closed by the garbage collector: it finishes
// its work and gives its threads back.
type Pool struct {
	_     rules.Handle
	inner *pool.Engine
}

func init() {
	pool.Wrap = func(e *pool.Engine) any { return wrap(e) }
	pool.Unwrap = func(p any) *pool.Engine { return p.(*Pool).engine() }
}

func wrap(e *pool.Engine) *Pool {
	p := &Pool{inner: e}
	if !park.InBubble() {
		runtime.AddCleanup(p, (*pool.Engine).Close, e)
	}
	return p
}

// engine returns nil for a nil or zero Pool.
func (p *Pool) engine() *pool.Engine {
	if p == nil {
		return nil
	}
	return p.inner
}

// New starts a pool with that many workers; 0 means GOMAXPROCS. It returns when
// every worker has started and run its bootloader. If one of those fails, New
// stops the rest and returns an error that matches the bootloader's.
func New(workers int, opts ...Option) (*Pool, error) {
	workers, err := pool.Size(workers)
	if err != nil {
		return nil, err
	}
	cfg, err := pool.Configure(opts)
	if err != nil {
		return nil, err
	}
	e, err := pool.NewLocal(cfg, workers)
	if err != nil {
		cfg.Boot.Undo()
		return nil, err
	}
	return wrap(e), nil
}

// IsClosed reports whether the pool refuses new work for good.
func (p *Pool) IsClosed() bool {
	e := p.engine()
	return e == nil || e.Closed()
}

// Close refuses new work, finishes the work already accepted, and returns when
// the workers have stopped. Called from one of the pool's own tasks it returns at
// once, as they cannot stop before that task ends. It may be repeated.
func (p *Pool) Close() {
	_ = p.Shutdown(context.Background()) // nothing ends that wait
}

// Cancel refuses new work, fails the queued tasks with [ErrCanceled], and returns
// at once. Running tasks finish normally; Close waits for them.
func (p *Pool) Cancel() {
	if e := p.engine(); e != nil {
		e.Cancel()
	}
}

// Shutdown is Close with a limit. If ctx ends first, it does what Cancel does,
// ends the contexts of the running tasks, and returns the context's error without
// waiting for them.
//
// Nil means that every accepted task has its outcome and the workers have stopped, with
// one exception. If the caller is a task of the pool, or something that one is waiting
// for, the workers cannot stop first: Shutdown returns nil at once, and the stop goes on.
func (p *Pool) Shutdown(ctx context.Context) error {
	e := p.engine()
	if e == nil {
		return errNoPool
	}
	e.Close()
	err := e.AwaitStop(ctx)
	if err != nil {
		e.Halt()
	}
	return err
}

// Resize changes the number of workers; 0 means GOMAXPROCS. It returns when the
// new ones have booted, or when the surplus ones have finished their tasks and
// stopped. If a bootloader fails or ctx ends during the boot, the pool stays as it
// was. If ctx ends later, the change stands, and the error matches [ErrStillStopping].
// Called from one of the pool's own tasks, it does not wait for workers to stop.
func (p *Pool) Resize(ctx context.Context, workers int) error {
	e := p.engine()
	if e == nil {
		return errNoPool
	}
	workers, err := pool.Size(workers)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(p)
	return e.Resize(ctx, workers)
}

// Reload replaces every worker with a new one that has run the bootloader. The
// old workers serve until all the new ones have booted; then each finishes its
// task and hands over. No task is lost or repeated. If a bootloader fails, Reload
// returns that error and the old workers go on.
//
// Nil means that the new workers serve and the old ones have stopped. If the caller is a
// task of the pool, it means only the first. If the caller is something that a task is
// waiting for, it means that the reload will go on without the caller.
//
// Reloads requested while one is in progress share a single further one, which goes on while
// any of them waits. Otherwise ctx is treated as by [Pool.Resize].
func (p *Pool) Reload(ctx context.Context) error {
	e := p.engine()
	if e == nil {
		return errNoPool
	}
	defer runtime.KeepAlive(p)
	return e.Reload(ctx)
}

// ReloadWith is [Pool.Reload] with a new argument for the bootloader, of the same type as the
// first. Every worker that starts from then on gets a copy of it, be that after a restart, a
// Resize or another Reload. If the reload fails, the pool keeps the old argument.
func ReloadWith[A any](ctx context.Context, p *Pool, arg A) error {
	e := p.engine()
	if e == nil {
		return errNoPool
	}
	defer runtime.KeepAlive(p)
	return e.ReloadWith(ctx, arg)
}

// Pause has the workers start no more tasks until [Pool.Resume], and returns at once. Running tasks
// finish, with the nested ones that they run themselves, and the queue takes new ones as long as it
// has room. A [Broadcast] still runs. Closing the pool resumes it.
func (p *Pool) Pause() {
	if e := p.engine(); e != nil {
		e.Pause()
	}
}

// Resume undoes [Pool.Pause], however often that was called.
func (p *Pool) Resume() {
	if e := p.engine(); e != nil {
		e.Resume()
	}
}
