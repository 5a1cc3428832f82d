package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/cloister-go/cloister/internal/park"
)

// meters are a pool's OpenTelemetry instruments. The gauges are read from Stats when they are
// collected. The counters are added to as things happen, so they outlive the pool, and are in
// the provider's last flush.
type meters struct {
	waited, ran        metric.Float64Histogram
	outcomes, refusals metric.Int64Counter
	events             [eventKinds]metric.Int64Counter

	pool                        attribute.KeyValue
	attrs                       []metric.RecordOption
	succeeded, failed, canceled []metric.AddOption
	registration                metric.Registration
}

var secondsBuckets = metric.WithExplicitBucketBoundaries(
	1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)

func (e *Engine) startMeters() error {
	if e.Config.Meters == nil {
		return nil
	}
	meter := e.Config.Meters.Meter("github.com/cloister-go/cloister/threadpool")
	pool := attribute.String("cloister.pool", e.Config.Name)
	attrs := metric.WithAttributes(pool)
	var errs []error
	histogram := func(name, about string) metric.Float64Histogram {
		h, err := meter.Float64Histogram("cloister.pool."+name, metric.WithDescription(about), metric.WithUnit("s"), secondsBuckets)
		errs = append(errs, err)
		return h
	}
	level := func(name, about string) metric.Int64Observable {
		o, err := meter.Int64ObservableGauge("cloister.pool."+name, metric.WithDescription(about))
		errs = append(errs, err)
		return o
	}
	counter := func(name, about string) metric.Int64Counter {
		c, err := meter.Int64Counter("cloister.pool."+name, metric.WithDescription(about))
		errs = append(errs, err)
		return c
	}
	outcome := func(name string) []metric.AddOption {
		return []metric.AddOption{metric.WithAttributes(pool, attribute.String("outcome", name))}
	}

	m := &meters{
		waited:   histogram("task.wait.duration", "Time from a task's submission to its start."),
		ran:      histogram("task.run.duration", "Time that a task ran for."),
		outcomes: counter("task.completed", "Tasks that have their outcome."),
		refusals: counter("task.rejected", "Submissions that the pool did not accept."),
		events: [...]metric.Int64Counter{
			panics:      counter("panics", "Tasks that panicked."),
			restarts:    counter("restarts", "Worker restarts."),
			retirements: counter("retirements", "Workers replaced by Retire or at a limit."),
		},
		pool: pool, attrs: []metric.RecordOption{attrs},
		succeeded: outcome("succeeded"), failed: outcome("failed"), canceled: outcome("canceled"),
	}
	var (
		workers = level("workers", "Workers in the pool.")
		stuck   = level("workers.stuck", "Workers running a task whose context has ended.")
		pending = level("queue.depth", "Tasks waiting to start.")
		running = level("task.running", "Tasks running.")
	)
	err := errors.Join(errs...)
	if err == nil {
		m.registration, err = meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
			s := e.Stats()
			o.ObserveInt64(workers, int64(s.Workers), attrs)
			o.ObserveInt64(stuck, int64(s.Stuck), attrs)
			o.ObserveInt64(pending, int64(s.Pending), attrs)
			o.ObserveInt64(running, int64(s.Running), attrs)
			return nil
		}, workers, stuck, pending, running)
	}
	if err != nil {
		return fmt.Errorf("threadpool: the meter provider refused an instrument: %w", err)
	}
	// A series that starts at zero shows its first event as a rise.
	for _, c := range m.events {
		c.Add(context.Background(), 0, attrs)
	}
	for _, outcome := range [][]metric.AddOption{m.succeeded, m.failed, m.canceled} {
		m.outcomes.Add(context.Background(), 0, outcome...)
	}
	e.meters = m
	return nil
}

// now returns the time if tasks are being timed. Like the other methods, it works on nil.
func (m *meters) now() time.Duration {
	if m == nil {
		return 0
	}
	return park.Now()
}

func (m *meters) began(sent time.Duration) time.Duration {
	now := m.now()
	if m != nil {
		m.waited.Record(context.Background(), (now - sent).Seconds(), m.attrs...)
	}
	return now
}

func (m *meters) ended(started time.Duration) {
	if m != nil {
		m.ran.Record(context.Background(), (park.Now() - started).Seconds(), m.attrs...)
	}
}

func (m *meters) completed(t tally) {
	if m == nil {
		return
	}
	add := func(n int64, outcome []metric.AddOption) {
		if n > 0 {
			m.outcomes.Add(context.Background(), n, outcome...)
		}
	}
	add(t.succeeded, m.succeeded)
	add(t.failed, m.failed)
	add(t.canceled, m.canceled)
}

func (m *meters) happened(kind event) {
	if m != nil {
		m.events[kind].Add(context.Background(), 1, metric.WithAttributes(m.pool))
	}
}

func (m *meters) refused(err error) {
	if m == nil {
		return
	}
	reason := "no_workers"
	switch {
	case errors.Is(err, ErrQueueFull):
		reason = "queue_full"
	case errors.Is(err, ErrClosed):
		reason = "closed"
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.Is(err, park.ErrNilContext):
		reason = "context"
	}
	m.refusals.Add(context.Background(), 1, metric.WithAttributes(m.pool, attribute.String("reason", reason)))
}

func (m *meters) close() {
	if m != nil {
		_ = m.registration.Unregister() // nobody is left to tell
	}
}
