package pool

import (
	"context"

	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// alter changes the roster: it hires what plan asks for, and only if they all
// boot, lets go of the workers past the first keep. It returns those.
func (t *threads) alter(ctx context.Context, plan func(size int) (keep, hire int)) ([]*worker, error) {
	select {
	case t.change <- struct{}{}:
		defer func() { <-t.change }()
	case <-ctx.Done():
	}
	if err := wait.Reason(ctx); err != nil {
		return nil, err
	}
	size := t.Workers()
	keep, hire := plan(size)
	fresh, err := t.hire(ctx, hire)
	if err != nil {
		return nil, err
	}
	t.engine.Resized(size, keep+hire)
	return t.replace(keep, fresh), nil
}

func (t *threads) Resize(ctx context.Context, workers int) error {
	old, err := t.alter(ctx, func(size int) (int, int) { return min(size, workers), max(workers-size, 0) })
	if err != nil || t.engine.worker(wait.Current()) != nil {
		return err
	}
	return awaitGone(ctx, old)
}

func replaceAll(size int) (keep, hire int) { return 0, size }

// reloads lets callers share rotations: while one is in progress, everyone who
// asks joins the next.
type reloads struct {
	busy bool
	next *rotation
}

type rotation struct {
	done    promise.Core
	ctx     context.Context // ends when every caller has given up
	cancel  context.CancelFunc
	callers int // guarded by threads.mu
}

func (t *threads) Reload(ctx context.Context) error {
	if err := wait.Reason(ctx); err != nil {
		return err
	}
	if t.engine.worker(wait.Current()) != nil {
		// A rotation waits for this very task, so the task cannot wait for one.
		_, err := t.alter(ctx, replaceAll)
		return err
	}
	r := t.joinRotation()
	defer t.quitRotation(r)
	if err := r.done.WaitOut(ctx, wait.ForPool); err != nil || !r.done.Ready() {
		return err
	}
	return r.done.Err()
}

func (t *threads) joinRotation() *rotation {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.reloads.next
	if r == nil || r.callers == 0 {
		r = new(rotation)
		r.done.Producer = promise.Milestone(t.leaverStuck)
		r.ctx, r.cancel = context.WithCancel(context.Background())
	}
	r.callers++
	if t.reloads.busy {
		t.reloads.next = r
	} else {
		t.reloads.busy = true
		go t.rotate(r)
	}
	return r
}

func (t *threads) quitRotation(r *rotation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.callers--; r.callers == 0 {
		r.cancel()
	}
}

func (t *threads) rotate(r *rotation) {
	for r != nil {
		_, err := t.alter(r.ctx, replaceAll)
		if err == nil {
			err = awaitGone(r.ctx, t.where(func(w *worker) bool { return w.dismissed }))
		}
		finished := r
		t.mu.Lock()
		r = t.reloads.next
		t.reloads = reloads{busy: r != nil}
		t.mu.Unlock()
		finished.done.Fail(err)
	}
}
