package threadpool

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/pool"
)

// Broadcast runs fn once on each worker, with its own copy of arg, and returns the results. A
// busy worker runs it next, ahead of whatever is queued.
//
// It reaches the workers that the pool has at the call. One that is replaced before its turn is
// stood in for by its successor, and one that a Resize removes first has no result. A worker that
// starts later, be that after a panic or [Retire], knows only what its bootloader tells it: use
// [ReloadWith] for a change that has to last.
//
// If fn fails on some workers it still runs on the others, and the error joins theirs. If ctx
// ends, Broadcast returns its error at once, and the workers that have not started fn never do.
func Broadcast[A, R any](ctx context.Context, p *Pool, fn func(context.Context, A) (R, error), arg A) ([]R, error) {
	e, err := accepting(ctx, p, fn == nil)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(p)
	futures := make([]*await.Future[R], 0, e.Workers())
	giveUp := func(err error) ([]R, error) {
		for _, f := range futures {
			pool.Interrupt(f, err)
		}
		return nil, err
	}
	for seat := range max(e.Workers(), 1) { // a pool that has none says why
		f, err := pool.Submit(ctx, e, fn, arg, false, pool.ForSeat(seat))
		if err != nil {
			return giveUp(err)
		}
		futures = append(futures, f)
	}

	results := make([]R, 0, len(futures))
	var failures []error
	for i, f := range futures {
		if err := f.Wait(ctx); err != nil {
			return giveUp(err)
		}
		if v, err := f.Result(); err == nil {
			results = append(results, v)
		} else if !errors.Is(err, pool.ErrSeatGone) {
			failures = append(failures, fmt.Errorf("threadpool: worker %d of %d: %w", i+1, len(futures), err))
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	return results, nil
}
