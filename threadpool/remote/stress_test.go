package remote_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// Crashes, panics, cancellations and changes of size, all among tasks that are sent ahead.
func TestUnderEveryMishapATaskRunsOnceAtMostAndHarmsNoOther(t *testing.T) {
	for _, viaNode := range []bool{false, true} {
		muteWorkers(t)
		s := newScene(t)
		workers := testutil.Must(remote.Processes(s.ctx, 2, quiet))
		if viaNode {
			addr, _ := s.serve(workers, secret)
			s.dial([]string{addr})
		} else {
			s.use(workers, nil)
		}
		const submitters, each = 3, 400
		var wg sync.WaitGroup
		for n := range submitters {
			wg.Go(func() { s.submitMishaps(rand.New(rand.NewPCG(testutil.Seed(t), uint64(n))), n*each, each) })
		}
		assert.NoError(t, errors.Join(workers.Resize(s.ctx, 3), workers.Reload(s.ctx), workers.Resize(s.ctx, 1)))
		wg.Wait()
		require.NoError(t, s.pool.Shutdown(s.ctx))
		stats := s.pool.Stats()
		assert.Equal(t, [2]int64{submitters * each, submitters * each}, [2]int64{stats.Accepted, stats.Completed})
	}
}

func (s *scene) submitMishaps(r *rand.Rand, first, n int) {
	dos := make([]string, n)
	futures := make([]*future.Future[string], n)
	for i := range futures {
		dos[i] = map[int]string{0: "exit", 1: "panic", 2: "hold", 3: "hold", 4: "cancel", 5: "cancel", 6: "cancel"}[r.IntN(150)]
		ctx, cancel := context.WithCancel(s.ctx)
		s.Cleanup(cancel)
		futures[i] = testutil.Must(threadpool.Submit(ctx, s.pool, perform, act{dos[i], s.dir, first + i}))
		switch dos[i] {
		case "hold":
			time.AfterFunc(time.Duration(r.IntN(10))*time.Millisecond, cancel)
		case "cancel":
			futures[i].Cancel()
		}
	}
	for i, f := range futures {
		result, err := f.Await(s.ctx)
		runs := len(s.runs(first + i))
		switch dos[i] {
		case "":
			assert.NoError(s, err)
			assert.Equal(s, strconv.Itoa(first+i), result)
			assert.Equal(s, 1, runs)
		case "hold":
			assert.ErrorIs(s, err, context.Canceled)
		case "exit":
			assert.ErrorAs(s, err, new(*remote.Crash))
		case "panic":
			assert.ErrorAs(s, err, new(*quotaError))
		}
		assert.LessOrEqual(s, runs, 1)
	}
}
