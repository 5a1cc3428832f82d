package remote_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

// eachPool runs one behaviour against two threads, two processes, two nodes, and a node
// of two processes, each with a queue of three.
func eachPool(t *testing.T, test func(s *scene)) {
	queue := threadpool.WithQueueSize(3)
	t.Run("threads", func(t *testing.T) { test(newScene(t).use(threadpool.New(2, queue, silent))) })
	t.Run("processes", func(t *testing.T) { test(newScene(t).processes(2, remote.WithPoolOptions(queue))) })
	t.Run("nodes", func(t *testing.T) {
		s := newScene(t)
		addrs, _ := s.nodes(2)
		test(s.dial(addrs, remote.WithPoolOptions(queue)))
	})
	t.Run("node of processes", func(t *testing.T) {
		s := newScene(t)
		addr, _ := s.serve(testutil.Must(remote.Processes(s.ctx, 2, quiet)), secret)
		test(s.dial([]string{addr}, remote.WithPoolOptions(queue)))
	})
}

func TestSubmitMapAndStream(t *testing.T) {
	eachPool(t, func(s *scene) {
		assert.Equal(s, threadpool.Stats{Workers: 2}, s.pool.Stats())
		items, squares := make([]int, 200), make([]int, 200)
		var fs []*future.Future[int]
		for i := range items {
			items[i], squares[i] = i, i*i
			fs = append(fs, testutil.Must(threadpool.Submit(s.ctx, s.pool, square, i)))
		}
		assert.Equal(s, squares, testutil.Must(future.All(s.ctx, fs...)))
		assert.Equal(s, squares, testutil.Must(threadpool.Map(s.ctx, s.pool, items, square)))
		assert.Equal(s, []int{0, 3, 6}, testutil.Must(threadpool.MapWith(s.ctx, s.pool, []int{2}, items[:3], scale)))
		var streamed []int
		for v, err := range threadpool.Stream(s.ctx, s.pool, slices.Values(items), square) {
			streamed = append(streamed, testutil.Must(v, err))
		}
		assert.Equal(s, squares, streamed)
		assert.Equal(s, threadpool.Stats{Workers: 2, Accepted: 603, Completed: 603, Succeeded: 603}, s.pool.Stats())
	})
}

func TestValuesErrorsAndPanicsArriveWhole(t *testing.T) {
	eachPool(t, func(s *scene) {
		r := &ring{n: 1}
		r.next = &ring{next: r, n: 2}
		back := testutil.Must(call(s, echo, any([]any{r, r.next}))).([]any)
		first := back[0].(*ring)
		assert.NotSame(s, r, first)
		assert.Same(s, first, first.next.next)
		assert.Same(s, first.next, back[1])
		assert.Equal(s, 2, first.next.n)
		_, err := call(s, echo, any(make(chan int)))
		var refusal *transfer.Error
		require.ErrorAs(s, err, &refusal)

		_, err = s.do("fail")
		var quota *quotaError
		require.ErrorIs(s, err, io.EOF)
		require.ErrorIs(s, err, errOwn)
		require.ErrorAs(s, err, &quota)
		assert.Equal(s, 3, quota.Limit)

		var ex *supervision.RemoteException
		for do, class := range map[string]string{"panic": "*remote_test.quotaError", "Goexit": supervision.GoexitClass} {
			_, err = s.do(do)
			require.ErrorAs(s, err, &ex)
			assert.Equal(s, class, ex.RemoteClass())
			assert.Contains(s, ex.RemoteStack(), "remote_test.perform")
		}
		_, err = threadpool.Map(s.ctx, s.pool, []act{{}, {Do: "panic"}, {}}, perform)
		var item *threadpool.ItemError
		require.ErrorAs(s, err, &item)
		require.ErrorAs(s, err, &quota)
		assert.Equal(s, [2]int{1, 7}, [2]int{item.Index, quota.Limit})
		assert.EqualValues(s, 3, s.pool.Stats().Panics)
	})
}

