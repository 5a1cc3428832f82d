package pool

import (
	"context"
	"sync"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
)

// changes is what an Engine keeps for Resize and Reload.
type changes struct {
	turn queue.Queue[struct{}] // full while the members are being changed; a lock would block a shared thread

	mu        sync.Mutex // guards the rest
	reloading bool
	next      *reload // which everyone who asks for a reload meanwhile shares
}

// A reload is one replacement of every worker.
type reload struct {
	done    promise.Outcome
	ctx     context.Context // ends when every caller has given up
	cancel  context.CancelFunc
	callers int // guarded by changes.mu
}

// change keeps the first few members and adds new ones, as plan says, in turn with other
// changes. It returns the members that it has dismissed.
func (e *Engine) change(ctx context.Context, plan func(size int) (keep, add int)) (old []*Slot, err error) {
	if err := park.Reason(ctx); err != nil {
		return nil, err
	}
	if err := e.changes.turn.Push(ctx, struct{}{}, true); err != nil {
		return nil, err
	}
	defer e.changes.turn.TryPop(new(struct{}))
	keep, add := plan(len(e.members)) // which only a change writes
	fresh, err := e.start(ctx, add)
	switch {
	case err == nil:
		return e.replace(keep, fresh), nil
	case e.Closed():
		return nil, ErrClosed // which is what cut the boot short
	}
	return nil, err
}

// Resize changes the number of workers.
func (e *Engine) Resize(ctx context.Context, workers int) error {
	old, err := e.change(ctx, func(size int) (int, int) { return min(size, workers), max(workers-size, 0) })
	if err != nil || e.Includes(park.Current()) {
		return err
	}
	return awaitExits(ctx, old)
}

func replaceAll(size int) (keep, add int) { return 0, size }

// Reload replaces every worker.
func (e *Engine) Reload(ctx context.Context) error {
	if err := park.Reason(ctx); err != nil {
		return err
	}
	if e.Includes(park.Current()) {
		// A reload waits for this very task, so the task cannot wait for one.
		_, err := e.change(ctx, replaceAll)
		return err
	}
	r := e.joinReload()
	err := await.Stop(ctx, &r.done.Latch, deadlock.SourceFunc(e.reloadStuck), deadlock.ForPool)
	if err == nil && !r.done.Ready() {
		return nil // it goes on without the caller, who therefore does not quit
	}
	if e.changes.quit(r); err != nil {
		return err
	}
	return r.done.Err()
}

func (e *Engine) joinReload() *reload {
	c := &e.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.next
	if r == nil || r.callers == 0 {
		r = new(reload)
		r.ctx, r.cancel = context.WithCancel(context.Background())
	}
	r.callers++
	if c.reloading {
		c.next = r
	} else {
		c.reloading = true
		go e.runReloads(r)
	}
	return r
}

func (c *changes) quit(r *reload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.callers--; r.callers == 0 {
		r.cancel()
	}
}

func (e *Engine) runReloads(r *reload) {
	c := &e.changes
	for r != nil {
		_, err := e.change(r.ctx, replaceAll)
		if err == nil {
			err = awaitExits(r.ctx, e.leavers())
		}
		finished := r
		c.mu.Lock()
		r, c.next, c.reloading = c.next, nil, c.next != nil
		c.mu.Unlock()
		finished.done.Settle(err)
	}
}
