package mailbox

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/queue"
)

const (
	// fairTurn is how long a mailbox keeps a shared thread that a neighbour wants.
	fairTurn = 50 * time.Microsecond
	// fairCount ends such a turn where the clock stands still, as it does under synctest.
	fairCount = 4096
)

// A SharedThread is the Placement of mailboxes that take turns on one OS thread.
//
// The turns run on a fiber. When a handler waits, that fiber is put aside and another
// carries on, so any number can wait and each goes on as soon as its own wait ends. Running
// the neighbours on top of the waiting handler instead would hang whenever one of them
// asked it something. The thread's own stack only passes from fiber to fiber.
type SharedThread struct {
	ready  queue.Queue[*Mailbox] // those that want a turn, each at most once
	anyone queue.Anyone
	holder atomic.Pointer[deadlock.Node]
	loop   atomic.Pointer[eventLoop] // of one of the mailboxes

	// The rest belongs to the thread.
	host
	locks     threadLocks
	running   *fiber
	following *fiber // the one to run next, if it matters which
	spare     *fiber // one that is between turns
	wanted    time.Duration
	idle      *Mailbox // the one that is spinning
	drained   bool
}

// NewShared returns a SharedThread whose turns wait for Serve.
func NewShared() *SharedThread {
	t := new(SharedThread)
	t.ready.Init(math.MaxInt, &t.anyone)
	return t
}

// GroupOn returns an *actor.Group of one thread, and what to call when its Serve has returned.
// Package actor sets it.
var GroupOn func(t *SharedThread) (group any, onExit func())

// StartShared starts a thread, which the caller has reserved with osthread.Reserve. It
// calls onExit as it ends, after Close.
func StartShared(onExit func()) *SharedThread {
	t := NewShared()
	osthread.Go(func() {
		t.Serve()
		osthread.Release(1)
		onExit()
	})
	return t
}

// Close ends a thread whose mailboxes have all stopped.
func (t *SharedThread) Close() { t.ready.Close() }

// Serve runs the turns on the calling thread, which is locked, until Close.
func (t *SharedThread) Serve() {
	t.slot.EnterThread()
	defer t.slot.LeaveThread()
	defer holdThread()()
	t.locks = readLocks()
	for !t.drained {
		switch {
		case t.following != nil:
			t.running, t.following = t.following, nil
		case t.spare != nil:
			t.running, t.spare = t.spare, nil
		default:
			t.running = newFiber(&t.slot, t.locks, t.serve)
		}
		t.slot.Caller, t.labels = nil, nil // labels belong to the goroutine, and a fiber is another
		t.running.resume()
	}
	if t.spare != nil {
		t.spare.stop()
	}
}

func (t *SharedThread) serve(f *fiber) {
	for {
		var m *Mailbox
		if t.drained = t.ready.Pop(context.Background(), &m, true) != nil; t.drained {
			return
		}
		if m.fiber == nil {
			t.locks.swap(m.locks)
			m.turn(&t.host)
			m.locks = t.locks.swap(0)
			continue
		}
		if t.following = m.fiber; t.spare != nil {
			return
		}
		if t.spare = f; !f.yield() {
			return
		}
	}
}

// join makes m one of the thread's mailboxes, before anybody else can see it.
func (t *SharedThread) join(m *Mailbox) {
	m.caller.Sharer, m.caller.Holder = (*neighbour)(m), &t.holder
}

func (t *SharedThread) start(m *Mailbox)       { t.schedule(m) }
func (t *SharedThread) fresh() bool            { return true }
func (t *SharedThread) release(m *Mailbox)     { m.handler.Done() }
func (t *SharedThread) spinner() *park.Spinner { return t.anyone.Spinner() }

func (t *SharedThread) schedule(m *Mailbox) {
	_ = t.ready.TryPush(m, queue.Continued)
	t.loop.Load().interrupt()
}

func (t *SharedThread) turnOver(handled int) bool {
	if handled == 1 {
		t.wanted = 0 // reading the clock would cost a turn of one message a fifth
		return false
	}
	if !t.ready.HasItem() {
		return false
	}
	if t.wanted == 0 {
		t.wanted = park.Now()
	}
	return park.Now()-t.wanted > fairTurn || handled > fairCount
}

func (t *SharedThread) spin(m *Mailbox) bool {
	if t.ready.HasItem() {
		return false
	}
	t.idle = m
	t.spinner().Spin((*anyTurn)(t))
	t.idle = nil
	return !t.ready.HasItem() && m.Ready()
}

// anyTurn is the goal of a mailbox that spins: that it or a neighbour has something to do.
type anyTurn SharedThread

func (t *anyTurn) Ready() bool { return t.idle.Ready() || t.ready.HasItem() }

// neighbour is a mailbox on a shared thread, as a park.Sharer.
type neighbour Mailbox

func (n *neighbour) Wake() { (*Mailbox)(n).Wake() }

func (n *neighbour) CanSuspend() bool { return !n.placement.(*SharedThread).locks.inCallback() }

func (n *neighbour) Suspend(done func() bool) {
	m, t := (*Mailbox)(n), n.placement.(*SharedThread)
	for over := false; !over; {
		m.scheduled.Store(false)
		over = done()
		// If the swap fails the mailbox is in the ready queue, and has to use that turn.
		if !over || !m.scheduled.CompareAndSwap(false, true) {
			m.fiber = t.running
			m.fiber.yield()
			m.fiber = nil
			t.enter(m)
		}
	}
}
