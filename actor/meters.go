package actor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/cloister-go/cloister/internal/option"
	"github.com/cloister-go/cloister/internal/park"
)

// WithMeterProvider publishes OpenTelemetry metrics for an actor and its descendants. They are
// named cloister.actor.*, and summed over the actors of each constructor, which is the attribute
// cloister.actor.type. Without it an actor has no instruments and times nothing.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return option.Only("WithMeterProvider", func(c *config) (err error) {
		c.override().meters, err = metersOf(provider)
		return err
	}, forActor)
}

// meters are the instruments of one provider. Their methods do nothing on nil.
type meters struct {
	provider                      metric.MeterProvider
	meter                         metric.Meter
	live                          metric.Int64UpDownCounter
	restarts, panics, deadLetters metric.Int64Counter
	duration                      metric.Float64Histogram
	depth                         metric.Int64ObservableGauge

	registering  sync.Mutex          // orders join and leave; never held while the provider collects
	registration metric.Registration // of observe, while there are actors

	mu     sync.Mutex // guards actors
	actors map[*node]struct{}
}

// activeMeters has the meters that have actors, so that their depths are observed together.
var activeMeters sync.Map // metric.MeterProvider → *meters

func metersOf(provider metric.MeterProvider) (*meters, error) {
	if provider == nil {
		return nil, nil
	}
	m := &meters{provider: provider, actors: map[*node]struct{}{}}
	if !reflect.ValueOf(provider).Comparable() {
		m.provider = &struct{ metric.MeterProvider }{provider}
	}
	if active, ok := activeMeters.Load(m.provider); ok {
		return active.(*meters), nil
	}
	const prefix = "cloister.actor."
	about := metric.WithDescription
	var errs [6]error
	m.meter = provider.Meter("github.com/cloister-go/cloister/actor")
	m.live, errs[0] = m.meter.Int64UpDownCounter(prefix+"live", about("Actors that have not stopped."))
	m.restarts, errs[1] = m.meter.Int64Counter(prefix+"restarts", about("Actor restarts."))
	m.panics, errs[2] = m.meter.Int64Counter(prefix+"panics", about("Panics in actors."))
	m.deadLetters, errs[3] = m.meter.Int64Counter(prefix+"dead_letters", about("Messages that will never be handled."))
	m.depth, errs[4] = m.meter.Int64ObservableGauge(prefix+"mailbox.depth", about("Messages waiting."))
	m.duration, errs[5] = m.meter.Float64Histogram(prefix+"message.duration", about("Time that a handler ran for."), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("actor: the meter provider refused an instrument: %w", err)
	}
	return m, nil
}

// join counts a new actor, and has its turn time its messages.
func (m *meters) join(n *node) error {
	if m == nil {
		return nil
	}
	m.registering.Lock()
	if m.registration == nil {
		if active, other := activeMeters.LoadOrStore(m.provider, m); other {
			m.registering.Unlock()
			n.cfg.override().meters = active.(*meters)
			return n.cfg.meters.join(n)
		}
		registration, err := m.meter.RegisterCallback(m.observe, m.depth)
		if err != nil {
			activeMeters.Delete(m.provider)
			m.registering.Unlock()
			return fmt.Errorf("actor: the meter provider refused an instrument: %w", err)
		}
		m.registration = registration
	}
	defer m.registering.Unlock()
	m.mu.Lock()
	m.actors[n] = struct{}{}
	m.mu.Unlock()
	n.ensureAgenda()
	m.live.Add(context.Background(), 1, n.cfg.kind.attributes)
	return nil
}

func (m *meters) leave(n *node) {
	if m == nil {
		return
	}
	m.registering.Lock()
	defer m.registering.Unlock()
	m.mu.Lock()
	_, joined := m.actors[n]
	delete(m.actors, n)
	last := len(m.actors) == 0
	if m.mu.Unlock(); !joined {
		return
	}
	if m.live.Add(context.Background(), -1, n.cfg.kind.attributes); last {
		_ = m.registration.Unregister() // nobody is left to tell
		m.registration = nil
		activeMeters.Delete(m.provider)
	}
}

func (m *meters) observe(_ context.Context, o metric.Observer) error {
	depths := map[string]int{}
	m.mu.Lock()
	for n := range m.actors {
		depths[n.cfg.kind.name] += n.typed().Len()
	}
	m.mu.Unlock()
	for name, depth := range depths {
		o.ObserveInt64(m.depth, int64(depth), typeAttribute(name))
	}
	return nil
}

func typeAttribute(name string) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(attribute.String("cloister.actor.type", name)))
}

func (m *meters) begin(a *agenda) {
	if m != nil {
		a.began = park.Now()
	}
}

func (m *meters) handled(n *node) {
	if m != nil {
		m.duration.Record(context.Background(), (park.Now() - n.agenda.began).Seconds(), n.cfg.kind.attributes)
	}
}

func (m *meters) restarted(n *node) {
	if m != nil {
		m.restarts.Add(context.Background(), 1, n.cfg.kind.attributes)
	}
}

func (m *meters) panicked(n *node) {
	if m != nil {
		m.panics.Add(context.Background(), 1, n.cfg.kind.attributes)
	}
}

func (m *meters) deadLetter(n *node) {
	if m != nil {
		m.deadLetters.Add(context.Background(), 1, n.cfg.kind.attributes)
	}
}
