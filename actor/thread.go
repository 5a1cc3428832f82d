package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/futures"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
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
	run *threadRun
}

// SpawnThread starts fn(arg) on a new OS thread, which is discarded afterwards. It copies
// arg, and what fn captures, before it returns (see transfer.Use). fn's context derives
// from ctx.
func SpawnThread[A, R any](ctx context.Context, fn func(context.Context, A) (R, error), arg A, opts ...Option) (*Thread[R], error) {
	if err := checkStart(ctx, fn == nil); err != nil {
		return nil, err
	}
	fn, arg, receipt, err := deepcopy.ForCall[func(context.Context, A) (R, error), A]().Copy(fn, arg)
	if err != nil {
		return nil, err
	}
	return startThread(ctx, func(ctx context.Context) (R, error) { return fn(ctx, arg) }, receipt, opts)
}

// Go is [SpawnThread] for a function that needs no argument, such as a closure.
func Go[R any](ctx context.Context, fn func(context.Context) (R, error), opts ...Option) (*Thread[R], error) {
	if err := checkStart(ctx, fn == nil); err != nil {
		return nil, err
	}
	fn, _, receipt, err := deepcopy.ForCall[func(context.Context) (R, error), struct{}]().Copy(fn, struct{}{})
	if err != nil {
		return nil, err
	}
	return startThread(ctx, fn, receipt, opts)
}

var threadLabels = mailbox.NewLabels("cloister.thread", "unnamed")

func startThread[R any](ctx context.Context, fn func(context.Context) (R, error), receipt *deepcopy.Receipt, opts []Option) (*Thread[R], error) {
	t := &oneShot[R]{fn: fn}
	t.cfg.Use = forThread
	err := t.cfg.apply(opts)
	if err == nil {
		labels := threadLabels
		if t.cfg.name != "" {
			labels = mailbox.NewLabels("cloister.thread", t.cfg.name)
		}
		err = t.cfg.place(nil, func(p mailbox.Placement, _ *host) { t.box.Init(t, p, labels, t.cfg.onPanic) })
	}
	if err != nil {
		receipt.Undo()
		t.cfg.boot.Undo()
		return nil, err
	}
	t.ctx.Init(ctx)
	t.future.Source = t
	resolver.Deliver(receipt, t.box.Caller())
	resolver.Carry(receipt, t)
	t.box.Start()
	return &Thread[R]{futures.Wrap(&t.future), &t.threadRun}, nil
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
func (t *Thread[R]) Join(ctx context.Context) error {
	return await.Until(ctx, &t.run.ended, t.run, deadlock.ForReply)
}

// A threadRun is the part of a thread that does not depend on its result. It is not spun
// for: a thread starts and ends sooner when the waiter hands over its processor.
type threadRun struct {
	box   mailbox.Mailbox
	cfg   config
	ctx   taskctx.Context
	ended promise.Latch
}

func (t *threadRun) Stuck(s *deadlock.Search) bool { return t.box.Stuck(s) }
func (t *threadRun) String() string                { return cmp.Or(t.cfg.name, "a thread") }

// oneShot is the Handler of a thread: an actor whose start is its whole life.
type oneShot[R any] struct {
	threadRun
	mailbox.NoMessages
	future await.Future[R]
	fn     func(context.Context) (R, error) // nil once it has been called
	value  R
	err    error
}

func (t *oneShot[R]) Cancel(cause error) {
	if t.future.Claim() {
		t.ctx.Cancel(cause)
		t.box.Halt(cause)
		t.future.Outcome.Publish(cause)
	}
}

func (t *oneShot[R]) Start(context.Context) error {
	defer t.box.Stop()
	if err := t.cfg.boot.Run(&t.ctx, &t.box); err != nil {
		return err
	}
	fn := t.fn
	if t.fn, t.err = nil, park.Reason(&t.ctx); t.err == nil {
		v, err := fn(&t.ctx)
		t.value, t.err = fault.Export(deepcopy.For[R](), v, err)
	}
	return nil
}

func (t *oneShot[R]) Supervise(f mailbox.Failure) {
	if t.err = f.Err; t.fn != nil {
		t.err = fmt.Errorf("actor: bootloader: %w", f.Err)
	}
}

func (t *oneShot[R]) Stop(bool) { t.ctx.Finish() }

func (t *oneShot[R]) Done() {
	t.future.Settle(t.value, t.err)
	t.ended.Open()
}
