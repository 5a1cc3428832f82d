package threadpool_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
)

func TestMetrics(t *testing.T) {
	reader := metric.NewManualReader()
	ctx, p := start(t, 1, quiet, threadpool.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))))
	read := func() map[string]int64 {
		var data metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(ctx, &data))
		got := map[string]int64{}
		for _, m := range data.ScopeMetrics[0].Metrics {
			name := strings.TrimPrefix(m.Name, "cloister.pool.")
			switch d := m.Data.(type) {
			case metricdata.Gauge[int64]:
				got[name] = d.DataPoints[0].Value
			case metricdata.Sum[int64]:
				for _, point := range d.DataPoints {
					got[name] += point.Value
				}
			case metricdata.Histogram[float64]:
				got[name] = int64(d.DataPoints[0].Count)
			}
		}
		return got
	}

	testutil.Must(threadpool.Map(ctx, p, upTo(500), square))
	submit(ctx, t, p, explode, 0)
	_, release := occupy(ctx, t, p, 1)
	submit(ctx, t, p, square, 0)
	submit(ctx, t, p, square, 0)
	assert.Equal(t, map[string]int64{
		"workers": 1, "queue.depth": 2, "task.running": 1, "task.completed": 501, "panics": 1, "restarts": 1,
		"workers.stuck": 0, "retirements": 0, "task.wait.duration": 502, "task.run.duration": 501,
	}, read())

	release()
	p.Close()
	assert.NotContains(t, read(), "queue.depth", "a closed pool is no longer observed")
}

func TestTheTraceContextReachesTheTask(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		id := trace.TraceID{1, 2, 3}
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: trace.SpanID{4}}))
		traceID := func(ctx context.Context, _ int) (trace.TraceID, error) {
			return trace.SpanContextFromContext(ctx).TraceID(), nil
		}
		assert.Equal(t, id, run(ctx, t, p, traceID, 0))
		assert.Equal(t, []trace.TraceID{id}, testutil.Must(threadpool.Map(ctx, p, upTo(1), traceID)))
	})
}

func TestProfilesNameThePool(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, threadpool.WithName("renderer"))
		occupy(ctx, t, p, 1)
		var profile strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		assert.Contains(t, profile.String(), `"cloister.pool":"renderer"`)
	})
}
