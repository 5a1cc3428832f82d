package pool

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/option"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/supervision"
)

// A Config is what a pool's options set.
type Config struct {
	Name      string
	QueueSize int // 0 follows the number of workers
	Boot      *pinned.Bootloader
	Policy    supervision.Policy
	Reporter  fault.Reporter
	Meters    metric.MeterProvider
}

var unnamed atomic.Int64

// Configure applies options.
func Configure[O ~func(*Config) error](opts []O) (cfg Config, err error) {
	if err := option.Apply(&cfg, opts); err != nil {
		cfg.Boot.Undo()
		return Config{}, err
	}
	if cfg.Name == "" {
		cfg.Name = fmt.Sprint("pool-", unnamed.Add(1))
	}
	return cfg, nil
}

func (c Config) bound(workers int) int {
	if c.QueueSize > 0 {
		return c.QueueSize
	}
	return 4 * workers
}

// Size checks a number of workers, and replaces 0 with GOMAXPROCS.
func Size(workers int) (int, error) {
	if workers < 0 {
		return 0, fmt.Errorf("threadpool: %d workers; use a positive number, or 0 for GOMAXPROCS", workers)
	}
	if workers == 0 {
		return runtime.GOMAXPROCS(0), nil
	}
	return workers, nil
}

// A Handle is what users hold of a pool.
type Handle struct {
	_      rules.Handle
	engine *Engine
}

// Engine returns the pool's engine.
func (h *Handle) Engine() *Engine { return h.engine }

// Open returns the handle of an engine whose crew is ready. When the handle
// becomes unreachable the pool closes.
func (e *Engine) Open() (*Handle, error) {
	if err := e.startMeters(); err != nil {
		e.Close()
		return nil, err
	}
	h := &Handle{engine: e}
	runtime.AddCleanup(h, (*Engine).Close, e)
	return h, nil
}
