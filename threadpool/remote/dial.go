package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

// Dial returns a pool whose workers are those of the nodes at addrs, each a TCP host
// and port where [Serve] listens. It needs the credentials that they accept.
//
// A task stays in the pool's queue until a node has a worker free for it. If a node
// dies or freezes, the tasks that it had fail with [ErrNodeLost] and the rest go to
// the others. The pool keeps dialing it, and uses it again when it is back.
//
// Dial fails only if no node can be reached; it logs those that cannot. ctx bounds
// that first attempt, and nothing more.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*threadpool.Pool, error) {
	cfg, err := configure(forDial, opts)
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, errors.New("remote: Dial was given no address; pass that of at least one node")
	}
	var connectors []connector
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, fmt.Errorf("remote: %w; use host:port", err)
		}
		connectors = append(connectors, func(ctx context.Context) (*peer, error) { return dialNode(ctx, addr, cfg) })
	}

	c := newCrew(cfg, len(addrs))
	sites, errs := c.addSites(ctx, connectors)
	c.swapSites(0, sites)
	if !slices.Contains(errs, nil) {
		return c.open(errors.Join(errs...))
	}
	if err := errors.Join(errs...); err != nil {
		slog.Warn("cloister: some nodes cannot be reached yet", "error", err)
	}
	c.engine.Resized(len(addrs), max(c.Workers(), 1))
	return c.open(nil)
}

func dialNode(ctx context.Context, addr string, cfg *config) (*peer, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.timeout)
	defer cancel()
	l, err := link.Dial(ctx, addr, cfg.tls)
	if err != nil {
		return nil, fmt.Errorf("remote: dialing %s: %w", addr, err)
	}
	return &peer{name: "node " + addr, link: l, end: func(err error, _ bool) error {
		return fmt.Errorf("%w: %s: %w; if the task can safely run twice, see WithRetries", ErrNodeLost, addr, err)
	}}, nil
}
