package actor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A node is the part of an actor that does not depend on its types: its place in the tree,
// and how it stops.
type node struct {
	box     mailbox.Mailbox
	cfg     config
	serial  atomic.Int64
	parent  *node
	host    *host            // nil outside a group
	started *promise.Outcome // of the first construction, while Spawn waits for it
	done    promise.Outcome  // its error is the cause
	born    atomic.Bool      // the first construction has succeeded

	// Guarded by the parent's mu.
	listed         bool
	older, younger *node

	mu       sync.Mutex // guards the rest; a parent's is taken before its child's
	youngest *node      // of its children
	between  bool       // between instances: it can start no child or watch
	abrupt   bool       // it is to stop without draining
	deaf     bool       // the instance is no Watcher
	vacant   bool       // an instance has ended, and the next has not begun; only the turn writes this
	sealed   bool       // it has handled its last message
	gone     bool       // it can no longer be registered with Proto.Actor
	rare     *rare

	// These belong to the actor's turn.
	agenda   *agenda
	handling unsafe.Pointer // the type of the message that Receive has, as a layout.Tag, or nil
}

// rare is the state that most actors never need.
type rare struct {
	awaited   *node     // the child that it is waiting to see stop
	reported  bool      // a descendant has sent to it since it was closed
	graceEnds time.Time // see drainWithin

	cause    error // the failure that stops it
	lastFail error // the failure that restarts it
	trigger  error // the last failure that was not a constructor's

	restarted int
	restarts  mailbox.Restarts
	crashes   crashRow
	history   []time.Duration // of the restarts that count against the limit
	suspect   bool            // it or an ancestor has failed, so it matters whether it handles anything
	order     *restartOrder   // of its children

	watching     map[*node]*watch
	watchingPIDs map[string]*proto.PID
	address      *address
	timers       *timers
}

// more returns the rare state. mu is held.
func (n *node) more() *rare {
	if n.rare == nil {
		n.rare = new(rare)
	}
	return n.rare
}

// typed is the rest of an actor, as its node sees it.
type typed interface {
	mailbox.Addressee
	self() *node
	anyRef() any
	// close refuses new messages.
	close()
	closed() bool
	mailbox.Poster
	// push queues fn as a task, unless mode refuses it.
	push(fn func(), mode queue.Mode)
	// awaitMessage sleeps until there may be one, which it takes source to bring about.
	awaitMessage(ctx context.Context, source deadlock.Source)
	// actor returns the instance, or nil.
	actor() any
	// request describes the message that Receive has.
	request() (asker, *taskctx.Context)
	capacity() int
}

func (n *node) typed() typed { return n.box.Handler().(typed) }

// onDone has fn, which must not block, called when the actor has stopped.
func (n *node) onDone(fn func()) { n.done.Notify(&park.Link{Waker: park.WakerFunc(fn)}) }

func (n *node) self() *node { return n }

// Stuck implements deadlock.Source.
func (n *node) Stuck(s *deadlock.Search) bool { return n.box.Stuck(s) }

// milestone returns the source of the actor's start and end. On a thread of its own that is
// not spun for: a thread starts and ends sooner when the waiter hands over its processor.
func (n *node) milestone() deadlock.Source {
	if n.host == nil {
		return n
	}
	return &n.box
}

// Interrupt is called when Proto.Actor is told to stop the actor.
func (n *node) Interrupt() { n.abort(nil) }

// enrol takes the node's name, and its place among its parent's children.
func (n *node) enrol() error {
	if name := n.cfg.name; name != "" {
		if _, taken := names.LoadOrStore(name, n); taken {
			return fmt.Errorf("%w: a live actor is named %q; choose another, or look it up and wait for its Stop", ErrNameTaken, name)
		}
	}
	p := n.parent
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.between {
		return p.betweenError()
	}
	if n.listed, n.older = true, p.youngest; n.older != nil {
		n.older.younger = n
	}
	if p.youngest = n; p.rare != nil && p.rare.suspect {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.more().suspect = true
		n.ensureAgenda()
	}
	return nil
}

func (n *node) betweenError() error {
	return fmt.Errorf("%w: %s is stopping or restarting, and can start nothing new", ErrStopped, n)
}

// Done undoes enrol, and tells whoever waits.
func (n *node) Done() {
	if n.cfg.name != "" {
		names.CompareAndDelete(n.cfg.name, n)
	}
	n.unregister()
	if n.parent != nil {
		n.parent.removeChild(n)
	}
	n.host.leave(n)
	n.cfg.meters.leave(n)
	if n.started != nil {
		n.started.Settle(ErrStopped)
	}
	n.done.Settle(n.failure())
}

func (n *node) removeChild(child *node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !child.listed {
		return
	}
	if child.older != nil {
		child.older.younger = child.younger
	}
	if child.younger != nil {
		child.younger.older = child.older
	} else {
		n.youngest = child.older
	}
	child.listed, child.older, child.younger = false, nil, nil
	if n.rare != nil {
		n.rare.order.remove(child)
	}
}

// failure returns what stopped the actor, or is stopping it, or nil.
func (n *node) failure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.rare == nil {
		return nil
	}
	return n.rare.cause
}

// stoppedError is what a message to a stopped actor gets.
func (n *node) stoppedError() error {
	if cause := n.failure(); cause != nil {
		return fmt.Errorf("%w: %s failed: %w", ErrStopped, n, cause)
	}
	return fmt.Errorf("%w: %s takes no more messages", ErrStopped, n)
}
