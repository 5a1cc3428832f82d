package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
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
	changed promise.Outcome // the new workers serve
	done    promise.Outcome // and the old ones have stopped
	ctx     context.Context // ends when every caller has given up
	cancel  context.CancelFunc
	callers int // guarded by changes.mu
}

// change keeps the first few members and adds new ones, as plan says, in turn with other
// changes. They boot as the others did, unless boot is given. It returns the members that it
// has dismissed.
func (e *Engine) change(ctx context.Context, boot any, plan func(size int) (keep, add int)) (old []*Slot, err error) {
	if err := park.Reason(ctx); err != nil {
		return nil, err
	}
	if err := e.changes.turn.Push(ctx, struct{}{}, true); err != nil {
		return nil, err
	}
	defer e.changes.turn.TryPop(new(struct{}))
	keep, add := plan(len(e.members)) // which only a change writes
	if boot == nil {
		boot = e.boot
	}
	fresh, err := e.start(ctx, add, boot)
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
	old, err := e.change(ctx, nil, func(size int) (int, int) { return min(size, workers), max(workers-size, 0) })
	if err != nil || e.Includes(ctx, park.Current()) {
		return err
	}
	return stillStopping(awaitExits(ctx, old))
}

// ErrStillStopping is threadpool.ErrStillStopping.
var ErrStillStopping = errors.New("threadpool: the change is made, but an old worker is still finishing its task")

func stillStopping(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStillStopping, err)
}

// ReloadWith is a Reload that gives the bootloader another argument, and is shared with no other.
func (e *Engine) ReloadWith(ctx context.Context, arg any) error {
	if e.Config.Rebind == nil {
		return cmp.Or(e.Config.NoSeats, errors.New("threadpool: the pool has no bootloader to take an argument; make it WithBootloader"))
	}
	boot, err := e.Config.Rebind(arg)
	if err != nil {
		return bootError(err)
	}
	if _, err = e.change(ctx, boot, replaceAll); err != nil {
		if copied, ok := boot.(*mailbox.Bootloader); ok {
			copied.Undo()
		}
		return err
	}
	if e.Includes(ctx, park.Current()) {
		return nil
	}
	return stillStopping(awaitExits(ctx, e.leavers()))
}

func replaceAll(size int) (keep, add int) { return 0, size }

// Reload replaces every worker.
func (e *Engine) Reload(ctx context.Context) error {
	if err := park.Reason(ctx); err != nil {
		return err
	}
	if e.Includes(ctx, park.Current()) {
		// A reload waits for this very task, so the task cannot wait for one.
		_, err := e.change(ctx, nil, replaceAll)
		return err
	}
	r := e.joinReload()
	err := await.Stop(ctx, &r.done.Latch, deadlock.SourceFunc(e.reloadStuck), deadlock.ForPool)
	if err == nil && !r.done.Ready() {
		return nil // it goes on without the caller, who therefore does not quit
	}
	if e.changes.quit(r) {
		await.Outlast(&r.changed.Latch, nil) // which it gives up at once, unless it is too late
	}
	switch {
	case err == nil:
		return r.done.Err()
	case r.changed.Ready() && r.changed.Err() == nil:
		return stillStopping(err)
	}
	return err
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

// quit reports whether the caller was the last to wait for a reload that has begun.
func (c *changes) quit(r *reload) (last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.callers--; r.callers == 0 {
		r.cancel()
	}
	return r.callers == 0 && c.next != r
}

func (e *Engine) runReloads(r *reload) {
	c := &e.changes
	for r != nil {
		_, err := e.change(r.ctx, nil, replaceAll)
		if r.changed.Settle(err); err == nil {
			err = awaitExits(r.ctx, e.leavers())
		}
		finished := r
		c.mu.Lock()
		r, c.next, c.reloading = c.next, nil, c.next != nil
		c.mu.Unlock()
		finished.done.Settle(err)
	}
}
