package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/option"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
	"github.com/cloister-go/cloister/threadpool/remote/internal/node"
	"github.com/cloister-go/cloister/threadpool/remote/internal/process"
)

// An Option configures [Processes], [Serve] or [Dial]. Each says which it applies
// to, and is an error for the others.
type Option func(*config) error

// The functions that take options.
const (
	forProcesses option.Use = "remote.Processes"
	forServe     option.Use = "remote.Serve"
	forDial      option.Use = "remote.Dial"
)

type config struct {
	option.Use
	dispatch.Config
	poolOptions []threadpool.Option
	tls         *tls.Config
	boot        []byte // an encoded call
	rebind      func(arg any) (boot any, err error)
	memory      process.MemoryLimits
	onListen    func(net.Addr)
	source      *node.Source
}

func configure(u option.Use, opts []Option) (cfg *config, err error) {
	cfg = &config{Use: u}
	if err := option.Apply(cfg, opts); err != nil {
		return nil, err
	}
	cfg.Timeout, cfg.Grace = cmp.Or(cfg.Timeout, 5*time.Second), cmp.Or(cfg.Grace, 3*time.Second)
	if u != forProcesses && cfg.tls == nil {
		return nil, errors.New("remote: a connection needs credentials; pass WithSecret or WithTLS")
	}
	if cfg.Pool, err = pool.Configure(cfg.poolOptions); err != nil {
		return nil, err
	}
	if p := cfg.Pool.Policy; cfg.Pool.Boot != nil || p.Decide != nil || p.Backoff.Max > 0 {
		return nil, errors.New("remote: threadpool.WithBootloader and WithPolicy are for threads; " +
			"use remote.WithBootloader for processes, or give them to the pool that a node serves")
	}
	return cfg, nil
}

// WithPoolOptions gives the pool of [Processes] or [Dial] a queue size, a name, a
// panic handler, metrics or a time limit, and that of Processes threadpool.WithMaxTasks.
// threadpool.WithoutPinning changes nothing here, as the workers are in other processes.
func WithPoolOptions(opts ...threadpool.Option) Option {
	return option.Only("WithPoolOptions", func(c *config) error {
		c.poolOptions = append(c.poolOptions, opts...)
		return nil
	}, forProcesses, forDial)
}

// WithBootloader has each of [Processes] run fn on its thread
// before its first task, and again after a panic. The result is discarded.
func WithBootloader[A, R any](fn func(context.Context, A) (R, error), arg A) Option {
	return option.Only("WithBootloader", func(c *config) (err error) {
		if fn == nil {
			return errors.New("remote: WithBootloader needs a function")
		}
		encode := func(arg A) ([]byte, error) {
			boot, err := call.ForProcesses.Encode(fn, &arg)
			if err != nil {
				return nil, err
			}
			return boot.(*call.Call).Body.Data, nil
		}
		c.rebind = func(arg any) (any, error) {
			typed, err := mailbox.ArgumentAs[A](arg)
			if err != nil {
				return nil, err
			}
			return encode(typed)
		}
		c.boot, err = encode(arg)
		return err
	}, forProcesses)
}

// WithMemoryLimit bounds the resident memory of each of [Processes], in bytes, which includes what
// C libraries allocate. A worker that is above soft when a task returns is replaced, as by
// threadpool.Retire, and the task's result stands. One that is found above hard while a task runs
// is ended, and the task fails with a [*Crash]. That is checked every 10 ms. Zero is no limit.
func WithMemoryLimit(soft, hard int64) Option {
	return option.Only("WithMemoryLimit", func(c *config) error {
		if c.memory = (process.MemoryLimits{Soft: soft, Hard: hard}); soft < 0 || hard < 0 || hard > 0 && hard < soft {
			return fmt.Errorf("remote: memory limits of %d and %d bytes; use 0 for none, or a soft limit that is at most the hard one", soft, hard)
		}
		return nil
	}, forProcesses)
}

