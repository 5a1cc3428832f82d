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

// meters are a pool's OpenTelemetry instruments. The counts are read from Stats
// when they are collected; only the two durations are recorded as tasks run.
type meters struct {
	waited, ran  metric.Float64Histogram
	attrs        []metric.RecordOption
	registration metric.Registration
}

var secondsBuckets = metric.WithExplicitBucketBoundaries(
	1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)

func (e *Engine) startMeters() error {
	if e.Config.Meters == nil {
		return nil
	}
	meter := e.Config.Meters.Meter("github.com/cloister-go/cloister/threadpool")
	attrs := metric.WithAttributeSet(attribute.NewSet(attribute.String("cloister.pool", e.Config.Name)))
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
	counter := func(name, about string) metric.Int64Observable {
		o, err := meter.Int64ObservableCounter("cloister.pool."+name, metric.WithDescription(about))
		errs = append(errs, err)
		return o
	}

	m := &meters{
		waited: histogram("task.wait.duration", "Time from a task's submission to its start."),
		ran:    histogram("task.run.duration", "Time that a task ran for."),
		attrs:  []metric.RecordOption{attrs},
	}
	var (
		workers   = level("workers", "Workers in the pool.")
		pending   = level("queue.depth", "Tasks waiting to start.")
		running   = level("task.running", "Tasks running.")
		completed = counter("task.completed", "Tasks that have their outcome.")
		panics    = counter("panics", "Tasks that panicked.")
		restarts  = counter("restarts", "Worker restarts.")
	)
	err := errors.Join(errs...)
	if err == nil {
		m.registration, err = meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
			s := e.Stats()
			o.ObserveInt64(workers, int64(s.Workers), attrs)
			o.ObserveInt64(pending, int64(s.Pending), attrs)
			o.ObserveInt64(running, int64(s.Running), attrs)
			o.ObserveInt64(completed, s.Completed, attrs)
			o.ObserveInt64(panics, s.Panics, attrs)
			o.ObserveInt64(restarts, s.Restarts, attrs)
			return nil
		}, workers, pending, running, completed, panics, restarts)
	}
	if err != nil {
		return fmt.Errorf("threadpool: the meter provider refused an instrument: %w", err)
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

func (m *meters) close() {
	if m != nil {
		_ = m.registration.Unregister() // nobody is left to tell
	}
}
