package actor

import (
	"context"
	"errors"
	"fmt"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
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
	t, ending := &target.process.node, target.process.ending()
	return n.startWatch(func(r *rare) {
		if r.watching[t] != nil {
			return
		}
		if r.watching == nil {
			r.watching = map[*node]*watch{}
		}
		w := &watch{ending: ending}
		w.Waker = park.WakerFunc(func() {
			n.typed().push(func() {
				if n.unwatch(t) {
					n.notice(Terminated{Actor: t.String(), PID: t.unregisteredAddress().PID, Cause: ending.Err()})
				}
			}, queue.Overflow)
		})
		r.watching[t] = w
		ending.Notify(&w.Link)
	})
}

// A watch waits for an actor's ending.
type watch struct {
	park.Link
	ending *promise.Outcome
}

func (w *watch) cancel() { w.ending.Unwatch(&w.Link) }

// startWatch calls record with mu held, if the instance can watch.
func (n *node) startWatch(record func(*rare)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.between:
		return n.betweenError()
	case n.deaf:
		return errDeaf
	}
	record(n.more())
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
	w := n.more().watching[target]
	if w != nil {
		delete(n.rare.watching, target)
		w.cancel()
	}
	return w != nil
}

// notice tells the instance that a watched actor has stopped.
func (n *node) notice(t Terminated) {
	n.box.Guard(func() { n.typed().actor().(Watcher).OnTerminated(n.box.Context(), t) }, n.box.Fail)
	n.agenda.noteActivity()
}

func (n *node) endWatches(refs map[*node]*watch, pids map[string]*proto.PID) {
	for _, w := range refs {
		w.cancel()
	}
	for _, pid := range pids {
		n.signal(pid, &proto.Unwatch{Watcher: n.ensureAddress().PID})
	}
}

// WatchPID is [Watch] for a plain Proto.Actor actor, local or remote. The watcher must have been
// spawned [WithSystem], since a PID means something only in a system. Terminated.Cause is nil,
// unless it is the connection to a remote actor that has ended.
func WatchPID(ctx context.Context, pid *proto.PID) error {
	n, err := pidWatcherOf(ctx, pid)
	if err != nil {
		return err
	}
	err = n.startWatch(func(r *rare) {
		if r.watchingPIDs == nil {
			r.watchingPIDs = map[string]*proto.PID{}
		}
		r.watchingPIDs[pidKey(pid)] = pid
	})
	if err == nil {
		n.signal(pid, &proto.Watch{Watcher: n.ensureAddress().PID})
	}
	return err
}

// UnwatchPID undoes [WatchPID]. No word of pid comes after it.
func UnwatchPID(ctx context.Context, pid *proto.PID) error {
	n, err := pidWatcherOf(ctx, pid)
	if err == nil && n.unwatchPID(pid) {
		n.signal(pid, &proto.Unwatch{Watcher: n.ensureAddress().PID})
	}
	return err
}

func pidWatcherOf(ctx context.Context, pid *proto.PID) (*node, error) {
	if pid == nil {
		return nil, errors.New("actor: nil PID; pass the one to watch")
	}
	n, err := watcherOf(ctx, true)
	if err == nil && n.cfg.system == nil {
		return nil, fmt.Errorf("actor: %s is in no Proto.Actor system, so it cannot find a PID; spawn it WithSystem", n)
	}
	return n, err
}

func pidKey(pid *proto.PID) string { return pid.GetAddress() + "/" + pid.GetId() }

func (n *node) unwatchPID(pid *proto.PID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, watching := n.more().watchingPIDs[pidKey(pid)]
	delete(n.rare.watchingPIDs, pidKey(pid))
	return watching
}

// signal sends a system message. If there is no such process, the dead letter process answers.
func (n *node) signal(to *proto.PID, msg any) {
	process, _ := n.cfg.system.ProcessRegistry.Get(to)
	process.SendSystemMessage(to, msg)
}

// Terminated implements mailbox.Watcher.
func (n *node) Terminated(msg *proto.Terminated) {
	t := Terminated{Actor: msg.Who.GetId(), PID: msg.Who}
	if msg.Why == proto.TerminatedReason_AddressTerminated {
		t.Cause = fmt.Errorf("actor: the connection to %s has ended, and %s may still be running", msg.Who.GetAddress(), t.Actor)
	}
	n.typed().push(func() {
		if n.unwatchPID(t.PID) {
			n.notice(t)
		}
	}, queue.Overflow)
}
