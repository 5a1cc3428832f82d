package pool

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// An unpinned worker that is pulling an iter.Pull iterator is out of sight, and the iterator's body is
// another goroutine. That cannot act as the worker, since nothing proves that it has not been handed
// on. So when it waits for work of the pool, a spare does what the worker would have done.

var errPulled = errors.New("threadpool: an iter.Pull iterator cannot wait for a task that only the unpinned worker " +
	"which is pulling it may run; range over the sequence instead, or pin the pool")

// mayBePulled reports whether c, which may be nil, could be an iterator that a worker is pulling.
// Finding out takes a new goroutine a few microseconds, which it is spared while every worker is idle.
func (e *Engine) mayBePulled(c *park.Caller) bool {
	return e.Config.Unpinned && e.Local() && e.queue.Items.Members() < len(e.slots()) && await.MakerOf(c) != 0
}

// puller returns the worker that has made the iterator c. Failing that, and less surely, it returns
// one whose task's context c has passed, or nil.
func (e *Engine) puller(ctx context.Context, c *park.Caller) (puller *Slot, isMaker bool) {
	if !e.mayBePulled(c) {
		return nil, false
	}
	maker, task := await.MakerOf(c), taskctx.Of(ctx)
	for _, s := range e.slots() {
		switch running := s.running(); {
		case running == nil:
		case s.goroutine.Load() == maker:
			return s, true
		case running == task:
			puller = s
		}
	}
	return puller, false
}

// lend has a spare run an errand in place of s, as puller has returned that. It waits until done is
// open, the spare has left, or ctx has ended. It returns the error of a spare that cannot boot.
func (s *Slot) lend(ctx context.Context, isMaker bool, todo errand, done *promise.Latch) error {
	spare := s.Engine.startSpare(todo, false)
	if spare == nil {
		return nil
	}
	if isMaker {
		s.deputy.Store(spare)
		defer s.deputy.CompareAndSwap(spare, nil)
		spare.recheck() // it may be waiting for s already
	}

	ends := await.NewSet[*Slot](await.InlineAlways)
	defer ends.Close()
	ends.Add(done, nil, nil)
	ends.Add(&spare.exited, nil, spare)
	if first, _ := ends.Next(ctx); first == spare { // the iterator's own wait notices if ctx has ended
		return spare.booted.Err()
	}
	if done.Ready() && !spare.booted.Ready() {
		spare.worker.Halt(ErrCanceled)
	}
	return nil
}

// offerPulled is offer for a waiter that is no worker of the pool.
func offerPulled(ctx context.Context, t job, c *park.Caller, mode await.Mode) {
	e := t.base().engine
	puller, isMaker := e.puller(ctx, c)
	if puller == nil {
		return
	}
	if o := t.base().order(); o.bound() {
		if isMaker && e.queue.nextFor(o, puller) != nil {
			withdraw(t, errPulled)
		}
		return
	}
	if e.letIdleWorkersStart(t); mode == await.OnSpareWorker {
		e.startSpare(t, true)
	} else if err := puller.lend(ctx, isMaker, t, &t.outcome().Latch); err != nil {
		withdraw(t, err)
	}
}

// offerPulled is Offer for a waiter that is no worker of the pool.
func (b *Batch) offerPulled(ctx context.Context, c *park.Caller) {
	if puller, isMaker := b.engine.puller(ctx, c); puller != nil {
		b.engine.letIdleWorkersStart(b)
		if err := puller.lend(ctx, isMaker, b, &b.done.Latch); err != nil {
			b.abort(err)
		}
	}
}
