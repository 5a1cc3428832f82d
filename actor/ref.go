package actor

import (
	"context"
	"errors"
	"fmt"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/futures"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var errNoRef = errors.New("actor: nil or zero Ref; get one from Spawn and check the error")

// A Ref is the address of an actor, through all of its restarts. It is safe for
// concurrent use, and sent to another thread it is the same Ref there.
//
// Messages from one sender are handled in the order sent. A method that sends
// copies the message before it returns; if it refuses the message, nothing has
// changed.
type Ref[M, R any] struct {
	_       rules.Handle
	process process[M, R]
}

func (r *Ref[M, R]) valid() bool { return r != nil && r.process.ref != nil }

// Tell sends msg and does not wait for it to be handled. It waits while the mailbox
// is full, which is all that ctx bounds: if there is room, msg goes in even though ctx has
// ended. If that wait would be part of a cycle, as
// when an actor tells itself, the message goes in over the bound.
//
// An error from Receive goes to the actor's [WithErrorHandler]. If ctx has an OpenTelemetry
// span, so has the handler's context.
func (r *Ref[M, R]) Tell(ctx context.Context, msg M) error {
	if !r.valid() {
		return errNoRef
	}
	if ctx == nil {
		return park.ErrNilContext
	}
	if mayHaveSpan(ctx) {
		return r.process.send(ctx, msg, traced[R](ctx), true)
	}
	return r.process.send(ctx, msg, nil, true)
}

// TryTell is Tell, but returns [ErrMailboxFull] instead of waiting.
func (r *Ref[M, R]) TryTell(msg M) error {
	if !r.valid() {
		return errNoRef
	}
	return r.process.send(context.Background(), msg, nil, false)
}

// Ask sends msg and waits for the reply, or the error, or the
// *supervision.RemoteException of a panic.
//
// If ctx ends, or the wait is found to be part of a cycle ([ErrDeadlock]), Ask gives
// up: a message that is still in the mailbox is not handled, and a handler that is
// running sees its context end. An error that it then returns goes to [WithErrorHandler].
func (r *Ref[M, R]) Ask(ctx context.Context, msg M) (reply R, err error) {
	if err := park.Reason(ctx); err != nil {
		return reply, err
	}
	d, err := r.request(ctx, msg, false)
	if err != nil {
		return reply, err
	}
	if err = d.future.Wait(ctx); err == nil {
		return d.future.Result()
	}
	if errors.Is(err, ErrDeadlock) && d.recall(ctx) {
		if errors.Is(d.future.Err(), context.Canceled) {
			return reply, err
		}
		return d.future.Result()
	}
	d.Cancel(err)
	await.Outlast(&d.future.Latch, nil)
	if outcome := d.future.Err(); outcome != nil && !errors.Is(outcome, err) {
		return reply, fmt.Errorf("%w (and then: %w)", err, outcome) // nobody else will hear of it
	}
	return reply, err
}

// Request sends msg and returns the future of the reply. As for Tell, ctx bounds
// only the wait for room. Canceling the future gives up as Ask does.
func (r *Ref[M, R]) Request(ctx context.Context, msg M) (*future.Future[R], error) {
	d, err := r.request(ctx, msg, true)
	if err != nil {
		return nil, err
	}
	return futures.Wrap(&d.future), nil
}

// request sends msg under ctx, to be handled under a child of ctx or, if detached, with its values.
func (r *Ref[M, R]) request(ctx context.Context, msg M, detached bool) (*delivery[R], error) {
	switch {
	case !r.valid():
		return nil, errNoRef
	case ctx == nil:
		return nil, park.ErrNilContext
	}
	d := newRequest[R](ctx, &r.process.node, detached)
	err := r.process.send(ctx, msg, d, true)
	if err != nil {
		d.ctx.Finish()
	}
	return d, err
}

// Stop refuses new messages, lets the actor handle those it has accepted, stops its
// children in the same way, youngest first, and returns when all have ended. Meanwhile the
// actor still takes messages from its descendants, so that they can report to it; see also
// [Drainer]. If ctx ends first, Stop returns and the stop goes on. It may be repeated.
//
// Nil means that the actor has stopped, well or badly: [Ref.Err] tells which. There is one
// exception. If the caller is the actor, a descendant, or something that the actor is
// waiting for, the actor cannot stop first: Stop returns nil at once, and the stop goes on.
func (r *Ref[M, R]) Stop(ctx context.Context) error {
	if !r.valid() {
		return errNoRef
	}
	if r.process.target() != nil {
		return r.process.stopRemote(ctx, false)
	}
	r.process.drain()
	return r.process.awaitStop(ctx)
}

// StopNow is Stop without the draining. The handler that is running sees its
// context end, waiting requests fail with [ErrStopped], and other waiting messages
// become dead letters.
func (r *Ref[M, R]) StopNow(ctx context.Context) error {
	if !r.valid() {
		return errNoRef
	}
	if r.process.target() != nil {
		return r.process.stopRemote(ctx, true)
	}
	r.process.abort(nil)
	return r.process.awaitStop(ctx)
}

func (n *node) awaitStop(ctx context.Context) error {
	for caller := nodeIn(mailbox.Current()); caller != nil; caller = caller.parent {
		if caller == n {
			return nil
		}
	}
	return await.Stop(ctx, &n.done.Latch, n.milestone(), deadlock.ForStop)
}

// Done returns a channel that is closed when the actor has stopped for good.
func (r *Ref[M, R]) Done() <-chan struct{} { return r.process.ending().Done() }

// Err returns the failure that stopped the actor. It is nil while the actor lives,
// and after an ordinary stop.
func (r *Ref[M, R]) Err() error {
	if target := r.process.target(); target != nil {
		return target.Err()
	}
	return r.process.done.Err()
}

// String returns the actor's name, or else its constructor's and a number.
func (r *Ref[M, R]) String() string {
	if !r.valid() {
		return "<no actor>"
	}
	return r.process.String()
}

// PID returns the actor's address in the system given to [WithSystem].
//
// A message sent there is copied like any other, and a request is answered with the
// reply or the error. One that is not an M, or cannot be copied, is a dead letter.
// Proto.Actor's sends cannot wait, so they go in over the mailbox's bound. Poison
// acts as Stop, and Proto.Actor's Stop as StopNow.
//
// Only protobuf messages cross Proto.Actor's remote, so an asker in another system gets an
// error, or a reply of any other type, as a google.rpc.Status.
func (r *Ref[M, R]) PID() *proto.PID { return r.process.ensureAddress().PID }
