package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
)

// A connector starts a worker process, or dials a node.
type connector func(ctx context.Context) (*peer, error)

var reconnectBackoff = supervision.Backoff{Min: 20 * time.Millisecond, Max: 2 * time.Second}

// A site is a place for one peer: a node's address, or one of the pool's processes.
type site struct {
	crew   *crew
	ctx    context.Context // ends when it is retired
	cancel context.CancelCauseFunc
	first  promise.Core // the outcome of its first attempt to connect
	gone   promise.Core

	// These are guarded by the crew's mu.
	hired   bool // the change that added it has succeeded, so it may take work
	retired bool
}

// retire has the site end once its peer has finished what it is running. The crew's
// mu is held.
func (s *site) retire() {
	c := s.crew
	s.retired = true
	s.cancel(threadpool.ErrClosed)
	for _, p := range c.peers {
		if p.site == s {
			c.takeBack(p, 0)
			p.dismiss()
		}
	}
	c.Wake()
}

// keep connects, and connects again whenever the peer is lost.
func (s *site) keep(connect connector) {
	c := s.crew
	defer s.gone.Fail(nil)
	for failures := 0; s.ctx.Err() == nil; failures++ {
		began := wait.Now()
		joined, err := s.visit(connect)
		s.first.Fail(err)
		c.mu.Lock()
		c.lastError = err
		c.mu.Unlock()
		// A crash is replaced at once. A node that keeps dropping us is not hurried.
		if joined && (c.spawn != nil || wait.Now()-began > reconnectBackoff.Max) {
			failures = -1
			continue
		}
		pause, cancel := context.WithTimeout(s.ctx, reconnectBackoff.Delay(failures))
		<-pause.Done()
		cancel()
	}
	s.first.Fail(threadpool.ErrClosed)
}

// visit lasts as long as one peer does.
func (s *site) visit(connect connector) (joined bool, err error) {
	c := s.crew
	p, err := connect(s.ctx)
	if err != nil {
		return false, err
	}
	if p.release != nil {
		defer p.release()
	}
	p.site = s
	joined, err = c.talk(s.ctx, p, func() { s.first.Fail(nil) })

	c.mu.Lock()
	dismissed := p.leaving
	c.mu.Unlock()
	lost := p.end(err, dismissed)
	if joined {
		c.part(p, lost, dismissed)
		return true, lost
	}
	if r, ok := errors.AsType[refusal](err); ok {
		return false, fmt.Errorf("remote: %s did not start: %w", p.name, r.error)
	}
	if p.journal != nil {
		err = lost
	}
	return false, fmt.Errorf("remote: %s did not start: %w", p.name, err)
}

// addSites starts a site for each connector, and returns them with the error of each
// one's first attempt.
func (c *crew) addSites(ctx context.Context, connectors []connector) (sites []*site, errs []error) {
	c.mu.Lock()
	if c.stopping {
		c.mu.Unlock()
		return nil, []error{threadpool.ErrClosed}
	}
	for _, connect := range connectors {
		s := &site{crew: c}
		s.ctx, s.cancel = context.WithCancelCause(context.Background())
		sites = append(sites, s)
		c.active.Go(func() { s.keep(connect) })
	}
	c.hiring = sites
	c.mu.Unlock()
	for _, s := range sites {
		err := s.first.Wait(ctx, wait.ForReply)
		if err == nil {
			err = s.first.Err()
		}
		errs = append(errs, err)
	}
	return sites, errs
}

// swapSites retires all but the first keep sites, adds fresh ones, and returns the ends
// of those that it retired.
func (c *crew) swapSites(keep int, fresh []*site) (ends []*promise.Core) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ends = retireAll(c.sites[keep:])
	for _, s := range fresh {
		s.hired = true
	}
	c.sites, c.hiring = append(c.sites[:keep], fresh...), nil
	c.resume()
	return ends
}

// retireAll returns the ends of the sites. The crew's mu is held.
func retireAll(sites []*site) (ends []*promise.Core) {
	for _, s := range sites {
		s.retire()
		ends = append(ends, &s.gone)
	}
	return ends
}

func (c *crew) Alter(ctx context.Context, keep, hire int) ([]*promise.Core, error) {
	if c.spawn == nil {
		return nil, errors.New("remote: a dialed pool has the workers of its nodes; resize or reload the pool on each node")
	}
	fresh, errs := c.addSites(ctx, slices.Repeat([]connector{c.spawn}, hire))
	if err := cmp.Or(errs...); err != nil {
		c.mu.Lock()
		ends := retireAll(fresh)
		c.hiring = nil
		c.mu.Unlock()
		_ = pool.AwaitGone(ctx, ends) // the first error is the one to tell
		return nil, err
	}
	return c.swapSites(keep, fresh), nil
}
