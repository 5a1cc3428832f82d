package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/wait"
)

// A Shipper is the rest of a Crew whose tasks run in other processes. Its queue holds
// only Shipments.
type Shipper interface {
	// Codec returns the *Codec[A, R] of a task's function.
	Codec(fn any) (any, error)
	// Waiting returns how many tasks it has taken from the queue and not started.
	Waiting() int
	// Recall fails those tasks.
	Recall(err error)
}

// A Codec encodes the argument of one function and decodes its result.
type Codec[A, R any] struct {
	Route  any // the Shipper's own word for the function
	Encode func(A) ([]byte, error)
	Decode func([]byte) (R, error)
}

// A Pair is the argument of a function that takes two.
type Pair[E, A any] struct {
	Env  E
	Item A
}

// A Shipment is a Task whose argument has been encoded.
type Shipment interface {
	Task
	// Unpack hands over the Route and the argument of a task that has been shipped.
	Unpack() (route any, arg []byte)
	// Deliver finishes it with an encoded result, or with err.
	Deliver(l *Ledger, started time.Duration, result []byte, err error)
}

// A Parcel is the Shipment of a typed task.
type Parcel[A, R any] struct {
	Ticket[R]
	codec *Codec[A, R]
	arg   []byte
}

// CodecOf returns the Codec of fn, whose argument is an A.
func CodecOf[A, R any](e *Engine, fn any) (*Codec[A, R], error) {
	codec, err := e.Shipper.Codec(fn)
	if err != nil {
		return nil, err
	}
	return codec.(*Codec[A, R]), nil
}

// Pack encodes arg into a task that is ready to be admitted.
func (c *Codec[A, R]) Pack(ctx context.Context, e *Engine, arg A) (*Parcel[A, R], error) {
	data, err := c.Encode(arg)
	if err != nil {
		return nil, err
	}
	p := &Parcel[A, R]{codec: c, arg: data}
	p.Engine, p.Work.Parent, p.Core().Producer = e, ctx, p
	p.Core().Load(e.Cargo(nil))
	return p, nil
}

// Run is never called: a Shipper has no cells.
func (p *Parcel[A, R]) Run(*pinned.Cell) { panic("pool: a shipment reached a thread") }

// Assist implements promise.Producer.
func (p *Parcel[A, R]) Assist(*wait.Party, promise.Need) bool { return false }

// Abort implements promise.Producer.
func (p *Parcel[A, R]) Abort(cause error) { p.Engine.Abort(p, cause) }

// Drop implements Task.
func (p *Parcel[A, R]) Drop() { p.arg = nil }

// Unpack implements Shipment.
func (p *Parcel[A, R]) Unpack() (route any, arg []byte) {
	defer p.Drop()
	return p.codec.Route, p.arg
}

// Deliver implements Shipment.
func (p *Parcel[A, R]) Deliver(l *Ledger, started time.Duration, result []byte, err error) {
	var v R
	if err == nil {
		if v, err = p.codec.Decode(result); err != nil {
			err = fmt.Errorf("%w (in the result)", err)
		}
	}
	if p.Engine.Finish(p.Core(), l, started, err) {
		p.Work.Publish(v, err)
	}
}

// abroad is the party that runs every shipment. It is in no cycle that can be seen.
var abroad wait.Party

// Ship starts a shipment that has been taken from the queue, and returns the time for
// its Deliver, or false if it is not to run.
func (e *Engine) Ship(s Shipment) (started time.Duration, ok bool) {
	if !e.Begin(s, &abroad) {
		return 0, false
	}
	return e.Enter(s.Core(), nil), true
}

// BeginSeries accepts work that comes as many tasks, a few at a time. The pool does not
// stop until EndSeries.
func (e *Engine) BeginSeries() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Queue.Closed() {
		return ErrClosed
	}
	e.series++
	return nil
}

// Continue admits a task of a series, without waiting, even if the pool is closed.
func (e *Engine) Continue(t interface {
	Task
	promise.Producer
}) {
	_ = e.Queue.TryPush(t, queue.Continued) // never refused
	e.armSweeper()
	if e.Canceled() {
		t.Abort(ErrCanceled)
	} else if err := e.refusal.Load(); err != nil {
		t.Abort(*err)
	}
}

// EndSeries undoes BeginSeries.
func (e *Engine) EndSeries() {
	e.mu.Lock()
	e.series--
	e.mu.Unlock()
	e.Drained()
}
