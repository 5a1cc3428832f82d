package taskctx_test

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/testutil"
)

type key int

// A work is a Context, with a slow and obvious model of it.
type work struct {
	taskctx.Context
	children           []*work // that its cancellation reaches
	users              []*work // that keep it open
	values             map[key]int
	cancelOwn          context.CancelFunc // of a WithCancel between it and its parent, or nil
	returned, canceled bool
}

func (w *work) cancelModel() {
	w.canceled = true
	for _, child := range w.children {
		child.cancelModel()
	}
}

// needed reports whether w or something under it has yet to return.
func (w *work) needed() bool { return !w.returned || slices.ContainsFunc(w.users, (*work).needed) }

// submit starts work under w, through a few wrappers.
func (w *work) submit(r *rand.Rand) *work {
	child, reached, uses := &work{values: maps.Clone(w.values)}, true, true
	var ctx context.Context = &w.Context
	for range r.IntN(3) {
		switch k := key(r.IntN(3)); r.IntN(5) {
		case 0:
			ctx, child.cancelOwn, reached, uses = context.WithoutCancel(ctx), nil, false, false
		case 1:
			ctx, child.cancelOwn = context.WithCancel(ctx)
		case 2:
			ctx, uses = struct{ context.Context }{ctx}, true // there is no telling what is inside
		default:
			child.values[k] = r.Int()
			ctx = context.WithValue(ctx, k, child.values[k])
		}
	}
	if child.Init(ctx); reached {
		w.children, child.canceled = append(w.children, child), w.canceled
	}
	if uses {
		w.users = append(w.users, child)
	}
	return child
}

func (w *work) check(t *testing.T) {
	switch {
	case !w.returned:
		require.Equal(t, w.canceled, w.Err() != nil)
	case !w.needed():
		require.Error(t, w.Err())
	}
	for k, v := range w.values {
		require.Equal(t, v, w.Value(k))
	}
	select {
	case <-w.Done():
		require.Error(t, w.Err())
	default:
		require.NoError(t, w.Err())
	}
}

func TestATreeOfContextsAgreesWithItsModel(t *testing.T) {
	r := rand.New(rand.NewPCG(testutil.Seed(t), 0))
	for range 300 {
		top := &work{values: map[key]int{}}
		ctx, cancel := context.WithCancel(t.Context())
		top.Init(ctx)
		top.cancelOwn = cancel
		all, open := []*work{top}, []*work{top}
		for step := 0; len(open) > 0; step++ {
			i := r.IntN(len(open))
			switch w, n := open[i], r.IntN(100); {
			case n < 50 && step < 60:
				child := w.submit(r)
				all, open = append(all, child), append(open, child)
			case n < 80:
				w.Finish()
				w.returned, open = true, slices.Delete(open, i, i+1)
			case n < 83:
				w.Cancel(nil)
				w.cancelModel()
			case n < 88:
				if w = all[r.IntN(len(all))]; w.cancelOwn != nil {
					w.cancelOwn()
					w.cancelModel()
				}
			default:
				all[r.IntN(len(all))].check(t)
			}
		}
		for _, w := range all {
			w.check(t)
		}
	}
}

func TestACancelReachesWorkThatIsHandingOn(t *testing.T) {
	testutil.EachProcs(t, func(t *testing.T) {
		testutil.Start(t)
		for round := range 200 {
			var top taskctx.Context
			top.Init(context.Background())
			var wg sync.WaitGroup
			var hops atomic.Int32
			for range 3 {
				at := new(taskctx.Context)
				at.Init(&top)
				wg.Go(func() {
					for ; at.Err() == nil; runtime.Gosched() {
						next := new(taskctx.Context)
						next.Init(at)
						at.Finish()
						at = next
						hops.Add(1)
					}
					assert.ErrorIs(t, context.Cause(at), io.EOF)
					at.Finish()
				})
			}
			for int(hops.Load()) < round%20 {
				runtime.Gosched()
			}
			top.Cancel(io.EOF)
			wg.Wait()
		}
	})
}

func TestDerivingFromAContextTakesNoGoroutine(t *testing.T) {
	var c taskctx.Context
	c.Init(t.Context())
	before := runtime.NumGoroutine()
	derived, cancel := context.WithCancel(&c)
	defer cancel()
	assert.LessOrEqual(t, runtime.NumGoroutine(), before)
	c.Cancel(io.EOF)
	require.ErrorIs(t, context.Cause(derived), io.EOF)
}