func TestCountersBackpressureAndCancel(t *testing.T) {
	eachPool(t, func(s *scene) {
		var fs []*future.Future[string]
		for id := range 5 {
			fs = append(fs, s.start("hold", id))
		}
		s.running(0)
		s.running(1)
		assert.Equal(s, threadpool.Stats{Workers: 2, Accepted: 5, Pending: 3, Running: 2}, s.pool.Stats())
		_, err := threadpool.TrySubmit(s.ctx, s.pool, square, 1)
		require.ErrorIs(s, err, threadpool.ErrQueueFull)

		s.pool.Cancel()
		_, err = call(s, square, 1)
		require.ErrorIs(s, err, threadpool.ErrClosed)
		s.release()
		s.pool.Close()
		assert.Equal(s, []string{"released", "released"}, testutil.Must(future.All(s.ctx, fs[:2]...)))
		for id := 2; id < 5; id++ {
			require.ErrorIs(s, s.failure(fs[id]), threadpool.ErrCanceled)
			assert.Empty(s, s.runs(id))
		}
		assert.EqualValues(s, 5, s.pool.Completed())
	})
}

func TestCloseFinishesAMap(t *testing.T) {
	eachPool(t, func(s *scene) {
		acts := make([]act, 30)
		for id := range acts {
			acts[id] = act{"hold", s.dir, id}
		}
		mapping := future.Then(future.Completed(0), func(int) ([]string, error) { return threadpool.Map(s.ctx, s.pool, acts, perform) })
		s.running(0)
		s.running(1)
		closing := future.Then(future.Completed(0), func(int) (int, error) { return 0, s.pool.Shutdown(s.ctx) })
		testutil.Until(s, "the pool is closed", s.pool.IsClosed)
		s.release()
		assert.Len(s, testutil.Must(mapping.Await(s.ctx)), 30)
		testutil.Must(closing.Await(s.ctx))
	})
}

func TestContextsReachRunningTasks(t *testing.T) {
	eachPool(t, func(s *scene) {
		id := trace.TraceID{1, 2}
		traced := trace.ContextWithSpanContext(s.ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: trace.SpanID{3}}))
		assert.Equal(s, []string{fmt.Sprint(true, id)}, testutil.Must(threadpool.Map(traced, s.pool, []act{{Do: "context"}}, perform)))

		own, cancel := context.WithCancel(s.ctx)
		byContext, byFuture := testutil.Must(threadpool.Submit(own, s.pool, perform, act{"hold", s.dir, 0})), s.start("hold", 1)
		s.running(0)
		s.running(1)
		cancel()
		byFuture.Cancel()
		require.ErrorIs(s, s.failure(byContext), context.Canceled)

		last := []*future.Future[string]{s.start("hold", 2), s.start("hold", 3)}
		s.running(2) // so both workers came free
		s.running(3)
		require.ErrorIs(s, s.pool.Shutdown(own), context.Canceled)
		for _, f := range last {
			require.ErrorIs(s, s.failure(f), context.Canceled)
			require.NotErrorIs(s, s.failure(f), threadpool.ErrCanceled, "which says that it never started")
		}
		assert.Zero(s, s.pool.Stats().Restarts)
	})
}

func TestATaskSeesThatItsDeadlineHasPassed(t *testing.T) {
	eachPool(t, func(s *scene) {
		ctx, deadline, _, _ := transport.ParseContext(transport.AppendContext(s.ctx, nil)) // one that can pass here first
		testutil.Must(threadpool.Submit(ctx, s.pool, perform, act{"say why", s.dir, 0}))
		s.running(0)
		_ = deadline.Obey(transport.Expire)
		assert.Equal(s, "context deadline exceeded, context deadline exceeded", s.why())
	})
}

func TestAMapThatTheDeadlineCutShortIsNoSuccess(t *testing.T) {
	eachPool(t, func(s *scene) {
		ctx := testutil.Lagging(s, s.ctx, 50*time.Millisecond)
		_, _ = threadpool.Map(ctx, s.pool, []act{{Do: "say why", Dir: s.dir}}, perform)
		assert.ErrorIs(s, ctx.Err(), context.DeadlineExceeded, "or the caller could not tell")
	})
}

func TestNoTaskWaitsBehindOneThatTurnsOutLong(t *testing.T) {
	eachPool(t, func(s *scene) {
		s.warm()
		held := s.start("hold", 0)
		var quick []*future.Future[string]
		for id := 1; id <= 40; id++ {
			quick = append(quick, s.start("", id))
		}
		testutil.Must(future.All(s.ctx, quick...))
		s.running(0)
		assert.False(s, held.IsCompleted())
		for id := range 41 {
			assert.Len(s, s.runs(id), 1)
		}
	})
}
