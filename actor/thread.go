package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// ErrRunning is returned by [Thread.Result] while there is no outcome.
var ErrRunning = errors.New("actor: the thread is still running; use Await to wait for it")

// A Thread is a function running on an OS thread of its own, and the future of its
// result. The future completes when the thread has closed its locals and is ending.
//
// Cancel settles the future at once and ends the function's context. The function
// has to notice: [Thread.Join] waits until it has.
type Thread[R any] struct {
	*future.Future[R]
	ended *promise.Core
}

// SpawnThread starts fn(arg) on a new OS thread, which is discarded afterwards. It
// copies arg before it returns. fn must capture no variables (see transfer.Trust),
// and its context derives from ctx.
func SpawnThread[A, R any](ctx context.Context, fn func(context.Context, A) (R, error), arg A, opts ...Option) (_ *Thread[R], err error) {
	if err := checkStart(ctx, fn, fn == nil); err != nil {
		return nil, err
	}
	cfg := config{Use: forThread}
	if err := cfg.apply(opts); err != nil {
		return nil, err
	}
	arg, receipt, err := deepcopy.For[A]().Copy(arg)
	if err == nil {
		err = reserveThread()
	}
	if err != nil {
		receipt.Undo()
		cfg.boot.Undo()
		return nil, err
	}

	t := &oneShot[A, R]{fn: fn, arg: arg}
	labels := threadLabels
	if cfg.name != "" {
		labels = pinned.Labels("cloister.thread", cfg.name)
	}
	t.cell.Init(t, pinned.Config{Name: cmp.Or(cfg.name, "a thread"), Labels: labels, Boot: cfg.boot, Reporter: cfg.onPanic})
	t.work.Parent = ctx
	t.work.Core().Producer, t.ended.Producer = t, t
	t.work.Core().Start(t.cell.Party())
	promise.Deliver(receipt, t.cell.Party())
	if cfg.boot != nil && ctx.Done() != nil {
		t.ended.Release(context.AfterFunc(ctx, func() { t.cell.Halt(wait.Reason(ctx)) }))
	}
	_ = t.cell.Spawn(cfg.system, "") // a fresh id cannot clash
	return &Thread[R]{Future: (*future.Future[R])(&t.work.Of), ended: &t.ended}, nil
}

var threadLabels = pinned.Labels("cloister.thread", "unnamed")

// checkStart returns why fn cannot be started under ctx, or nil.
func checkStart[F any](ctx context.Context, fn F, isNil bool) error {
	if isNil {
		return fmt.Errorf("actor: %w", pinned.ErrNilFunc)
	}
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	return deepcopy.CheckFunc(fn)
}

func reserveThread() error {
	if err := osthread.Reserve(1); err != nil {
		return fmt.Errorf("actor: %w; many actors can share the threads of a Group", err)
	}
	return nil
}

// IsRunning reports whether the thread has no outcome yet.
func (t *Thread[R]) IsRunning() bool { return !t.IsCompleted() }

// Result returns the outcome without waiting, or [ErrRunning].
func (t *Thread[R]) Result() (R, error) {
	if t.IsRunning() {
		var zero R
		return zero, ErrRunning
	}
	return t.Await(context.Background())
}

// Join waits until the function has returned and the thread is ending. That is
// when Await returns, unless the thread was canceled.
func (t *Thread[R]) Join(ctx context.Context) error { return t.ended.Wait(ctx, wait.ForReply) }

// oneShot is the tenant of a thread: an actor that gets one message and stops.
type oneShot[A, R any] struct {
	promise.Unaided
	cell  pinned.Cell
	work  promise.Work[R]
	ended promise.Core

	fn    func(context.Context, A) (R, error) // nil once it has been called
	arg   A
	value R
	err   error
}

func (t *oneShot[A, R]) Abort(cause error) {
	if t.work.Core().Fail(cause) {
		t.cell.Halt(cause)
	}
}

func (t *oneShot[A, R]) Stuck(stuck wait.Probe) bool { return stuck(t.cell.Party()) }
func (t *oneShot[A, R]) Spinner() *wait.Spinner      { return nil }

func (t *oneShot[A, R]) Next() any { return t }

func (t *oneShot[A, R]) Run(c *pinned.Cell) {
	var zero A
	fn, arg, ctx := t.fn, t.arg, t.work.Context()
	t.fn, t.arg = nil, zero
	defer c.Stop()
	if t.err = wait.Reason(ctx); t.err != nil {
		return
	}
	c.Guard(func() {
		v, err := fn(ctx, arg)
		t.value, t.err = promise.Export(deepcopy.For[R](), v, err)
	}, func(ex *supervision.RemoteException) {
		t.err = ex
		c.Fail(ex)
	})
}

func (t *oneShot[A, R]) Booted(err error) {
	if err != nil {
		t.err = fmt.Errorf("actor: bootloader: %w", err)
	}
}

func (t *oneShot[A, R]) Supervise(pinned.Failure) pinned.Verdict {
	return pinned.Verdict{Directive: supervision.Stop}
}

func (t *oneShot[A, R]) Gone() {
	t.work.Settle(t.value, t.err)
	t.ended.Fail(nil)
}

// A thread has no constructor, no stop hook and no mailbox to speak of.

func (t *oneShot[A, R]) Ready() bool                { return false }
func (t *oneShot[A, R]) Idle() bool                 { return false }
func (t *oneShot[A, R]) Boot(context.Context) error { return nil }
func (t *oneShot[A, R]) Retire(bool)                {}
func (t *oneShot[A, R]) Stopped()                   {}
func (t *oneShot[A, R]) Post(msg any)               { t.cell.DeadLetter(msg) }
func (t *oneShot[A, R]) Len() int                   { return 0 }
