package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

// ErrLost is remote.ErrNodeLost.
var ErrLost = errors.New("remote: the node was lost while it had the task")

// maxRoundTrip bounds the part of the network's delay that tasks are sent ahead to cover.
const maxRoundTrip = 250 * time.Millisecond

// A client is the pool's side of the conversation with one node. It belongs to the goroutine
// of a dispatch.Worker.
type client struct {
	*link
	addr   string
	flight *dispatch.Flight

	ready   bool
	refusal error         // why the node takes no more tasks
	workers int           // that the node has lent
	wanting bool          // a want is unanswered
	ahead   time.Duration // how much work each of them may have
}

// connector returns the function that dials one node.
func connector(to Address, creds *tls.Config) dispatch.Connector {
	return func(ctx context.Context, f *dispatch.Flight) (dispatch.Conn, error) {
		timeout := f.Config.Timeout
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not answer in %v", timeout))
		defer cancel()
		l, err := dial(ctx, to, creds, timeout)
		if err == nil {
			c := &client{link: l, addr: to.Addr, flight: f}
			if err = c.greet(ctx); err == nil {
				return c, nil
			}
			l.close()
		}
		return nil, fmt.Errorf("remote: dialing %s: %w", to.Addr, err)
	}
}

func (c *client) greet(ctx context.Context) error {
	began := time.Now()
	c.flight.Out.Add(transport.Hello, version, c.greeting())
	for !c.ready && c.refusal == nil {
		if err := cmp.Or(c.exchange(&c.flight.Out, c, ctx.Done()), context.Cause(ctx)); err != nil {
			return explain(err)
		}
	}
	c.ahead = dispatch.Ahead + min(time.Since(began), maxRoundTrip)
	return c.refusal
}

// Serve implements dispatch.Conn.
func (c *client) Serve() error {
	f := c.flight
	var err error
	for err == nil {
		c.react(f.Events())
		if !f.Stopping() && c.refusal == nil {
			c.fill()
		} else if f.Slot.StopWaiting(); !f.Wanted() {
			break
		}
		err = c.exchange(&f.Out, c, f.Signal())
	}
	c.close()
	f.Slot.StopWaiting()
	f.Slot.SetCapacity(0)
	err = fmt.Errorf("%w: %s: %w; if the task can safely run twice, see WithRetries", ErrLost, c.addr, cmp.Or(c.refusal, err, errHungUp))
	f.Lose(err)
	return err
}

func (c *client) react(events dispatch.Event) {
	f := c.flight
	if events&dispatch.Recalled != 0 && f.Len() > 0 {
		f.Out.Add(recall, 0, nil)
	}
	if events&dispatch.Tick != 0 {
		f.Tick()
	}
	if events&dispatch.Review != 0 {
		cancels, overdue := f.Review()
		for _, h := range cancels {
			f.Out.Add(h.Kind, h.Number, nil)
		}
		for _, id := range overdue {
			f.Abandon(id, "and may still be running on node "+c.addr)
		}
	}
}

// fill keeps the node's workers busy, and asks for as many as there is work for.
func (c *client) fill() {
	f := c.flight
	if c.workers > 0 && f.Fill(c.workers, c.ahead) {
		c.release(c.workers - f.Len())
	} else if !c.wanting {
		if waiting := f.Slot.Watch(); waiting > 0 {
			f.Out.Add(want, uint64(waiting), nil)
			c.wanting = true
		}
	}
}

func (c *client) release(workers int) {
	if workers > 0 {
		c.workers -= workers
		c.flight.Out.Add(release, uint64(workers), nil)
	}
	if c.workers == 0 {
		c.flight.Slot.StopWaiting()
		c.flight.Wake() // to watch the queue instead
	}
}

// Begin implements transport.Handler.
func (c *client) Begin(h transport.Header) { c.flight.Begin(h) }

// Handle implements transport.Handler.
func (c *client) Handle(h transport.Header, body []byte) error {
	f := c.flight
	switch {
	case h.Kind == transport.Refuse:
		c.refusal = f.Config.Codec.DecodeRefusal(body)
	case h.Kind == transport.Ready && !c.ready && h.Number != version:
		return versionError(version, h.Number)
	case h.Kind == transport.Ready && !c.ready:
		fields := transport.Fields{Rest: body}
		c.ready = true
		c.greeted(&fields)
		f.Slot.SetCapacity(int(min(fields.Number(), maxWorkers)))
		return fields.Err()
	case !c.ready:
		return transport.ErrProtocol
	case h.Kind == capacity:
		f.Slot.SetCapacity(count(h))
	case h.Kind == grant && c.wanting:
		c.workers, c.wanting = min(c.workers+count(h), maxWorkers), false
	case h.Kind == yield:
		c.release(min(c.workers, 1))
	default:
		return f.Settle(h, body, c.report)
	}
	return nil
}

func (c *client) report(ex *supervision.RemoteException) {
	if f := c.flight; f.Config.Pool.Reporter == nil {
		f.Slot.CountPanic() // the node has logged it
	} else {
		f.Report("node "+c.addr, ex)
	}
}
