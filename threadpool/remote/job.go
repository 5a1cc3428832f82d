package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
)

// A job is a task that a crew has taken from the queue. It is held, or with one
// peer, or in neither and being finished by whoever removed it.
type job struct {
	crew    *crew
	task    pool.Shipment
	route   *route
	arg     []byte
	serial  uint64
	started time.Duration
	watch   wait.Link   // on its future, which can be canceled
	unwatch func() bool // its context; nil if that cannot end

	peer     *peer
	id, slot uint64        // of its order to that peer
	weight   time.Duration // its part of the peer's load
	losses   int
	unwanted error       // why it has been told to end
	grace    *time.Timer // running since then
}

// nextJob returns the oldest job that is waiting, or nil.
func (c *crew) nextJob() *job {
	if len(c.held) > 0 {
		j := c.held[0]
		c.unhold(0)
		return j
	}
	var next pinned.Job
	for c.engine.Queue.TryPop(&next) {
		task := next.(pool.Shipment)
		started, ok := c.engine.Ship(task)
		if !ok {
			continue
		}
		r, arg := task.Unpack()
		c.serial++
		j := &job{crew: c, task: task, route: r.(*route), arg: arg, serial: c.serial, started: started}
		if j.watch.Waker = j; !task.Core().Watch(&j.watch) {
			continue
		}
		if ctx := task.Origin(); ctx.Done() != nil {
			j.unwatch = context.AfterFunc(ctx, func() { c.interrupt(j, wait.Reason(ctx)) })
		}
		return j
	}
	return nil
}

// Wake is called when the job's future is canceled.
func (j *job) Wake() { go j.crew.interrupt(j, context.Canceled) }

func (c *crew) send(p *peer, j *job) {
	c.serial++
	j.id, j.weight = c.serial, c.pace(j)
	if p.add(j); len(p.jobs) > 1 && p.journal != nil {
		c.watchStalls()
	}
	ctx := j.task.Origin()
	o := order{id: j.id, slot: j.slot, name: []byte(j.route.name), shape: j.route.shape, span: encodeSpan(ctx)}
	if deadline, ok := ctx.Deadline(); ok {
		o.timeout = max(time.Until(deadline), 1)
	}
	var buf [96]byte
	p.link.Send(recOrder, o.head(buf[:0]), j.arg)
}

// interrupt fails a job that has not started, and tells one that has to end.
func (c *crew) interrupt(j *job, cause error) {
	c.mu.Lock()
	p, withdrawn := j.peer, false
	at, held := slices.BinarySearchFunc(c.held, j, bySerial)
	switch {
	case held:
		c.unhold(at)
		withdrawn = true
	case p == nil || j.unwanted != nil:
	case p.journal != nil && p.journal.leave(j.slot, j.id, free):
		p.remove(j)
		withdrawn = true
	default:
		j.unwanted = cause
		j.grace = time.AfterFunc(c.cfg.grace, func() { c.abandon(j) })
		p.link.Send(recCancel, number(j.id), nil)
	}
	c.mu.Unlock()
	if withdrawn {
		j.withdraw(cause)
		c.Wake()
	}
}

// abandon gives up on a job that has ignored its context for the grace period.
func (c *crew) abandon(j *job) {
	c.mu.Lock()
	p := j.peer
	if p != nil {
		if p.journal != nil {
			// Its other jobs are safe before it is killed.
			c.takeBack(p, 0)
			if p.journal.at(j.slot, j.id, running) { // if not, its outcome is on its way
				p.killed.Store(true)
				p.link.Close(j.unwanted)
			}
			c.mu.Unlock()
			c.Wake()
			return
		}
		p.remove(j)
	}
	c.mu.Unlock()
	if p != nil {
		j.withdraw(fmt.Errorf("%w (the task did not return within %v, and may still be running on %s)", j.unwanted, c.cfg.grace, p.name))
		c.Wake()
	}
}

// settle ends the job that an outcome from p is about.
func (c *crew) settle(p *peer, o outcome) {
	c.mu.Lock()
	j := p.jobs[o.id]
	if j == nil { // abandoned
		c.mu.Unlock()
		return
	}
	p.remove(j)
	p.progressed, p.stalled = true, false
	if pace, timed := c.paces[j.route]; timed {
		o.took = max(o.took, pace-pace/8) // one long run is remembered for a while
	}
	c.paces[j.route] = o.took
	again := o.kind == declined && c.requeue(j)
	if o.kind == declined {
		p.dismiss() // its pool takes nothing; its site tries again later
	}
	c.mu.Unlock()
	defer c.Wake()

	switch {
	case again:
	case o.kind == declined:
		j.withdraw(cmp.Or(j.unwanted, threadpool.ErrCanceled))
	default:
		c.deliver(p, j, o)
	}
}

func (c *crew) deliver(p *peer, j *job, o outcome) {
	j.release()
	// Decoding runs a type's own methods, on values that a peer has chosen.
	fault.Run(func() {
		err := o.err()
		if ex, ok := err.(*supervision.RemoteException); ok && o.kind == panicked { //nolint:errorlint // never wrapped
			c.report(p, ex)
		}
		if j.unwanted != nil && errors.Is(err, context.Canceled) && !errors.Is(err, j.unwanted) {
			err = j.unwanted // the worker knew only that its context had ended
		}
		j.task.Deliver(c.ledger, j.started, o.payload, err)
	}, func(ex *supervision.RemoteException) { j.task.Deliver(c.ledger, j.started, nil, ex) })
}

// report counts a panic or a crash, and tells of it. A node has logged its own.
func (c *crew) report(p *peer, ex *supervision.RemoteException) {
	c.engine.CountPanic()
	reporter := c.engine.Config.Reporter
	if reporter == nil && p.journal == nil {
		return
	}
	// The peer is not served meanwhile, so a handler that waits for the pool is left behind.
	reporting, done := context.WithTimeout(context.Background(), c.cfg.grace)
	go func() {
		defer done()
		reporter.Report(p.name, ex) // which logs a handler that fails
	}()
	<-reporting.Done()
}

// lose ends, or retries, a job that may have been running on a peer that is gone.
func (c *crew) lose(p *peer, j *job, err error) {
	c.mu.Lock()
	if j.peer != p {
		c.mu.Unlock()
		return
	}
	p.remove(j)
	j.losses++
	again := j.losses <= c.cfg.retries && c.requeue(j)
	c.mu.Unlock()
	switch {
	case again:
	case p.killed.Load() && j.unwanted != nil:
		j.withdraw(fmt.Errorf("%w (the task did not return within %v, so its process was killed)", j.unwanted, c.cfg.grace))
	default:
		j.release()
		j.task.Deliver(c.ledger, j.started, nil, err)
	}
}

// requeue holds a job for another peer, if it is still wanted.
func (c *crew) requeue(j *job) bool {
	if j.unwanted != nil || c.engine.Canceled() {
		return false
	}
	c.hold(j)
	return true
}

func (j *job) release() {
	j.task.Core().Unwatch(&j.watch)
	if j.unwatch != nil {
		j.unwatch()
	}
}

func (j *job) withdraw(cause error) {
	j.release()
	j.crew.engine.Abort(j.task, cause)
}
