package actor

import (
	"fmt"
	"reflect"
	"sync/atomic"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// An asker waits for a reply that is not the return of the handler that it asked. However
// often its request is forwarded, each actor on the way refers straight to it.
type asker interface {
	// answer takes an outcome that has been copied, and reports whether it was still wanted.
	answer(reply any, err error) bool
	// Ready reports whether it has an outcome, or has given up.
	Ready() bool
	replyType() reflect.Type
	// handTo records who is to answer now, and returns who was before.
	handTo(*duty) *duty
}

type duty = remoteref.Duty

func (d *delivery[R]) answer(reply any, err error) bool {
	return d.future.Settle(replyAs[R](reply, err))
}

// replyAs returns an answer for an asker that wants an R.
func replyAs[R any](reply any, err error) (R, error) {
	v, fits := convert[R](reply)
	if !fits && err == nil {
		err = fmt.Errorf("%w: the asker wants a %v, and the answer is a %T", ErrReplyType, reflect.TypeFor[R](), reply)
	}
	return v, err
}

func (d *delivery[R]) Ready() bool             { return d.future.Ready() }
func (d *delivery[R]) replyType() reflect.Type { return reflect.TypeFor[R]() }
func (d *delivery[R]) handTo(to *duty) *duty   { return d.duty.Swap(to) }

// endsInFuture reports whether the reply to d only settles a future. Any other is sent on, which
// can run users' code.
func (d *delivery[R]) endsInFuture() bool {
	if d.note == nil || d.note.asker == nil {
		return d.isRequest()
	}
	_, isDelivery := d.note.asker.(interface{ isRequest() bool })
	return isDelivery
}

// convert is v.(T), except that nil also does for any T that can be nil or holds nothing.
func convert[T any](v any) (T, bool) {
	converted, ok := v.(T)
	if ok || v != nil {
		return converted, ok
	}
	switch t := reflect.TypeFor[T](); t.Kind() {
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map, reflect.Func, reflect.Chan:
		return converted, true
	default:
		return converted, t.Size() == 0
	}
}

// checkReply returns an error if no T can be a reply to a, which may be nil.
func checkReply[T any](a asker) error {
	if a == nil {
		return nil
	}
	have, want := reflect.TypeFor[T](), a.replyType()
	if have == want || want.Kind() == reflect.Interface && have.Implements(want) || have.Kind() == reflect.Interface {
		return nil
	}
	return fmt.Errorf("%w: the asker wants a %v, not a %v", ErrReplyType, want, have)
}

// A plainAsker is a Proto.Actor actor or future that has sent a request to an actor's PID.
type plainAsker struct {
	asked    *node
	pid      *proto.PID
	answered atomic.Bool
}

func (a *plainAsker) answer(reply any, err error) bool {
	first := !a.answered.Swap(true)
	if first {
		a.asked.respond(a.pid, reply, err)
	}
	return first
}

func (a *plainAsker) Ready() bool             { return a.answered.Load() }
func (a *plainAsker) replyType() reflect.Type { return reflect.TypeFor[any]() }
func (a *plainAsker) handTo(*duty) *duty      { return nil }

// request returns who wants a reply to the message that Receive has, and the handler's
// context if that is the message's own. Either may be nil.
func (p *process[M, R]) request() (asker, *taskctx.Context) {
	switch d := p.current; {
	case d == nil:
	case d.note != nil && d.note.asker != nil:
		return d.note.asker, &d.ctx
	case d.isRequest():
		return d, &d.ctx
	case d.note.sender != nil:
		return &plainAsker{asked: &p.node, pid: d.note.sender}, nil
	}
	return nil, nil
}
