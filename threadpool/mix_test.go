package threadpool_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// A keyLog notices tasks of one key that overlap or pass each other.
type keyLog struct {
	submitting sync.Mutex // so that the numbers are in the order of acceptance
	numbered   int64
	last       atomic.Int64
	running    atomic.Int32
}

// An errand is a probe that may also have a key, retire its worker, or run out of time.
type errand struct {
	probe
	log              *keyLog
	number           int64
	retires, dawdles bool
}

// A mix is chaos with keys, priorities, broadcasts, pauses, recycling and time limits.
type mix struct {
	*chaos
	keys    [4]keyLog
	limited bool
	closing atomic.Bool
}

func newMix(ctx context.Context, t *testing.T, at placement, r *rand.Rand) *mix {
	m := &mix{chaos: &chaos{t: t, ctx: ctx, faults: 60}, limited: r.IntN(3) == 0}
	opts := []threadpool.Option{quiet, threadpool.WithQueueSize(r.IntN(3) * r.IntN(100)), threadpool.WithMaxTasks(r.IntN(2) * r.IntN(40))}
	if m.limited {
		opts = append(opts, threadpool.WithTaskTimeout(2*time.Millisecond))
	}
	m.pool = testutil.Must(at.newPool(1+r.IntN(4), opts...))
	return m
}

func (m *mix) run(ctx context.Context, e transfer.Shared[*errand]) (int, error) {
	task := e.Value()
	if log := task.log; log != nil {
		// On a starved machine a worker may be written off, and its key then goes on without it.
		alone, before := log.running.Add(1) == 1, log.last.Swap(task.number)
		defer log.running.Add(-1)
		if (!alone || before >= task.number) && !m.limited {
			m.t.Errorf("task %d of a key started after task %d; alone: %v", task.number, before, alone)
		}
		runtime.Gosched()
	}
	if task.retires {
		assert.NoError(m.t, threadpool.Retire(ctx))
	}
	if task.dawdles {
		if <-ctx.Done(); task.ID%8 == 0 {
			time.Sleep(120 * time.Millisecond) // past the grace period, so that its worker is written off
		}
	}
	return runProbe(ctx, task.probe)
}

func (m *mix) errands(r *rand.Rand, n int) (errands []transfer.Shared[*errand]) {
	for _, p := range m.probes(r, n) {
		errands = append(errands, transfer.Share(&errand{probe: p, retires: r.IntN(40) == 0, dawdles: m.limited && r.IntN(100) == 0}))
	}
	return errands
}

func (m *mix) verify(e transfer.Shared[*errand], v int, err error) {
	if !m.limited || !errors.Is(err, context.DeadlineExceeded) || m.ctx.Err() != nil {
		m.chaos.verify(e.Value().probe, v, err)
	}
}

func (m *mix) submit(ctx context.Context, r *rand.Rand, e transfer.Shared[*errand]) (*future.Future[int], error) {
	opts := []threadpool.TaskOption{threadpool.WithPriority(r.IntN(2) * (r.IntN(5) - 2))}
	if key := r.IntN(2 * len(m.keys)); key < len(m.keys) {
		log := &m.keys[key]
		log.submitting.Lock()
		defer log.submitting.Unlock()
		log.numbered++
		e.Value().log, e.Value().number, opts = log, log.numbered, append(opts, threadpool.WithKey(key))
	}
	return threadpool.Submit(ctx, m.pool, transfer.Trust(m.run), e, opts...)
}

func (m *mix) submitSome(r *rand.Rand) {
	errands := m.errands(r, 1+r.IntN(40))
	for i, f := range m.submitEach(r, len(errands), func(ctx context.Context, i int) (*future.Future[int], error) {
		return m.submit(ctx, r, errands[i])
	}) {
		v, err := f.Await(m.ctx)
		m.verify(errands[i], v, err)
	}
}

func (m *mix) broadcast() {
	var runs atomic.Int32
	results, err := threadpool.Broadcast(m.ctx, m.pool, runProbe, probe{Runs: transfer.Share(&runs)})
	switch {
	case err == nil:
		assert.Len(m.t, results, int(runs.Load()))
		assert.NotEmpty(m.t, results)
	case !m.closing.Load() && (!m.limited || !errors.Is(err, context.DeadlineExceeded)):
		m.t.Errorf("Broadcast: %v", err)
	}
}

func (m *mix) step(r *rand.Rand) {
	var err error
	switch n := r.IntN(100); {
	case n < 55:
		m.submitSome(r)
	case n < 70:
		mapAndVerify(m.chaos, m.errands(r, 1+r.IntN(40)), transfer.Trust(m.run), m.verify)
	case n < 80:
		m.broadcast()
	case n < 88:
		m.pool.Pause()
		m.broadcast()
		m.pool.Resume()
	case n < 95:
		err = m.pool.Resize(m.ctx, 1+r.IntN(5))
	default:
		err = m.pool.Reload(m.ctx)
	}
	if err != nil {
		assert.ErrorIs(m.t, err, threadpool.ErrClosed)
	}
}

func TestRandomMixOfKeysPrioritiesAndRecycling(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.EachProcs(t, func(t *testing.T) {
			ctx := testutil.Start(t)
			testutil.CaptureLog(t)
			r := rand.New(rand.NewPCG(testutil.Seed(t), 3))
			for round := 0; round < 4 && !t.Failed(); round++ {
				m := newMix(ctx, t, at, r)
				var wg sync.WaitGroup
				for range 4 {
					own := rand.New(rand.NewPCG(r.Uint64(), 0))
					wg.Go(func() {
						for step := 0; step < 15 && !t.Failed(); step++ {
							if m.step(own); step > 8 && own.IntN(30) == 0 {
								m.closing.Store(true)
								[]func(){m.pool.Cancel, func() { assert.NoError(t, m.pool.Shutdown(ctx)) }}[own.IntN(2)]()
							}
						}
					})
				}
				wg.Wait()
				require.NoError(t, m.pool.Shutdown(ctx))
				s := m.pool.Stats()
				require.GreaterOrEqual(t, s.Accepted, m.accepted.Load(), "the rest are those of broadcasts")
				require.Equal(t, s.Accepted, s.Completed)
			}
		})
	})
}
