package actor

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// A node is the part of an actor that does not depend on its types: its place in
// the tree, and how it starts and stops.
type node struct {
	cell     pinned.Cell
	cfg      settings
	named    bool
	ref      any // the *Ref[M, R]
	parent   *node
	home     home
	starting atomic.Pointer[promise.Core] // of the first construction; nil once that has succeeded
	done     promise.Core                 // its error is the cause

	mu       sync.Mutex    // guards the rest; a parent's is taken before its child's
	children *list.List    // of *node, oldest first
	place    *list.Element // among its siblings; guarded by the parent's mu
	barren   bool          // between instances: it can start no child or watch
	abrupt   bool          // it is to stop without draining
	awaited  *node         // the child that it is waiting to see stop
	cause    error         // the failure that stops it
	lastFail error         // the failure that restarts it
	restarts pinned.Restarts
	history  *[]time.Duration // of the restarts that count against the limit
	watching map[*proto.PID]*watch
	deaf     bool // the instance is no Watcher
}

// A mailbox is the typed part of an actor, as its node sees it.
type mailbox interface {
	close()
	Len() int
}

func (n *node) mailbox() mailbox { return n.cell.Tenant().(mailbox) }

func (n *node) self() *node { return n }

// Stuck implements queue.Consumer.
func (n *node) Stuck(stuck wait.Probe) bool { return stuck(n.cell.Party()) }

// Crowded implements queue.Consumer.
func (n *node) Crowded(time.Duration) bool { return false }

// Interrupt is called when Proto.Actor is told to stop the actor.
func (n *node) Interrupt() { n.abort(nil) }

// milestone is the Producer of a node's start and end.
type milestone node

func (m *milestone) Abort(error)                           {}
func (m *milestone) Assist(*wait.Party, promise.Need) bool { return false }
func (m *milestone) Stuck(stuck wait.Probe) bool           { return (*node)(m).Stuck(stuck) }
func (m *milestone) Crowded(time.Duration) bool            { return false }

// Spinner is nil on a thread of the actor's own: see promise.Milestone.
func (m *milestone) Spinner() *wait.Spinner {
	if m.home.host == nil {
		return nil
	}
	return m.home.spinner
}

// enrol takes the node's name, and its place among its parent's children.
func (n *node) enrol() error {
	if name := n.cell.String(); n.named {
		if _, taken := names.LoadOrStore(name, n); taken {
			return fmt.Errorf("%w: a live actor is named %q; stop it, or choose another", ErrNameTaken, name)
		}
	}
	p := n.parent
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.barren {
		return p.barrenError()
	}
	if p.children == nil {
		p.children = list.New()
	}
	n.place = p.children.PushBack(n)
	return nil
}

func (n *node) barrenError() error {
	return fmt.Errorf("%w: %s is stopping or restarting, and can start nothing new", ErrStopped, &n.cell)
}

// Unlist frees the actor's name.
func (n *node) Unlist() {
	if n.named {
		names.CompareAndDelete(n.cell.String(), n)
	}
}

// Gone undoes enrol, and tells whoever waits.
func (n *node) Gone() {
	n.Unlist()
	if p := n.parent; p != nil {
		p.mu.Lock()
		if n.place != nil {
			p.children.Remove(n.place)
		}
		p.mu.Unlock()
	}
	n.home.leave(n)
	if starting := n.starting.Load(); starting != nil {
		starting.Fail(ErrStopped)
	}
	n.done.Fail(n.failure())
}

// failure returns what stopped the actor, or is stopping it, or nil.
func (n *node) failure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cause
}

// drain has the actor stop after the messages that it has accepted.
func (n *node) drain() {
	if n.mailbox().close(); n.mailbox().Len() == 0 {
		n.cell.Stop() // which it sees even while it waits to restart
	} else {
		n.cell.Wake()
	}
}

// abort has the actor stop after the message that it is handling. The first cause
// is kept.
func (n *node) abort(cause error) {
	n.mu.Lock()
	if n.abrupt = true; n.cause == nil {
		n.cause = cause
	}
	awaited := n.awaited
	n.mu.Unlock()
	n.mailbox().close()
	n.cell.Stop()
	n.cell.Halt(fmt.Errorf("%w: %w", ErrStopped, context.Canceled))
	if awaited != nil {
		awaited.abort(nil)
	}
}

// stopChildren stops them one at a time, youngest first. They drain if the parent
// has, on its way to a final stop.
func (n *node) stopChildren(final bool) {
	for {
		n.mu.Lock()
		n.barren, n.awaited = true, nil
		if n.children != nil && n.children.Len() > 0 {
			n.awaited = n.children.Back().Value.(*node)
		}
		child, gently := n.awaited, final && !n.abrupt
		n.mu.Unlock()
		switch {
		case child == nil:
			return
		case gently:
			child.drain()
		default:
			child.abort(nil)
		}
		child.done.Outlast()
	}
}

// stoppedError is what a message to a stopped actor gets.
func (n *node) stoppedError() error {
	if cause := n.failure(); cause != nil {
		return fmt.Errorf("%w: %s failed: %w", ErrStopped, &n.cell, cause)
	}
	return fmt.Errorf("%w: %s takes no more messages", ErrStopped, &n.cell)
}
