package threadpool_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

var long = flag.Bool("long", false, "run 10 million tasks and 100,000 faults through one pool")

// A probe is a task that counts its runs and ends as it is told to.
type probe struct {
	Runs transfer.Shared[*atomic.Int32]
	Fate fate
	ID   int
}

type fate int

const (
	succeeds fate = iota
	errs
	panics
	exits
)

func runProbe(_ context.Context, p probe) (int, error) {
	p.Runs.Value().Add(1)
	switch p.Fate {
	case errs:
		return 0, errBoom
	case panics:
		panic(p.ID)
	case exits:
		runtime.Goexit()
	case succeeds:
	}
	return p.ID, nil
}

// chaos does random things to one pool and checks every outcome.
type chaos struct {
	t      *testing.T
	ctx    context.Context
	pool   *threadpool.Pool
	faults int // one task in this many panics or exits

	accepted, reported atomic.Int64
}

func newChaos(ctx context.Context, t *testing.T, at placement, r *rand.Rand, faults int) *chaos {
	c := &chaos{t: t, ctx: ctx, faults: faults}
	c.pool = testutil.Must(at.newPool(1+r.IntN(4), threadpool.WithQueueSize(r.IntN(6)),
		threadpool.WithPanicHandler(func(*supervision.RemoteException) { c.reported.Add(1) })))
	return c
}

func (c *chaos) probes(r *rand.Rand, n int) []probe {
	probes, runs := make([]probe, n), make([]atomic.Int32, n)
	for i := range probes {
		probes[i] = probe{Runs: transfer.Share(&runs[i]), ID: i}
		if r.IntN(c.faults) == 0 {
			probes[i].Fate = panics + fate(r.IntN(2))
		} else if r.IntN(100) == 0 {
			probes[i].Fate = errs
		}
	}
	return probes
}

// verify checks one probe's outcome against its fate.
func (c *chaos) verify(p probe, v int, err error) {
	var ex *supervision.RemoteException
	runs := p.Runs.Value().Load()
	ok := false
	switch {
	case errors.Is(err, context.Canceled):
		ok = runs <= 1 && (runs == 0 || !errors.Is(err, threadpool.ErrCanceled))
	case errors.As(err, &ex):
		ok = runs == 1 && (p.Fate == panics && ex.RemoteValue() == p.ID || p.Fate == exits && ex.RemoteClass() == supervision.GoexitClass)
	case errors.Is(err, errBoom):
		ok = runs == 1 && p.Fate == errs
	case err == nil:
		ok = runs == 1 && p.Fate == succeeds && v == p.ID
	}
	if !ok {
		c.t.Errorf("probe %d with fate %d ran %d times and gave %d, %v", p.ID, p.Fate, runs, v, err)
	}
}

// submitEach submits n tasks, or fewer if the pool closes, and cancels some of them.
func (c *chaos) submitEach(r *rand.Rand, n int, submit func(context.Context, int) (*future.Future[int], error)) (fs []*future.Future[int]) {
	ctx := c.ctx
	if r.IntN(2) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer func() {
			if r.IntN(5) > 0 {
				_, _ = future.AllSettled(c.ctx, fs...) // the caller checks the outcomes
			}
			cancel()
		}()
	}
	for i := range n {
		f, err := submit(ctx, i)
		if err != nil {
			assert.ErrorIs(c.t, err, threadpool.ErrClosed)
			break
		}
		c.accepted.Add(1)
		if fs = append(fs, f); r.IntN(8) == 0 {
			fs[r.IntN(len(fs))].Cancel()
		}
	}
	return fs
}

func (c *chaos) submitSome(r *rand.Rand) {
	probes := c.probes(r, 1+r.IntN(40))
	fs := c.submitEach(r, len(probes), func(ctx context.Context, i int) (*future.Future[int], error) {
		return threadpool.Submit(ctx, c.pool, runProbe, probes[i])
	})
	for i, f := range fs {
		v, err := f.Await(c.ctx)
		c.verify(probes[i], v, err)
	}
	for _, p := range probes[len(fs):] {
		assert.Zero(c.t, p.Runs.Value().Load(), "a refused task ran")
	}
}

// mapAndVerify runs a Map on c's pool, and passes each outcome that it reports to verify.
func mapAndVerify[A any](c *chaos, items []A, run func(context.Context, A) (int, error), verify func(A, int, error)) {
	out, err := threadpool.Map(c.ctx, c.pool, items, run)
	if errors.Is(err, threadpool.ErrClosed) {
		return
	}
	c.accepted.Add(int64(len(items)))
	if item, ok := errors.AsType[*threadpool.ItemError](err); ok {
		verify(items[item.Index], 0, item.Err)
	} else if err != nil {
		assert.ErrorIs(c.t, err, threadpool.ErrCanceled)
	}
	for i, v := range out {
		verify(items[i], v, nil)
	}
}

