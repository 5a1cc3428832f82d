package actor

import (
	"context"
	"errors"
	"maps"
	"slices"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/wait"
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
	switch {
	case n.barren:
		return n.barrenError()
	case n.deaf:
		return errDeaf
	case n.watching == nil:
		n.watching = map[*proto.PID]*watch{}
	}
	if n.watching[t.cell.PID()] != nil {
		return nil
	}
	w := &watch{target: t}
	n.watching[t.cell.PID()] = w
	if t.cfg.system == n.cfg.system {
		t.cell.PostSystem(&proto.Watch{Watcher: n.cell.PID()})
		return nil
	}
	tell := wait.WakerFunc(func() { go n.cell.Tenant().Post(pinned.Notice{Who: t.cell.PID()}) })
	if w.link.Waker = tell; !t.done.Watch(&w.link) {
		tell()
	}
	return nil
}

type watch struct {
	target *node
	link   wait.Link // for a target in another system, where a PID means nothing
}

var errDeaf = errors.New("actor: an actor that watches others needs an OnTerminated method; see actor.Watcher")

// Unwatch undoes [Watch]. No word of target comes after it.
func Unwatch[M, R any](ctx context.Context, target *Ref[M, R]) error {
	n, err := watcherOf(ctx, target.valid())
	if err == nil {
		n.unwatch(target.PID())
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

// unwatch ends the watch on pid, and returns its target if there was one.
func (n *node) unwatch(pid *proto.PID) *node {
	n.mu.Lock()
	defer n.mu.Unlock()
	w := n.watching[pid]
	if w == nil {
		return nil
	}
	if delete(n.watching, pid); w.target.cfg.system == n.cfg.system {
		w.target.cell.PostSystem(&proto.Unwatch{Watcher: n.cell.PID()})
	} else {
		w.target.done.Unwatch(&w.link)
	}
	return w.target
}

func (n *node) unwatchAll() {
	n.mu.Lock()
	pids := slices.Collect(maps.Keys(n.watching))
	n.mu.Unlock()
	for _, pid := range pids {
		n.unwatch(pid)
	}
}

// hired checks that a new instance can take the word that its constructor asked for.
func (n *node) hired(instance any) error {
	_, watcher := instance.(Watcher)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deaf = !watcher; n.deaf && len(n.watching) > 0 {
		return errDeaf
	}
	return nil
}

// notice tells instance that the actor at pid has stopped.
func (n *node) notice(instance any, pid *proto.PID) {
	target := n.unwatch(pid)
	if target == nil {
		return
	}
	// Proto.Actor tells watchers just before the actor is done.
	_ = target.done.Wait(context.Background(), wait.ForStop)
	t := Terminated{Actor: target.cell.String(), PID: pid, Cause: target.failure()}
	n.cell.Guard(func() { instance.(Watcher).OnTerminated(n.cell.Context(), t) }, n.cell.Fail)
}
