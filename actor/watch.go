package actor

import (
	"context"
	"errors"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/park"
)

// A Watcher is an actor that can [Watch] others.
type Watcher interface {
	// OnTerminated is called as Receive is, in its turn in the mailbox, so after
	// the messages that the stopped actor sent.
	OnTerminated(ctx context.Context, t Terminated)
}

// Terminated says that a watched actor has stopped for good.
type Terminated struct {
	Actor string     // as Ref.String gives it
	PID   *proto.PID // as Ref.PID gives it
	Cause error      // as Ref.Err gives it
}

// Watch has the actor that ctx belongs to, which must be a [Watcher], told once
// when target stops, or has already. The watch ends with the watcher's instance.
// Outside an actor, use [Ref.Done].
func Watch[M, R any](ctx context.Context, target *Ref[M, R]) error {
	n, err := watcherOf(ctx, target.valid())
	if err != nil {
		return err
	}
	t := &target.process.node
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.more()
	switch {
	case n.between:
		return n.betweenError()
	case n.deaf:
		return errDeaf
	case r.watching[t] != nil:
		return nil
	case r.watching == nil:
		r.watching = map[*node]*park.Link{}
	}
	r.watching[t] = &park.Link{Waker: park.WakerFunc(func() { n.typed().notify(t) })}
	t.done.Notify(r.watching[t])
	return nil
}

var errDeaf = errors.New("actor: an actor that watches others needs an OnTerminated method; see actor.Watcher")

// Unwatch undoes [Watch]. No word of target comes after it.
func Unwatch[M, R any](ctx context.Context, target *Ref[M, R]) error {
	n, err := watcherOf(ctx, target.valid())
	if err == nil {
		n.unwatch(&target.process.node)
	}
	return err
}

func watcherOf(ctx context.Context, validTarget bool) (*node, error) {
	if !validTarget {
		return nil, errNoRef
	}
	if n := nodeOf(ctx); n != nil {
		return n, nil
	}
	return nil, errNoActor
}

// unwatch ends the watch on target, and reports whether there was one.
func (n *node) unwatch(target *node) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	link := n.more().watching[target]
	if link != nil {
		delete(n.rare.watching, target)
		target.done.Unwatch(link)
	}
	return link != nil
}

// notice tells instance that target has stopped.
func (n *node) notice(instance any, target *node) {
	if n.unwatch(target) {
		t := Terminated{Actor: target.String(), PID: target.ensureAddress().PID, Cause: target.failure()}
		n.box.Guard(func() { instance.(Watcher).OnTerminated(n.box.Context(), t) }, n.box.Fail)
	}
}
