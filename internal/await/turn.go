package await

import (
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/supervision"
)

// An Actor is what a Turn needs of the actor that it belongs to.
type Actor interface {
	Caller() *park.Caller
	// Post has fn called between messages. It does not block.
	Post(fn func())
	// Run calls user code. If that fails, so does the actor, and caught is called.
	Run(fn func(), caught func(*supervision.RemoteException))
	// Interrupted reports whether the actor has failed, or is to stop or restart.
	Interrupted() bool
}

// A turnOwner is the Owner of a Caller that may be an actor.
type turnOwner interface {
	// Turn returns nil if it is not, or if it has no Turn yet and create is false.
	Turn(create bool) *Turn
}

// TurnOf returns the Turn of c, which is calling, or nil if c is no actor.
func TurnOf(c *park.Caller, create bool) *Turn {
	if c != nil {
		if owner, ok := c.Owner.(turnOwner); ok {
			return owner.Turn(create)
		}
	}
	return nil
}

// A Turn holds the callbacks that an actor has attached to futures, and runs
// them in that actor's turn: between messages, or while the actor waits for their results.
//
// However many are due, the actor's mailbox holds one call to run them.
type Turn struct {
	actor  Actor // changed under mu, in the actor's last turn
	caller atomic.Pointer[park.Caller]

	mu      sync.Mutex // guards the rest, and the Callbacks' states; taken after a latch's lock
	pending park.List  // those whose futures have no outcome yet
	due     park.List
	nDue    int
	latest  map[*promise.Latch]*Callback // the last of each future's that is due
	posted  bool
	sleeper park.Waker // the actor, if it is in a wait that a callback may end
}

// NewTurn returns a Turn with no callbacks.
func NewTurn(actor Actor) *Turn {
	t := &Turn{actor: actor, latest: map[*promise.Latch]*Callback{}}
	t.caller.Store(actor.Caller())
	return t
}

// Caller returns the actor as waits see it.
func (t *Turn) Caller() *park.Caller { return t.caller.Load() }

// Stuck implements deadlock.Source.
func (t *Turn) Stuck(s *deadlock.Search) bool { return t.Caller().Stuck(s) }

// A Task is what a Callback does. At most one of Run and Drop is called.
type Task interface {
	// Run calls user code.
	Run()
	// Failed follows a Run that panicked or called runtime.Goexit.
	Failed(*supervision.RemoteException)
	// Drop says that the instance has ended first.
	Drop(why error)
}

// A Callback is a Task that waits for a latch and then for its actor.
type Callback struct {
	// Lasting says that it runs even if the instance that attached it has ended.
	Lasting bool

	turn         *Turn
	latch        *promise.Latch
	task         Task // nil once it has been taken
	watch, place park.Link
	isDue        bool
	earlier      *Callback // of the same latch, if that was due first
}

// Attach has task run once latch is open.
func (t *Turn) Attach(c *Callback, latch *promise.Latch, task Task) {
	c.turn, c.latch, c.task = t, latch, task
	c.watch.Waker, c.place.Waker = c, c
	t.mu.Lock()
	t.pending.PushBack(&c.place)
	t.mu.Unlock()
	latch.Notify(&c.watch)
}

// Wake makes the callback due.
func (c *Callback) Wake() {
	t := c.turn
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.task == nil {
		return
	}
	t.pending.Remove(&c.place)
	t.due.PushBack(&c.place)
	t.nDue++
	c.isDue, c.earlier = true, t.latest[c.latch]
	t.latest[c.latch] = c
	t.post()
	if t.sleeper != nil {
		t.sleeper.Wake()
	}
}

// post is called with mu held.
func (t *Turn) post() {
	if t.nDue > 0 && !t.posted {
		t.posted = true
		t.actor.Post(t.runDue)
	}
}

// runDue runs the callbacks that are due now. Those that they make due wait behind the
// messages that have come meanwhile.
func (t *Turn) runDue() {
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.posted = false
		t.post()
	}()
	for n := t.countDue(); n > 0 && !t.actor.Interrupted(); n-- {
		if c := t.first(&t.due); c != nil {
			c.run()
		}
	}
}

func (t *Turn) countDue() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nDue
}

func (t *Turn) first(l *park.List) *Callback {
	t.mu.Lock()
	defer t.mu.Unlock()
	if k := l.Front(); k != nil {
		return k.Waker.(*Callback)
	}
	return nil
}

// take removes the callback from its Turn, and returns its task to the first caller.
func (c *Callback) take() (task Task) {
	t := c.turn
	t.mu.Lock()
	defer t.mu.Unlock()
	switch task, c.task = c.task, nil; {
	case task == nil:
	case c.isDue:
		t.due.Remove(&c.place)
		t.nDue--
		c.forget()
	default:
		t.pending.Remove(&c.place)
	}
	return task
}

// forget drops what refers to a callback that was due. The Turn's mu is held.
func (c *Callback) forget() {
	for c.earlier != nil && c.earlier.task == nil {
		c.earlier = c.earlier.earlier
	}
	switch latest := c.turn.latest; {
	case latest[c.latch] != c:
	case c.earlier == nil:
		delete(latest, c.latch)
	default:
		latest[c.latch] = c.earlier
	}
}

func (c *Callback) run() {
	if task := c.take(); task != nil {
		c.turn.actor.Run(task.Run, task.Failed)
	}
}

// Runnable reports whether RunNow would run the callback.
func (c *Callback) Runnable() bool {
	if !c.latch.Ready() {
		return false
	}
	c.turn.mu.Lock()
	defer c.turn.mu.Unlock()
	return c.task != nil
}

// RunNow runs a callback whose latch is open, after those that the actor attached to that
// latch before it. The actor calls it, since it is waiting for the result.
func (c *Callback) RunNow() {
	if !c.Runnable() {
		return
	}
	c.latch.Unwatch(&c.watch) // which waits for the latch to finish waking its watchers
	var line []*Callback
	c.turn.mu.Lock()
	for at := c; at != nil; at = at.earlier {
		line = append(line, at)
	}
	c.turn.mu.Unlock()
	for i := len(line) - 1; i >= 0; i-- {
		line[i].run()
	}
}

// Cancel releases a callback that has not run, and returns its task, or else nil.
func (c *Callback) Cancel() Task {
	c.latch.Unwatch(&c.watch)
	return c.take()
}

// HasPending reports whether a callback has yet to run.
func (t *Turn) HasPending() bool { return t.first(&t.pending) != nil || t.first(&t.due) != nil }

// EndInstance drops the callbacks that have not run, unless they are Lasting.
func (t *Turn) EndInstance(why error) {
	var dropped []*Callback
	t.mu.Lock()
	for _, l := range []*park.List{&t.pending, &t.due} {
		for k := l.Front(); k != nil; k = l.After(k) {
			if c := k.Waker.(*Callback); !c.Lasting {
				dropped = append(dropped, c)
			}
		}
	}
	t.mu.Unlock()
	for _, c := range dropped {
		if task := c.Cancel(); task != nil {
			task.Drop(why)
		}
	}
}

// MoveTo has another run the callbacks, once the actor has stopped for good.
func (t *Turn) MoveTo(heir Actor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.actor, t.posted = heir, false
	t.caller.Store(heir.Caller())
	t.post()
}

// setSleeper has w, which may be nil, woken whenever a callback comes due.
func (t *Turn) setSleeper(w park.Waker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sleeper = w
}
