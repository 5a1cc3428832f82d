// Package mailbox gives an actor its turns, and takes it through its life.
//
// A [Mailbox] is the loop. Its [Handler] has the messages and the user's code: one-shot
// threads, pool workers and actors each have their own. Its [Placement] says where the turns
// run: on a thread of its own, on a shared one, or wherever Go's scheduler likes. An
// [Address] makes it a Proto.Actor actor.
package mailbox

import (
	"context"
	"fmt"
	"runtime/pprof"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/supervision"
)

// A Handler is what lives in a mailbox. Only Ready and String are called outside its turn.
type Handler interface {
	// Start begins an incarnation. It may panic. If it fails, Supervise follows.
	Start(ctx context.Context) error
	// Receive handles the next message, and reports whether there was one.
	Receive() bool
	// Ready reports whether Receive has something to do. Whoever makes it true then
	// calls the mailbox's Wake.
	Ready() bool
	// Idle is called as a turn ends for want of messages.
	Idle()
	// Supervise follows a failure. It calls the mailbox's Restart or Stop, or to resume
	// neither.
	Supervise(f Failure)
	// Stop ends an incarnation, if there is one. If user code cuts it short with
	// runtime.Goexit, it is called again.
	Stop(final bool)
	// Done is called last. A thread of the mailbox's own is ending by then.
	Done()
	// The name is for errors and reports.
	fmt.Stringer
}

// NoMessages is part of a Handler that does all its work in Start.
type NoMessages struct{}

// Receive returns false.
func (NoMessages) Receive() bool { return false }

// Ready returns false.
func (NoMessages) Ready() bool { return false }

// Idle does nothing.
func (NoMessages) Idle() {}

// A Placement runs mailboxes' turns.
type Placement interface {
	// start gives a new mailbox its first turn.
	start(m *Mailbox)
	// schedule gives m a turn.
	schedule(m *Mailbox)
	// turnOver reports whether a turn should end, after that many messages.
	turnOver(handled int) bool
	// fresh reports whether an incarnation can start here and now. If not, the turn ends,
	// and the next is on a new thread.
	fresh() bool
	// release is called in m's last turn, and calls its Handler's Done.
	release(m *Mailbox)
	// spin polls for m to have something to do, if that pays here.
	spin(m *Mailbox) bool
	// spinner is the record of that, or nil.
	spinner() *park.Spinner
}

// A Mailbox runs one Handler, one message at a time.
//
// scheduled is true from the moment that somebody asks the placement for a turn until that
// turn ends, spinning included, so there is never a second and a busy mailbox costs its
// senders one read. No wake-up is lost: a sender adds its message and then tries to set
// the flag, while the turn clears the flag and then looks for messages.
type Mailbox struct {
	scheduled atomic.Bool
	signals   atomic.Uint32
	placement Placement
	handler   Handler
	labels    *Labels
	reporter  fault.Reporter
	life      atomic.Pointer[taskctx.Lifetime]
	halted    atomic.Pointer[error]
	caller    park.Caller

	// What the turn writes comes last, away from what senders read.
	current atomic.Pointer[taskctx.Context] // of the work that is running, or ran last
	next    *Mailbox                        // in an unpinned runner's queue
	fiber   *fiber                          // that it is suspended on
	locks   int32                           // its unbalanced calls of runtime.LockOSThread, between turns on a shared thread
	phase   phase
	failure *Failure
	exiting *supervision.RemoteException // the Goexit that is unwinding this turn
	restart atomic.Pointer[restart]
	*resources
}

// Labels are the profiler labels of a mailbox.
type Labels struct{ ctx context.Context }

// NewLabels returns Labels with one pair.
func NewLabels(key, value string) *Labels {
	return &Labels{pprof.WithLabels(context.Background(), pprof.Labels(key, value))}
}

// Context returns a context that has the labels.
func (l *Labels) Context() context.Context { return l.ctx }

// Init prepares a zero Mailbox. Messages can be queued from now on, and wait for Start.
func (m *Mailbox) Init(h Handler, p Placement, labels *Labels, reporter fault.Reporter) {
	m.handler, m.placement, m.labels, m.reporter = h, p, labels, reporter
	m.caller.Owner = m
	if t, ok := p.(*SharedThread); ok {
		t.join(m)
	}
	m.scheduled.Store(true)
	m.renewLife()
}

// Start has the first incarnation begin.
func (m *Mailbox) Start() { m.placement.start(m) }

// Of returns the mailbox that c is, or nil.
func Of(c *park.Caller) *Mailbox {
	if c == nil {
		return nil
	}
	m, _ := c.Owner.(*Mailbox)
	return m
}

