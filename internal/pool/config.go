package pool

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/option"
	"github.com/cloister-go/cloister/supervision"
)

// A Config is what a pool's options set.
type Config struct {
	Name      string
	QueueSize int // 0 follows the number of workers
	Unpinned  bool
	Boot      *mailbox.Bootloader
	Policy    supervision.Policy
	Reporter  fault.Reporter
	Meters    metric.MeterProvider

	MaxTasks    int           // 0 for no limit
	TaskTimeout time.Duration // likewise

	// The rest is for backends to set.

	// Rebind returns the Slot.Boot for another argument. It is nil if there is no bootloader.
	Rebind func(arg any) (boot any, err error)
	// OnRetire, if it is set, is all that Retire does.
	OnRetire func()
	// NoSeats, if it is set, refuses work that is for one particular worker.
	NoSeats error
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

func (c *Config) bound(workers int) int {
	if c.QueueSize > 0 {
		return c.QueueSize
	}
	return 4 * max(workers, 1)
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

// Open finishes the making of a pool, whose workers have started unless err says why not.
// If it fails, it stops whatever has started.
func (e *Engine) Open(err error) error {
	if err == nil {
		err = e.metersErr
	}
	if err != nil {
		e.Close()
		_ = e.AwaitStop(context.Background()) // cannot fail
	}
	return err
}

// Wrap returns the *threadpool.Pool of an open engine, and Unwrap the engine of one. Package
// threadpool sets them, for the backends in other packages.
var (
	Wrap   func(e *Engine) any
	Unwrap func(pool any) *Engine
)
