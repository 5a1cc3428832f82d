package threadpool

import (
	"context"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// ship is submit for a pool whose workers are other processes.
func ship[A, R any](ctx context.Context, e *pool.Engine, fn func(context.Context, A) (R, error), arg A, block bool) (*future.Future[R], error) {
	codec, err := pool.CodecOf[A, R](e, fn)
	if err != nil {
		return nil, err
	}
	parcel, err := codec.Pack(ctx, e, arg)
	if err == nil {
		err = e.Admit(ctx, parcel, block)
	}
	if err != nil {
		return nil, err
	}
	return (*future.Future[R])(&parcel.Work.Of), nil
}

// shipEach is Map for such a pool. Items are encoded only a little ahead of the workers.
func shipEach[A, R any](ctx context.Context, e *pool.Engine, fn any, n int, item func(int) A) ([]R, error) {
	codec, err := pool.CodecOf[A, R](e, fn)
	if err == nil {
		err = e.BeginSeries()
	}
	if err != nil {
		return nil, err
	}
	defer e.EndSeries()
	own, cancel := context.WithCancel(ctx)
	defer cancel()

	type sent struct {
		index  int
		parcel *pool.Parcel[A, R]
	}
	open := promise.NewSet[sent](promise.Eager)
	defer open.Close()
	out := make([]R, n)
	var failure error
	fail := func(i int, err error) {
		switch {
		case failure != nil:
		case e.Canceled() && err == ErrCanceled: //nolint:errorlint // the pool's own; the running items finish normally
			failure = ErrCanceled
		default:
			if failure = wait.Reason(ctx); failure == nil {
				failure = &ItemError{Index: i, Err: err}
			}
			cancel()
		}
	}
	for next := 0; next < n && failure == nil || open.Len() > 0; {
		if next < n && failure == nil && !open.Ready() && (e.Queue.Len() < e.Bound() || open.Len() < e.Bound()+e.Crew.Workers()) {
			if parcel, err := codec.Pack(own, e, item(next)); err != nil {
				fail(next, err)
			} else {
				e.Continue(parcel)
				open.Add(parcel.Core(), sent{next, parcel})
			}
			next++
			continue
		}
		s, _ := open.Next(context.Background()) // shipments are in no cycle
		if out[s.index], err = s.parcel.Work.Result(); err != nil {
			fail(s.index, err)
		}
	}
	if failure != nil {
		return nil, failure
	}
	return out, nil
}
