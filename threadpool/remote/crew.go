package remote

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
)

// A crew is the pool.Crew of worker processes or of nodes. Each of its sites keeps
// one peer connected, and one goroutine deals tasks to the peers.
type crew struct {
	cfg    *config
	engine *pool.Engine
	ledger *pool.Ledger
	spawn  connector     // starts a worker process; nil for nodes
	signal chan struct{} // there may be something to deal
	active sync.WaitGroup

	mu        sync.Mutex // guards the rest, and the sites, peers and jobs
	sites     []*site
	hiring    []*site // started, and not yet among the sites
	peers     []*peer
	held      []*job // out of the queue and waiting for a peer, oldest first
	paces     map[*route]time.Duration
	serial    uint64
	parting   int // lost peers whose jobs are being settled
	dismissed bool
	stopping  bool
	stalls    *time.Timer // set while tasks have been sent ahead
	outage    *time.Timer // set while there is no peer
	lastError error       // of a site that could not connect
}

func newCrew(cfg *config, workers int) *crew {
	c := &crew{
		cfg: cfg, engine: pool.NewEngine(cfg.pool, workers), paces: map[*route]time.Duration{},
		signal: make(chan struct{}, 1),
	}
	c.ledger = c.engine.OpenLedger()
	c.engine.Crew, c.engine.Shipper, c.engine.Queue.Unpinned = c, c, true
	go c.dealUntilDismissed()
	return c
}

// open returns the pool, or if err is not nil, stops whatever has started.
func (c *crew) open(err error) (*threadpool.Pool, error) {
	if err != nil {
		c.engine.Close()
		_ = c.engine.AwaitStop(context.Background()) // cannot fail
		return nil, err
	}
	h, err := c.engine.Open()
	return (*threadpool.Pool)(h), err
}

// Wake is called when the queue has a task.
func (c *crew) Wake() { nudge(c.signal) }

func (c *crew) Codec(fn any) (any, error) {
	r, err := routeOf(fn)
	if err != nil {
		return nil, err
	}
	return r.codec, nil
}

// Crowded is true: no spin outlasts a trip to another process.
func (c *crew) Crowded(time.Duration) bool { return true }

// Stuck is false: a task in another process cannot wait for anything here.
func (c *crew) Stuck(wait.Probe) bool { return false }

func (c *crew) Workers() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spawn != nil {
		return len(c.sites) // a process that is being replaced still counts
	}
	for _, p := range c.peers {
		n += p.capacity
	}
	return n
}

func (c *crew) Waiting() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.held)
	for _, p := range c.peers {
		if p.journal != nil {
			n += max(len(p.jobs)-1, 0)
		}
	}
	return n
}

func (c *crew) Recall(err error) {
	c.mu.Lock()
	for _, p := range c.peers {
		c.takeBack(p, 1)
	}
	jobs := c.held
	c.held = nil
	c.engine.Queue.AddLimit(len(jobs))
	c.mu.Unlock()
	for _, j := range jobs {
		j.withdraw(err)
	}
	c.Wake()
}

func (c *crew) Halt(cause error) {
	c.mu.Lock()
	jobs := slices.Clone(c.held) // taken back since the Recall
	for _, p := range c.peers {
		jobs = slices.AppendSeq(jobs, maps.Values(p.jobs))
	}
	c.mu.Unlock()
	for _, j := range jobs {
		c.interrupt(j, cause)
	}
}

func (c *crew) Dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dismissed = true
	c.Wake()
}

// join makes a peer available.
func (c *crew) join(p *peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers = append(c.peers, p)
	if p.site.retired {
		p.dismiss() // the dealer may have stopped
	}
	c.resume()
}

// staffed reports whether any peer is one of the pool's workers.
func (c *crew) staffed() bool {
	return slices.ContainsFunc(c.peers, func(p *peer) bool { return p.site.hired })
}

// resume ends an outage if the pool has a worker again.
func (c *crew) resume() {
	if c.outage != nil && c.staffed() {
		c.outage.Stop()
		c.outage = nil
		c.engine.SetRefusal(nil)
	}
	c.Wake()
}

// part settles the jobs of a peer that is gone because of err.
func (c *crew) part(p *peer, err error, dismissed bool) {
	if ex, ok := err.(*supervision.RemoteException); ok && !dismissed { //nolint:errorlint // a crash is never wrapped
		c.engine.CountRestart()
		if !p.killed.Load() {
			c.report(p, ex)
		}
	}
	c.mu.Lock()
	c.peers = slices.DeleteFunc(c.peers, func(q *peer) bool { return q == p })
	c.parting++
	c.takeBack(p, 0)
	jobs := p.inOrder()
	if !c.staffed() && c.outage == nil && !c.stopping {
		c.lastError = err
		c.outage = time.AfterFunc(2*c.cfg.timeout, c.giveUp)
	}
	c.mu.Unlock()

	for _, j := range jobs {
		if o, ok := p.keptOutcome(j); ok {
			c.settle(p, o)
		} else {
			c.lose(p, j, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parting--
	c.Wake()
}

// giveUp fails the tasks of a pool that has had no peer for too long.
func (c *crew) giveUp() {
	c.mu.Lock()
	if c.staffed() || c.outage == nil {
		c.mu.Unlock()
		return
	}
	err := fmt.Errorf("%w, though the pool keeps trying: %w", ErrNoWorkers, c.lastError)
	c.engine.SetRefusal(err)
	c.outage.Reset(c.cfg.timeout) // for a task that slipped in meanwhile
	c.mu.Unlock()
	c.engine.FailQueued(err)
	c.engine.Drained()
}