// Current returns the mailbox whose code is calling, or nil.
func Current() *Mailbox { return Of(park.Current()) }

// Caller returns the mailbox as waits see it.
func (m *Mailbox) Caller() *park.Caller { return &m.caller }

// Handler returns what lives in the mailbox.
func (m *Mailbox) Handler() Handler { return m.handler }

// Placement returns where the mailbox runs.
func (m *Mailbox) Placement() Placement { return m.placement }

// Spinner returns the record of whether spinning for the mailbox pays, or nil.
func (m *Mailbox) Spinner() *park.Spinner { return m.placement.spinner() }

// Stuck implements deadlock.Source.
func (m *Mailbox) Stuck(s *deadlock.Search) bool { return m.caller.Stuck(s) }

// Includes implements queue.Consumer.
func (m *Mailbox) Includes(_ context.Context, c *park.Caller) bool { return c == &m.caller }

func (m *Mailbox) String() string { return m.handler.String() }

// Wake gets the mailbox a turn.
func (m *Mailbox) Wake() {
	if !m.scheduled.Load() && m.scheduled.CompareAndSwap(false, true) {
		m.placement.schedule(m)
	} else if m.looping() {
		m.loop().Load().interrupt()
	}
}

// Ready reports whether the mailbox has something to do.
func (m *Mailbox) Ready() bool { return m.handler.Ready() || m.Signaled() }

// A host is the goroutine or thread that turns run on.
type host struct {
	slot   park.Slot
	labels *Labels // those in force on the goroutine
}

func (h *host) enter(m *Mailbox) {
	h.slot.Caller = &m.caller
	if h.labels != m.labels {
		h.labels = m.labels
		pprof.SetGoroutineLabels(m.labels.ctx)
	}
}

func (m *Mailbox) turn(h *host) {
	again := true // also if a Goexit cuts the turn short
	defer func() {
		h.slot.Caller, m.exiting = nil, nil
		if again {
			m.placement.schedule(m)
		} else if m.phase != stopped {
			m.endTurn()
		}
	}()
	h.enter(m)
	again = m.work()
}

func (m *Mailbox) endTurn() {
	listening := m.phase == running
	if m.current.Load() != nil {
		m.current.Store(nil)
	}
	m.scheduled.Store(false)
	if m.Signaled() || listening && m.handler.Ready() {
		m.Wake()
	}
}

// work handles messages, and reports whether it stopped with something left to do.
func (m *Mailbox) work() (again bool) {
	for handled := 0; ; {
		switch {
		case m.failure != nil:
			f := *m.failure
			m.failure = nil
			m.handler.Supervise(f)
		case m.Signaled():
			if m.obey(); m.phase == stopped {
				m.placement.release(m)
				return false
			}
		case m.phase == starting:
			if !m.placement.fresh() {
				return true
			}
			m.start()
		case m.phase == backingOff:
			return false
		case m.looping():
			if m.stepLoop() {
				return true
			}
		case m.handler.Receive():
			if handled++; m.placement.turnOver(handled) {
				return true
			}
		case !m.placement.spin(m):
			m.handler.Idle()
			return false
		}
	}
}

// Guard runs user code in the mailbox's turn. If that panics or calls runtime.Goexit,
// Guard reports it and then calls caught, which may be nil.
func (m *Mailbox) Guard(fn func(), caught func(*supervision.RemoteException)) {
	returned := false
	defer func() {
		if !returned {
			m.report(fault.Capture(recover()), caught)
		}
	}()
	fn()
	returned = true
}

func (m *Mailbox) report(ex *supervision.RemoteException, caught func(*supervision.RemoteException)) {
	witness, _ := m.handler.(Witness)
	if witness != nil {
		ex = witness.Describe(ex)
	}
	first := true
	if ex.RemoteClass() == supervision.GoexitClass {
		// A Goexit passes through the Guard of every task on this stack.
		if first = m.exiting == nil; first {
			m.exiting = ex
		}
		ex = m.exiting
	}
	if caught != nil {
		defer caught(ex)
	}
	switch {
	case !first:
	case witness != nil:
		witness.Report(ex)
	default:
		m.reporter.Report(m.String(), ex)
	}
}

// A Witness is a Handler that knows more of its failures than Guard does.
type Witness interface {
	// Describe returns ex with what the handler was doing.
	Describe(ex *supervision.RemoteException) *supervision.RemoteException
	// Report takes the place of the mailbox's Reporter.
	Report(ex *supervision.RemoteException)
}