// WithSecret has [Serve] and [Dial] accept only peers that hold the same secret: at
// least 32 random bytes, such as the output of "openssl rand -hex 32". Whoever can
// connect can test guesses at it, so a password will not do.
func WithSecret(secret []byte) Option {
	return option.Only("WithSecret", func(c *config) (err error) {
		c.tls, err = transport.SecretTLS(secret)
		return prefixed(err)
	}, forServe, forDial)
}

// WithTLS has [Serve] or [Dial] use mutual TLS. cfg needs a certificate. A server
// also needs ClientCAs, and always requires and verifies its clients' certificates.
func WithTLS(cfg *tls.Config) Option {
	return option.Only("WithTLS", func(c *config) (err error) {
		c.tls, err = transport.MutualTLS(cfg, c.Use == forServe)
		return prefixed(err)
	}, forServe, forDial)
}

func prefixed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("remote: %w", err)
}

// WithTimeout is how long a peer may be silent before it counts as lost; the default
// is 5 seconds. A peer that is booting, running a task or slowly receiving one is not
// silent. A pool that has been unable to start a worker or reach a node for twice as long
// fails its tasks with [ErrNoWorkers], until it can.
func WithTimeout(d time.Duration) Option {
	return option.Only("WithTimeout", func(c *config) error {
		c.Timeout = d
		return positive("timeout", d)
	}, forProcesses, forServe, forDial)
}

// WithGracePeriod is how long a running task has to return once it is no longer
// wanted; the default is 3 seconds. After that, [Processes] kills the worker, [Dial]
// stops waiting for the node's answer, and a [Serve] that is ending hangs up. A worker process
// has as long to close its Locals, once the context of a Shutdown has ended.
func WithGracePeriod(d time.Duration) Option {
	return option.Only("WithGracePeriod", func(c *config) error {
		c.Grace = d
		return positive("grace period", d)
	}, forProcesses, forServe, forDial)
}

func positive(what string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("remote: %s of %v; use a positive one", what, d)
	}
	return nil
}

// WithRetries runs a task up to n more times if its worker process crashes or its
// node is lost. The earlier runs may have had their effects, so use it only for
// tasks that can safely run twice. Errors and panics are never retried.
func WithRetries(n int) Option {
	return option.Only("WithRetries", func(c *config) error {
		if c.Retries = n; n < 0 {
			return fmt.Errorf("remote: %d retries; use 0 or more", n)
		}
		return nil
	}, forProcesses, forDial)
}

// WithDiscovery has [Dial] call find now and then after each interval, and keep the pool's
// nodes at the addresses that it returns. A node that is dropped first finishes the tasks
// that it has started. While find fails or returns none, the pool keeps the nodes it has.
func WithDiscovery(interval time.Duration, find func(context.Context) ([]string, error)) Option {
	return withSource("WithDiscovery", interval, func(ctx context.Context) ([]node.Address, error) {
		if find == nil {
			return nil, errors.New("WithDiscovery needs a function")
		}
		addrs, err := find(ctx)
		if err != nil {
			return nil, err
		}
		return node.Addresses(addrs)
	})
}

// WithDNS is [WithDiscovery] for the A or AAAA records of a name, such as that of a headless
// service in Kubernetes. addr is the name and the nodes' port. With [WithTLS], each node's
// certificate must be valid for the name.
func WithDNS(interval time.Duration, addr string) Option {
	return withSource("WithDNS", interval, func(ctx context.Context) ([]node.Address, error) {
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			return nil, fmt.Errorf("%w; use name:port", err)
		}
		return node.Resolve(ctx, net.DefaultResolver.LookupIPAddr, host, port)
	})
}

func withSource(name string, interval time.Duration, find func(context.Context) ([]node.Address, error)) Option {
	return option.Only(name, func(c *config) error {
		if c.source != nil {
			return errors.New("remote: a pool follows one set of nodes; pass WithDNS or WithDiscovery once")
		}
		c.source = &node.Source{Find: find, Every: interval}
		return positive("interval", interval)
	}, forDial)
}

// WithOnListen has [Serve] call fn with its address once it is listening, which
// tells what port 0 became.
func WithOnListen(fn func(net.Addr)) Option {
	return option.Only("WithOnListen", func(c *config) error {
		c.onListen = fn
		return nil
	}, forServe)
}
