package pool

import (
	"context"
	"slices"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/queue"
)

// This file has what nodes need: first for the pool of a client, whose members come and go,
// and then for the pool that a node serves.

// Join makes a member of the worker that start returns, without waiting for it to boot. It has
// no capacity until it says so. Join returns nil if the pool is stopping. A backend uses either
// this and Dismiss, or Reserve and Start.
func (e *Engine) Join(start func(*Slot) Worker) *Slot {
	e.mu.Lock()
	if e.dismissed {
		e.mu.Unlock()
		return nil
	}
	s := e.launch(nil, start)
	s.capacity = 0
	e.members = append(e.members, s)
	e.serving++
	s.serving.Store(true)
	e.mu.Unlock()
	return s
}

// Dismiss takes a member off the roster, and has it stop.
func (e *Engine) Dismiss(s *Slot) {
	e.mu.Lock()
	s.dismissed = true
	e.members = slices.DeleteFunc(e.members, func(m *Slot) bool { return m == s })
	e.recount()
	e.mu.Unlock()
	s.worker.Stop()
}

// AwaitBoot returns the outcome of the worker's first boot.
func (s *Slot) AwaitBoot(ctx context.Context) error {
	if err := await.Until(ctx, &s.booted.Latch, s, deadlock.ForPool); err != nil {
		return err
	}
	return s.booted.Err()
}

// Watch returns about how many tasks wait, and takes none. If it returns zero, Wake follows when
// there may be one. Otherwise another worker is woken, since this one may never take them. It is
// called as Take is.
func (s *Slot) Watch() int {
	e := s.Engine
	s.leaveQueue()
	if s.wait(); !e.queue.HasItem() && !e.hasReturned() {
		return 0
	}
	s.StopWaiting()
	waiting := e.queue.Len() - int(e.tombstones.Load()) + int(e.returned.count.Load())
	for _, b := range e.openBatches() {
		waiting += max(b.size-int(b.cursor.Load()), 0)
	}
	return max(waiting, 1) // what is left of a withdrawn task has to be taken too
}

// Post is Submit past the bound on the queue, for a caller that limits its own tasks. A worker in
// this process gets fn and arg themselves.
func Post[A, R any](ctx context.Context, e *Engine, fn func(context.Context, A) (R, error), arg A) (*await.Future[R], error) {
	if e.Local() {
		return (&call[A, R]{fn: fn, arg: arg}).post(ctx, e)
	}
	payload, err := e.codec.Encode(Func[A, R](fn), new(arg))
	if err != nil {
		return nil, err
	}
	return (&call[any, R]{arg: payload}).post(ctx, e)
}

func (c *call[A, R]) post(ctx context.Context, e *Engine) (*await.Future[R], error) {
	c.future.Source = c
	if e.prepare(ctx, c, &c.task, nil); e.queue.TryPush(c, queue.Overflow) != nil {
		c.ctx.Finish()
		return nil, ErrClosed
	}
	if ctx.Done() != nil {
		e.armSweeper()
	}
	return &c.future, nil
}

// Withdraw fails the task of a future from Post with err, if it has not started and is not with
// a worker. It reports whether it did.
func Withdraw[R any](f *await.Future[R], err error) bool {
	t := f.Source.(job)
	if withdraw(t, err) {
		return true
	}
	r := t.base().engine.returned.takeOf(t)
	if r != nil {
		r.Withdraw(err)
	}
	return r != nil
}

// Withdrawn reports whether the task of a future from Post has failed without leaving the queue.
func Withdrawn[R any](f *await.Future[R]) bool {
	return f.Source.(job).base().runner.Load() == withdrawn
}

// ContextOf returns the context that the task of a future from Post runs with.
func ContextOf[R any](f *await.Future[R]) context.Context { return &f.Source.(job).base().ctx }
