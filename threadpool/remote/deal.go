package remote

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/wait"
)

const (
	// ahead is how much work a busy worker process may have waiting, so that it does
	// not idle through a round trip after each short task.
	ahead = 2 * time.Millisecond
	// stallTime is how long those tasks wait behind one that turns out to be long.
	stallTime = 2 * time.Millisecond
)

// dealUntilDismissed is the crew's one consumer of the queue.
func (c *crew) dealUntilDismissed() {
	q := &c.engine.Queue
	place := wait.Link{Waker: c}
	for {
		q.Items.Enlist(&place, false)
		c.mu.Lock()
		c.deal()
		c.stopping = c.dismissed && c.parting == 0 && len(c.held) == 0 && !slices.ContainsFunc(c.peers, (*peer).busy)
		stop := c.stopping
		c.mu.Unlock()
		if !stop {
			c.engine.Drained()
			<-c.signal
		}
		if q.Items.Leave(&place); stop {
			break
		}
	}
	c.stop()
}

func (c *crew) stop() {
	c.mu.Lock()
	for _, s := range slices.Concat(c.sites, c.hiring) {
		s.retire()
	}
	for _, t := range []*time.Timer{c.stalls, c.outage} {
		if t != nil {
			t.Stop()
		}
	}
	c.outage = nil
	c.mu.Unlock()
	c.active.Wait()
	c.engine.Stopped()
}

// deal sends tasks for as long as there are both tasks and peers for them.
func (c *crew) deal() {
	for {
		p := c.leastLoaded()
		if p == nil {
			break
		}
		j := c.nextJob()
		if j == nil {
			break
		}
		if p.journal != nil && p.busy() && p.load+c.pace(j) > ahead {
			c.hold(j)
			break
		}
		c.send(p, j)
	}

	waiting := len(c.held) + c.engine.Queue.Len()
	for _, p := range c.peers {
		if p.site.retired || p.dismissed {
			p.dismiss()
		}
		if p.journal != nil {
			continue
		}
		for ; p.claims > 0; p.claims-- {
			p.link.Send(recPass, nil, nil)
		}
		for ; p.offers < min(waiting, p.capacity) && p.open(); p.offers++ {
			p.link.Send(recOffer, nil, nil)
		}
	}
}

// leastLoaded returns the peer that would start a task soonest, or nil if none
// should be given one.
func (c *crew) leastLoaded() (best *peer) {
	for _, p := range c.peers {
		room := p.claims > 0
		if p.journal != nil {
			room = !p.busy() || !p.stalled && p.load < ahead && len(p.slots) > 0
		}
		if room && p.open() && (best == nil || p.load < best.load) {
			best = p
		}
	}
	return best
}

// pace returns how long j is expected to take. A task that has not been timed yet is
// sent only to an idle worker, and nothing is sent after it.
func (c *crew) pace(j *job) time.Duration {
	if pace, ok := c.paces[j.route]; ok && len(j.arg) < 32<<10 {
		return min(max(pace, 1), ahead)
	}
	return ahead
}

// hold puts a job back in line. It takes up a place in the queue meanwhile.
func (c *crew) hold(j *job) {
	at, _ := slices.BinarySearchFunc(c.held, j, bySerial)
	c.held = slices.Insert(c.held, at, j)
	c.engine.Queue.AddLimit(-1)
}

func (c *crew) unhold(at int) {
	if at == 0 {
		c.held[0], c.held = nil, c.held[1:]
	} else {
		c.held = slices.Delete(c.held, at, at+1)
	}
	c.engine.Queue.AddLimit(1)
}

func bySerial(a, b *job) int { return cmp.Compare(a.serial, b.serial) }

// inOrder returns the peer's jobs in the order that it runs them.
func (p *peer) inOrder() []*job {
	return slices.SortedFunc(maps.Values(p.jobs), func(a, b *job) int { return cmp.Compare(a.id, b.id) })
}

// takeBack holds the jobs that a worker process has not started, but for its first
// few.
func (c *crew) takeBack(p *peer, spare int) {
	if p.journal == nil || len(p.jobs) <= spare {
		return
	}
	for _, j := range slices.Backward(p.inOrder()[spare:]) {
		if p.journal.leave(j.slot, j.id, free) {
			p.remove(j)
			c.hold(j)
		}
	}
}

// checkStalls takes back what waits behind a task that is running long.
func (c *crew) checkStalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalls = nil
	for _, p := range c.peers {
		if p.journal == nil || len(p.jobs) < 2 {
			continue
		}
		if p.stalled = !p.progressed; p.stalled {
			c.takeBack(p, 1)
			c.Wake()
		} else {
			c.watchStalls()
		}
		p.progressed = false
	}
}

func (c *crew) watchStalls() {
	if c.stalls == nil {
		c.stalls = time.AfterFunc(stallTime, c.checkStalls)
	}
}
