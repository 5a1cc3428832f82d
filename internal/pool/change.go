package pool

import (
	"context"
	"slices"
	"sync"

	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/wait"
)

// changes is what an Engine keeps for Resize and Reload.
type changes struct {
	turn queue.Queue[struct{}] // full while the crew is being altered; a channel would block a shared thread

	mu       sync.Mutex      // guards the rest
	leaving  []*promise.Core // of workers that were let go, and may not have stopped
	rotating bool
	next     *rotation // which everyone who asks for a reload meanwhile shares
}

// A rotation is one replacement of every worker.
type rotation struct {
	done    promise.Core
	ctx     context.Context // ends when every caller has given up
	cancel  context.CancelFunc
	callers int // guarded by changes.mu
}

// alter has the crew carry out plan, in turn with other changes.
func (e *Engine) alter(ctx context.Context, plan func(size int) (keep, hire int)) (old []*promise.Core, err error) {
	c := &e.changes
	if err := c.turn.Push(ctx, wait.Current(), struct{}{}); err != nil {
		return nil, err
	}
	defer c.turn.TryPop(new(struct{}))
	if err := wait.Reason(ctx); err != nil {
		return nil, err
	}
	if e.Queue.Closed() {
		return nil, ErrClosed
	}
	size := e.Crew.Workers()
	keep, hire := plan(size)
	if old, err = e.Crew.Alter(ctx, keep, hire); err != nil {
		if e.Queue.Closed() {
			err = ErrClosed // which is what cut the boot short
		}
		return nil, err
	}
	e.Resized(size, keep+hire)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaving = append(slices.DeleteFunc(c.leaving, (*promise.Core).Ready), old...)
	return old, nil
}

// AwaitGone waits for the ends of workers that have been let go.
func AwaitGone(ctx context.Context, ends []*promise.Core) error {
	for _, end := range ends {
		if err := end.WaitOut(ctx, wait.ForPool); err != nil {
			return err
		}
	}
	return nil
}

// Resize changes the number of workers.
func (e *Engine) Resize(ctx context.Context, workers int) error {
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	old, err := e.alter(ctx, func(size int) (int, int) { return min(size, workers), max(workers-size, 0) })
	if err != nil || e.worker(wait.Current()) != nil {
		return err
	}
	return AwaitGone(ctx, old)
}

func replaceAll(size int) (keep, hire int) { return 0, size }

// Reload replaces every worker.
func (e *Engine) Reload(ctx context.Context) error {
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	if e.worker(wait.Current()) != nil {
		// A rotation waits for this very task, so the task cannot wait for one.
		_, err := e.alter(ctx, replaceAll)
		return err
	}
	r := e.joinRotation()
	err := r.done.WaitOut(ctx, wait.ForPool)
	if err == nil && !r.done.Ready() {
		return nil // it goes on without the caller, who therefore does not quit
	}
	if e.changes.quit(r); err != nil {
		return err
	}
	return r.done.Err()
}

func (e *Engine) joinRotation() *rotation {
	c := &e.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.next
	if r == nil || r.callers == 0 {
		r = new(rotation)
		r.done.Producer = e.stopped.Producer // both wait for the workers that are leaving
		r.ctx, r.cancel = context.WithCancel(context.Background())
	}
	r.callers++
	if c.rotating {
		c.next = r
	} else {
		c.rotating = true
		go e.rotate(r)
	}
	return r
}

func (c *changes) quit(r *rotation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.callers--; r.callers == 0 {
		r.cancel()
	}
}

func (e *Engine) rotate(r *rotation) {
	c := &e.changes
	for r != nil {
		_, err := e.alter(r.ctx, replaceAll)
		if err == nil {
			c.mu.Lock()
			leaving := slices.Clone(c.leaving)
			c.mu.Unlock()
			err = AwaitGone(r.ctx, leaving)
		}
		finished := r
		c.mu.Lock()
		r, c.next, c.rotating = c.next, nil, c.next != nil
		c.mu.Unlock()
		finished.done.Fail(err)
	}
}
