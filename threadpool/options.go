package threadpool

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/supervision"
)

// An Option configures a pool.
type Option func(*config) error

type config = pool.Config

// WithoutPinning runs the workers on Go's scheduler, with no threads of their own. That is
// faster, and right for any task that uses no thread-bound state. All else is the same:
// copies, order, locals, bootloaders, supervision and nested work. Only the body of an
// iter.Pull iterator differs: like any other goroutine, it cannot use a Local or call [Retire].
func WithoutPinning() Option {
	return func(c *config) error {
		c.Unpinned = true
		return nil
	}
}

// WithQueueSize bounds the tasks that wait in the whole pool. The default, and 0,
// is four for each worker. A running task takes no place in the queue.
func WithQueueSize(n int) Option {
	return func(c *config) error {
		if n < 0 {
			return fmt.Errorf("threadpool: queue size %d; use a positive number, or 0 for four a worker", n)
		}
		c.QueueSize = n
		return nil
	}
}

// WithBootloader has each worker call fn on its own thread, with its own copy of
// arg, before its first task and again after each restart. The context ends when
// that worker stops or restarts.
//
// A bootloader that fails on a restart is tried again with backoff. Once every
// worker has failed five times in a row, queued and new tasks fail with that
// error, until one boots.
func WithBootloader[A any](fn func(context.Context, A) error, arg A) Option {
	return func(c *config) (err error) {
		c.Boot.Undo()
		if c.Boot, err = mailbox.NewBootloader(fn, arg); err != nil {
			return fmt.Errorf("threadpool: bootloader: %w", err)
		}
		return nil
	}
}

// WithMaxTasks replaces each worker after it has run n tasks, as [Retire] does. That bounds what a
// library can leak. Each item of a Map counts. The default, and 0, is no limit.
func WithMaxTasks(n int) Option {
	return func(c *config) error {
		if c.MaxTasks = n; n < 0 {
			return fmt.Errorf("threadpool: at most %d tasks a worker; use a positive number, or 0 for no limit", n)
		}
		return nil
	}
}

// WithTaskTimeout limits each task's running time, counted from its start. When that is up, its
// future fails with an error that matches context.DeadlineExceeded, and its context ends: see
// [OnCancel]. The default, and 0, is no limit.
//
// A thread cannot be stopped from outside. So if the task has not returned after as long again
// (at least 100 ms, and at most a second), its worker is written off: a new one takes its place,
// and Close does not wait for it. Up to 64 can be written off and still running. Beyond that a
// stuck worker keeps its place, and if all are stuck the pool fails its tasks until one returns.
// A worker process is killed instead, after its grace period.
func WithTaskTimeout(d time.Duration) Option {
	return func(c *config) error {
		if c.TaskTimeout = d; d < 0 {
			return fmt.Errorf("threadpool: task timeout of %v; use a positive one, or 0 for no limit", d)
		}
		return nil
	}
}

// WithPolicy decides what follows a panic in a task. By default the worker
// restarts at once, on a new thread, with fresh locals. After a runtime.Goexit it
// always restarts.
func WithPolicy(policy supervision.Policy) Option {
	return func(c *config) error {
		c.Policy = policy
		return policy.Validate()
	}
}

// WithPanicHandler reports each panic to fn instead of slog.Default. It is called
// on the thread that panicked, before the task's future fails. It may capture
// variables, and must be safe for concurrent use.
func WithPanicHandler(fn func(*supervision.RemoteException)) Option {
	return func(c *config) error {
		c.Reporter = fn
		return nil
	}
}

// WithName names the pool in reports, in metrics, and in the profiler label
// "cloister.pool". On Linux and Windows it names the workers' threads too. The default is
// "pool-1", "pool-2" and so on.
func WithName(name string) Option {
	return func(c *config) error {
		c.Name = name
		return nil
	}
}

// WithMeterProvider publishes OpenTelemetry metrics, named cloister.pool.*.
// Without it the pool has no instruments and times nothing.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) error {
		c.Meters = provider
		return nil
	}
}
