package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

// A Source is a changing set of nodes.
type Source struct {
	Find  func(context.Context) ([]Address, error)
	Every time.Duration
}

// Addresses checks that each of addrs is a host and a port.
func Addresses(addrs []string) (all []Address, _ error) {
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, fmt.Errorf("remote: %w; use host:port", err)
		}
		all = append(all, Address{Addr: addr})
	}
	return all, nil
}

// Resolve returns a node for each address of host. A machine that has both kinds is listed
// once, by the kind that this one prefers, which is the one that a lookup puts first.
func Resolve(ctx context.Context, lookUp func(context.Context, string) ([]net.IPAddr, error), host, port string) (all []Address, _ error) {
	ips, err := lookUp(ctx, host)
	for _, ip := range ips {
		if (ip.IP.To4() == nil) == (ips[0].IP.To4() == nil) {
			all = append(all, Address{Addr: net.JoinHostPort(ip.String(), port), Name: host})
		}
	}
	return all, err
}

// A backend is the pool.Backend of nodes. Each node is one of the pool's slots, whose capacity
// is the node's number of workers.
type backend struct {
	cfg    *dispatch.Config
	creds  *tls.Config
	engine *pool.Engine
	fixed  []Address
	slots  map[Address]*pool.Slot // belongs to Dial, and then to follow

	ctx  context.Context // ends when the pool has stopped
	stop context.CancelFunc
}

// Reserve implements pool.Backend.
func (*backend) Reserve(int) error {
	return errors.New("remote: a dialed pool has the workers of its nodes; resize or reload the pool on each node")
}

// Start implements pool.Backend. It is never called, since Reserve always fails.
func (*backend) Start(*pool.Slot) pool.Worker { return nil }

// Close is called when the pool has stopped.
func (b *backend) Close() { b.stop() }

// Dial returns the engine of a pool of the fixed nodes and those of source, which may be nil.
func Dial(ctx context.Context, cfg *dispatch.Config, creds *tls.Config, fixed []Address, source *Source) (*pool.Engine, error) {
	b := &backend{cfg: cfg, creds: creds, fixed: fixed, slots: map[Address]*pool.Slot{}}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.engine = pool.New(cfg.Pool, b, cfg.Codec)
	if err := b.engine.Open(b.start(ctx, source)); err != nil {
		return nil, err
	}
	if source != nil {
		go b.follow(source)
	}
	return b.engine, nil
}

// start fails only if no node can be reached.
func (b *backend) start(ctx context.Context, source *Source) error {
	var found []Address
	var errs []error
	if source != nil {
		var err error
		found, err = find(ctx, source)
		errs = append(errs, err)
	}
	reached := false
	for _, slot := range b.set(found) {
		err := slot.AwaitBoot(ctx)
		errs, reached = append(errs, err), reached || err == nil
	}
	err := errors.Join(errs...)
	if reached && err != nil {
		slog.Warn("cloister: some nodes cannot be reached yet", "pool", b.cfg.Pool.Name, "error", err)
		return nil
	}
	return err
}

func find(ctx context.Context, source *Source) ([]Address, error) {
	found, err := source.Find(ctx)
	if err == nil && len(found) == 0 {
		err = errors.New("there are none")
	}
	if err != nil {
		return nil, fmt.Errorf("remote: looking for nodes: %w", err)
	}
	return found, nil
}

// follow keeps the pool's nodes those of source. While that fails the pool keeps the ones it has:
// a directory's outage is no reason to leave nodes that work.
func (b *backend) follow(source *Source) {
	for failing := false; ; {
		select {
		case <-time.After(source.Every):
		case <-b.ctx.Done():
			return
		}
		ctx, cancel := context.WithTimeout(b.ctx, max(source.Every, b.cfg.Timeout))
		found, err := find(ctx, source)
		if cancel(); err == nil {
			b.set(found)
		} else if !failing && b.ctx.Err() == nil {
			slog.Warn("cloister: the pool keeps the nodes that it has", "pool", b.cfg.Pool.Name, "error", err)
		}
		failing = err != nil
	}
}

// set makes the pool's nodes the fixed and the found ones, and returns the slots that are new. A
// node that is dropped first finishes the tasks that it has started.
func (b *backend) set(found []Address) (fresh []*pool.Slot) {
	wanted := slices.Concat(b.fixed, found)
	for _, to := range wanted {
		if b.slots[to] != nil {
			continue
		}
		slot := b.engine.Join(func(s *pool.Slot) pool.Worker { return dispatch.Start(b.cfg, s, connector(to, b.creds)) })
		if slot == nil {
			return fresh // the pool is stopping
		}
		b.slots[to], fresh = slot, append(fresh, slot)
	}
	for to, slot := range b.slots {
		if !slices.Contains(wanted, to) {
			b.engine.Dismiss(slot)
			delete(b.slots, to)
		}
	}
	return fresh
}
