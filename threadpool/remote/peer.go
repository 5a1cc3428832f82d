package remote

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

// A peer is one connection to a worker process or a node.
type peer struct {
	name    string
	link    *link.Link
	journal *journal // nil for a node
	// end is called when the link has ended because of err. It returns what the
	// tasks that were running are to fail with.
	end     func(err error, dismissed bool) error
	release func() // is called last; may be nil
	killed  atomic.Bool

	// The rest is guarded by the crew's mu.
	site      *site
	capacity  int
	jobs      map[uint64]*job // by order id
	load      time.Duration   // how long they are expected to take
	dismissed bool            // it is to get no more work
	leaving   bool            // and has been told to go

	slots               []uint64 // the journal's free ones
	progressed, stalled bool     // a job has ended since the last check; none had at it
	offers, claims      int      // a node's, unanswered
}

func (p *peer) busy() bool { return len(p.jobs) > 0 }

// open reports whether the peer may be given more work.
func (p *peer) open() bool {
	return p.site.hired && !p.site.retired && !p.dismissed && p.link.Context().Err() == nil
}

func (p *peer) add(j *job) {
	j.peer, p.jobs[j.id] = p, j
	p.load += j.weight
	if p.journal == nil {
		p.claims--
		return
	}
	last := len(p.slots) - 1
	j.slot, p.slots = p.slots[last], p.slots[:last]
	p.journal.set(j.slot, j.id, sent)
}

func (p *peer) remove(j *job) {
	j.peer = nil
	delete(p.jobs, j.id)
	p.load -= j.weight
	if j.grace != nil {
		j.grace.Stop()
	}
	if p.journal != nil {
		p.journal.set(j.slot, j.id, free)
		p.slots = append(p.slots, j.slot)
	}
}

func (p *peer) keptOutcome(j *job) (outcome, bool) {
	if p.journal == nil {
		return outcome{}, false
	}
	return p.journal.recover(j.slot, j.id)
}

var errDismissed = errors.New("the pool has no more use for it")

// dismiss gives the peer no more work, and ends it once it has none.
func (p *peer) dismiss() {
	if p.dismissed = true; p.busy() || p.leaving {
		return
	}
	p.leaving = true
	if p.journal != nil {
		p.link.Send(recBye, nil, nil) // it closes its locals, and exits
	} else {
		p.link.Close(errDismissed)
	}
}

// talk runs a peer's link to its end. It calls ready when the peer can take work.
func (c *crew) talk(ctx context.Context, p *peer, ready func()) (joined bool, err error) {
	hello, arg := number(version), []byte(nil)
	if boot := c.cfg.boot; boot != nil {
		hello, arg = boot.head(hello), boot.arg
	}
	p.link.Send(recHello, hello, arg)
	keepLink := context.AfterFunc(ctx, func() { p.link.Close(context.Cause(ctx)) })
	defer keepLink()

	err = p.link.Run(c.cfg.timeout, func(kind byte, body []byte) error {
		switch {
		case kind == recReady && !joined && keepLink():
			joined, p.jobs, p.capacity = true, map[uint64]*job{}, parseCapacity(body)
			c.join(p)
			ready()
		case kind == recRefuse && !joined:
			o, err := parseOutcome(body)
			return refusal{cmp.Or(err, o.err(), link.ErrProtocol)}
		case kind == recOutcome && joined:
			o, err := parseOutcome(body)
			if err != nil {
				return err
			}
			c.settle(p, o)
		case kind == recClaim && joined:
			return c.claimed(p, parseCapacity(body))
		case kind == recBye:
			return errors.New("the node was stopped")
		default:
			return link.ErrProtocol
		}
		return nil
	})
	return joined, err
}

func (c *crew) claimed(p *peer, capacity int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.offers == 0 {
		return link.ErrProtocol
	}
	p.offers--
	p.claims++
	p.capacity = capacity
	c.Wake()
	return nil
}
