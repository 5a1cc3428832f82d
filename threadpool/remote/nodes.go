package remote

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/node"
)

// Serve makes this process a node: it listens on addr, a TCP host and port, and runs in p
// the registered tasks that clients of [Dial] send. It needs [WithSecret] or [WithTLS].
// p may be a pool of threads or of [Processes], and stays the caller's to close.
//
// Clients share p's workers evenly. The tasks of a client that is lost have their contexts
// canceled.
//
// When ctx ends, Serve takes no more tasks, hands back those that have not started, gives
// the running ones the grace period, cancels those that are left, and returns nil.
func Serve(ctx context.Context, addr string, p *threadpool.Pool, opts ...Option) error {
	cfg, err := configure(forServe, opts)
	if err != nil {
		return err
	}
	if p.IsClosed() {
		return fmt.Errorf("remote: Serve needs an open pool: %w", threadpool.ErrClosed)
	}
	defer runtime.KeepAlive(p) // a pool that is unreachable closes
	s := node.Server{Pool: pool.Unwrap(p), TLS: cfg.tls, Timeout: cfg.Timeout, Grace: cfg.Grace, OnListen: cfg.onListen}
	return s.Serve(ctx, addr)
}

// Dial returns a pool whose workers are those of the nodes at addrs, each a TCP host and
// port where [Serve] listens. It needs the credentials that they accept. With [WithDNS] or
// [WithDiscovery] the pool also follows a set of nodes that changes, and addrs may be empty.
//
// A task stays in the pool's queue until a node has set a worker aside for this pool. If a
// node dies or freezes, the tasks that it had fail with [ErrNodeLost] and the rest go to the
// others. The pool keeps dialing it, and uses it again when it is back.
//
// Dial fails only if no node can be reached; it logs those that cannot. ctx bounds that
// first attempt, and nothing more.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*threadpool.Pool, error) {
	cfg, err := configure(forDial, opts)
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 && cfg.source == nil {
		return nil, errors.New("remote: Dial was given no address; pass that of at least one node, or WithDNS or WithDiscovery")
	}
	fixed, err := node.Addresses(addrs)
	if err != nil {
		return nil, err
	}
	if cfg.Pool.MaxTasks > 0 {
		return nil, errors.New("remote: a dialed pool has the workers of its nodes; give threadpool.WithMaxTasks to the pool on each node")
	}
	cfg.Codec, cfg.Pool.NoSeats = call.ForNodes, errNoSeats
	e, err := node.Dial(ctx, &cfg.Config, cfg.tls, fixed, cfg.source)
	if err != nil {
		return nil, err
	}
	return pool.Wrap(e).(*threadpool.Pool), nil
}

var errNoSeats = errors.New("remote: a dialed pool cannot single out the workers of its nodes, as WithKey, Broadcast and ReloadWith do; use those on the pool on each node")
