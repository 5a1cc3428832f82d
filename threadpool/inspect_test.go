package threadpool_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
)

func oversleep(_ context.Context, d time.Duration) (int, error) {
	time.Sleep(d)
	return 0, nil
}

func TestAStuckWorkerIsVisible(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		want := threadpool.WorkerInfo{ID: 1, State: threadpool.WorkerIdle}
		if id := run(ctx, t, p, at.workerID, 0); at.pinned {
			want.SystemID = id
		}
		assert.Equal(t, []threadpool.WorkerInfo{want}, p.Inspect())

		submit(ctx, t, p, square, 1)
		f := submit(ctx, t, p, oversleep, 5*time.Second)
		want.State, want.Task, want.Since = threadpool.WorkerRunning, "github.com/cloister-go/cloister/threadpool_test.oversleep", time.Now()
		time.Sleep(time.Second)
		assert.Equal(t, []threadpool.WorkerInfo{want}, p.Inspect())

		f.Cancel()
		want.State = threadpool.WorkerStuck
		assert.Equal(t, []threadpool.WorkerInfo{want}, p.Inspect())
		assert.Equal(t, 1, p.Stats().Stuck)

		time.Sleep(4 * time.Second)
		mapped := background(func() ([]int, error) {
			return threadpool.Map(ctx, p, []time.Duration{time.Second, time.Second}, oversleep)
		})
		time.Sleep(time.Second)
		synctest.Wait()
		want.State, want.Since = threadpool.WorkerRunning, time.Now()
		assert.Equal(t, []threadpool.WorkerInfo{want}, p.Inspect())
		await(ctx, t, mapped)
		assert.Equal(t, threadpool.WorkerIdle, p.Inspect()[0].State)
	})
}

func TestThreadsAreNamedForTheirPool(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows the names in files")
	}
	_, p := start(t, 1, threadpool.WithName("a rather long name"))
	name := testutil.Must(os.ReadFile(fmt.Sprintf("/proc/self/task/%d/comm", p.Inspect()[0].SystemID)))
	assert.Equal(t, "a rather long n\n", string(name))
}

var labelsLine = regexp.MustCompile(`# labels: (.*)\n(?:#.*\n)*#.*ownLabels`)

func ownLabels(context.Context, int) (string, error) {
	var profile strings.Builder
	err := pprof.Lookup("goroutine").WriteTo(&profile, 1)
	return labelsLine.FindStringSubmatch(profile.String())[1], err
}

func TestATaskHasItsSubmittersLabelsAndNoOthers(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithName("js"))
		const plain, labeled = `{"cloister.pool":"js"}`, `{"cloister.pool":"js", "tenant":"A"}`
		tenant := pprof.WithLabels(ctx, pprof.Labels("tenant", "A"))
		assert.Equal(t, labeled, run(tenant, t, p, ownLabels, 0))
		assert.Equal(t, []string{labeled}, testutil.Must(threadpool.Map(tenant, p, upTo(1), ownLabels)))

		launch(tenant, t, p, func(ctx context.Context) { pprof.Do(ctx, pprof.Labels("script", "x"), func(context.Context) {}) })
		assert.Equal(t, plain, run(ctx, t, p, ownLabels, 0))
		await(ctx, t, launch(ctx, t, p, func(ctx context.Context) {
			assert.Equal(t, labeled, run(pprof.WithLabels(ctx, pprof.Labels("tenant", "A")), t, p, ownLabels, 0))
			assert.Equal(t, plain, testutil.Must(ownLabels(ctx, 0)), "after a nested task")
		}))
	})
}

func TestCountersByOutcomeAreInTheLastFlush(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		reader := metric.NewManualReader()
		ctx, p := at.start(t, 1, threadpool.WithQueueSize(1), threadpool.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))))
		_, err := threadpool.Map(ctx, p, upTo(6), failOn3)
		require.ErrorIs(t, err, errBoom)
		_, release := occupy(ctx, t, p, 1)
		queued := submit(ctx, t, p, square, 0)
		_, err = threadpool.TrySubmit(ctx, p, square, 0)
		require.ErrorIs(t, err, threadpool.ErrQueueFull)
		queued.Cancel()
		release()
		p.Close()
		_, err = threadpool.Submit(ctx, p, square, 0)
		require.ErrorIs(t, err, threadpool.ErrClosed)

		var data metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(ctx, &data))
		got := map[string]int64{}
		for _, m := range data.ScopeMetrics[0].Metrics {
			sum, _ := m.Data.(metricdata.Sum[int64])
			for _, point := range sum.DataPoints {
				name := strings.TrimPrefix(m.Name, "cloister.pool.")
				for _, key := range []attribute.Key{"outcome", "reason"} {
					if v, ok := point.Attributes.Value(key); ok {
						name += " " + v.AsString()
					}
				}
				got[name] = point.Value
			}
		}
		assert.Equal(t, map[string]int64{
			"task.completed succeeded": 4, "task.completed failed": 1, "task.completed canceled": 3,
			"task.rejected queue_full": 1, "task.rejected closed": 1, "panics": 0, "restarts": 0, "retirements": 0,
		}, got)
	})
}