func (c *chaos) mapSome(r *rand.Rand) {
	probes := c.probes(r, 1+r.IntN(60))
	mapAndVerify(c, probes, runProbe, c.verify)
	assert.False(c.t, slices.ContainsFunc(probes, func(p probe) bool { return p.Runs.Value().Load() > 1 }), "an item ran twice")
}

func (c *chaos) step(r *rand.Rand) {
	var err error
	switch n := r.IntN(100); {
	case n < 60:
		c.submitSome(r)
	case n < 85:
		c.mapSome(r)
	case n < 88:
		err = c.pool.Resize(c.ctx, 1+r.IntN(5))
	case n < 90:
		err = c.pool.Reload(c.ctx)
	default:
		a, s := c.pool.Stats(), c.pool.Stats()
		if s.Pending < 0 || s.Running < 0 || s.Completed < a.Completed || s.Accepted < a.Accepted ||
			s.Accepted != int64(s.Pending+s.Running)+s.Completed || s.Completed != s.Succeeded+s.Failed+s.Canceled {
			c.t.Errorf("stats went from %+v to %+v", a, s)
		}
	}
	if err != nil {
		assert.ErrorIs(c.t, err, threadpool.ErrClosed)
	}
}

// drive has several goroutines take steps for as long as more says.
func (c *chaos) drive(r *rand.Rand, more func(step int, r *rand.Rand) bool) {
	var wg sync.WaitGroup
	for range 4 {
		own := rand.New(rand.NewPCG(r.Uint64(), 0))
		wg.Go(func() {
			for step := 0; more(step, own) && !c.t.Failed(); step++ {
				c.step(own)
			}
		})
	}
	wg.Wait()
}

func (c *chaos) finish() {
	require.NoError(c.t, c.pool.Shutdown(c.ctx))
	s := c.pool.Stats()
	require.Equal(c.t, c.accepted.Load(), s.Accepted)
	require.Equal(c.t, s.Accepted, s.Completed)
	require.Equal(c.t, c.reported.Load(), s.Panics)
}

func TestRandomInterleavings(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			ctx := testutil.Start(t)
			r := rand.New(rand.NewPCG(testutil.Seed(t), 0))
			for range 15 {
				c := newChaos(ctx, t, at, r, 40)
				c.drive(r, func(step int, r *rand.Rand) bool {
					if step > 10 && r.IntN(100) == 0 {
						[]func(){c.pool.Cancel, func() { assert.NoError(t, c.pool.Shutdown(ctx)) }}[r.IntN(2)]()
					}
					return step < 25
				})
				c.finish()
			}
		})
	})
}

// A lost wake-up leaves a task queued with nothing to nudge it, so each round here
// starts from whatever point of going to sleep the pause before it reaches.
func TestNoWakeUpIsLost(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			for _, workers := range []int{1, 2} {
				ctx, p := at.start(t, workers, threadpool.WithQueueSize(1))
				r := rand.New(rand.NewPCG(testutil.Seed(t), 1))
				for range 3000 {
					for until := time.Now().Add(time.Duration(r.IntN(1 << r.IntN(16)))); time.Now().Before(until); {
						continue
					}
					var last *future.Future[int]
					for range 1 + r.IntN(3) {
						last = testutil.Must(threadpool.Submit(ctx, p, square, 2))
					}
					await(ctx, t, last)
				}
			}
		})
	})
}

func TestMemoryIsFlatUnderFaults(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		tasks, faults := int64(30_000), int64(300)
		ctx := testutil.Start(t)
		if *long {
			tasks, faults, ctx = 10_000_000, 100_000, t.Context()
		}
		r := rand.New(rand.NewPCG(testutil.Seed(t), 2))
		c := newChaos(ctx, t, at, r, 70)
		var heaps []int64
		for part := int64(1); part <= 10; part++ {
			c.drive(r, func(int, *rand.Rand) bool {
				return c.accepted.Load() < tasks*part/10 || c.reported.Load() < faults*part/10
			})
			heaps = append(heaps, testutil.Heap())
		}
		c.finish()
		t.Logf("%+v; heap after each tenth: %v", c.pool.Stats(), heaps)
		assert.Less(t, slices.Max(heaps)-heaps[0], int64(1<<20))
	})
}
