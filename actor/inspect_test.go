package actor_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
)

func TestInspectShowsTheTreeWithoutAskingIt(t *testing.T) {
	s := newStage(t, 1)
	inGroup := s.home
	s.home = nil
	root := s.spawn(hooks{}, actor.WithName("root"))
	stuck := s.child(root, hooks{}, actor.WithName("stuck"), inGroup)
	flaky := s.child(root, hooks{}, actor.WithName("flaky"), actor.WithoutPinning())
	s.tell(flaky, explode)
	s.child(flaky, hooks{}, actor.WithName("leaf"))
	s.hold(stuck)
	s.tell(stuck, count)
	want := `root: running, own thread, mailbox 0, restarts 0
  stuck: running, group, mailbox 1, restarts 0, handling func(context.Context, *actor_test.puppet) (int, error)
  flaky: running, unpinned, mailbox 0, restarts 1
    leaf: running, own thread, mailbox 0, restarts 0`
	testutil.Until(t, "the others are idle", func() bool { return root.Inspect().String() == want })
	assert.Equal(t, "actor_test.newPuppet", root.Inspect().Type)
	require.NoError(t, flaky.Stop(s.ctx))
	assert.Equal(t, "stopped", flaky.Inspect().State)
}

func TestAPanicHandlerKnowsTheActorAndTheMessage(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		var seen testutil.Trail[*supervision.RemoteException]
		r := serve(s, func(context.Context, any) (int, error) { fail(); return 0, nil }, actor.WithPanicHandler(seen.Add))
		_, err := r.Ask(s.ctx, length{})
		ex := seen.All()[0]
		assert.Same(s, ex, err)
		assert.Equal(s, []string{r.String(), "actor_test.length"}, []string{ex.Actor(), ex.MessageType()})
	})
}

func TestATellCarriesItsTraceAndNothingElse(t *testing.T) {
	eachHome(t, func(s stage) {
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		traced, cancel := context.WithCancel(trace.ContextWithSpanContext(s.ctx, span))
		cancel()
		var seen testutil.Trail[context.Context]
		a, b := s.spawn(hooks{}), s.spawn(hooks{})
		relay := do(func(ctx context.Context) error {
			return b.Tell(ctx, do(func(ctx context.Context) error { seen.Add(ctx); return nil }))
		})
		require.NoError(s, errors.Join(a.Tell(traced, relay), a.Tell(s.ctx, relay)))
		got := seen.Await(s, 2)
		assert.Equal(s, span, trace.SpanContextFromContext(got[0]))
		assert.False(s, trace.SpanContextFromContext(got[1]).IsValid())
		require.NoError(s, got[0].Err())
		assert.Same(s, b, self(got[0]))
	})
}

// collect returns the metrics of puppets, with a histogram as its count.
func collect(s stage, reader sdk.Reader) map[string]int64 {
	var all metricdata.ResourceMetrics
	require.NoError(s, reader.Collect(s.ctx, &all))
	values := map[string]int64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			values[m.Name] = data.DataPoints[0].Value
			kind, _ := data.DataPoints[0].Attributes.Value("cloister.actor.type")
			assert.Equal(s, "actor_test.newPuppet", kind.AsString())
		case metricdata.Gauge[int64]:
			values[m.Name] = data.DataPoints[0].Value
		case metricdata.Histogram[float64]:
			values[m.Name] = int64(data.DataPoints[0].Count)
		}
	}
	return values
}

func TestMetricsAreSummedByType(t *testing.T) {
	eachHome(t, func(s stage) {
		reader := sdk.NewManualReader()
		provider := sdk.NewMeterProvider(sdk.WithReader(reader))
		a := s.spawn(hooks{}, actor.WithMeterProvider(provider))
		b := s.spawn(hooks{}, actor.WithMeterProvider(provider), actor.WithDeadLetterHandler(func(actor.DeadLetter) {}))
		child := s.child(a, hooks{})
		s.tell(child, explode)
		s.ask(child, count)
		releaseA, releaseB := s.hold(a), s.hold(b)
		s.tell(a, count)
		s.tell(b, do(b.StopNow))
		s.tell(b, count)
		assert.Equal(s, map[string]int64{
			"cloister.actor.live": 3, "cloister.actor.mailbox.depth": 3, "cloister.actor.message.duration": 3,
			"cloister.actor.panics": 1, "cloister.actor.restarts": 1,
		}, collect(s, reader))

		releaseA()
		releaseB()
		require.NoError(s, errors.Join(a.Stop(s.ctx), s.stopped(b)))
		assert.Equal(s, map[string]int64{
			"cloister.actor.live": 0, "cloister.actor.dead_letters": 1, "cloister.actor.message.duration": 7,
			"cloister.actor.panics": 1, "cloister.actor.restarts": 1,
		}, collect(s, reader))
	})
}
