package mailbox

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/supervision"
)

// A phase is a step in a mailbox's life. A restart leads from any phase but the last back
// to starting, through backingOff if it has a delay.
type phase uint8

const (
	starting phase = iota
	running
	backingOff
	stopped
)

// Signals overtake messages, and are obeyed between them.
const (
	stopSignal uint32 = 1 << iota
	restartSignal
	dueSignal // the backoff is over

	// hasLoop shares their word, and is no signal: see eventLoop.
	hasLoop
)

// A restart is one that has been asked for.
type restart struct {
	delay time.Duration
	timer *time.Timer // belongs to the turn
}

// Signaled reports whether the mailbox is to stop or restart after the current message.
func (m *Mailbox) Signaled() bool { return m.signals.Load()&^hasLoop != 0 }

func (m *Mailbox) signal(s uint32) {
	m.signals.Or(s)
	m.Wake()
}

// Stop stops the mailbox after its current message.
func (m *Mailbox) Stop() { m.signal(stopSignal) }

// Restart ends the incarnation after its current message, and starts the next after delay.
// It does nothing while another restart is under way.
func (m *Mailbox) Restart(delay time.Duration) {
	if m.restart.CompareAndSwap(nil, &restart{delay: delay}) {
		m.signal(restartSignal)
	}
}

// obey carries out a signal. It stays set while user code runs, so that after a Goexit the
// work is taken up where it was cut short.
func (m *Mailbox) obey() {
	switch signals := m.signals.Load(); {
	case signals&stopSignal != 0:
		m.tearDown(true)
		if r := m.restart.Load(); r != nil && r.timer != nil {
			r.timer.Stop()
		}
		m.current.Store(nil)
		m.phase = stopped
	case signals&restartSignal != 0:
		m.tearDown(false)
		m.signals.And(^restartSignal)
		m.phase = backingOff
		if r := m.restart.Load(); r.delay > 0 {
			r.timer = time.AfterFunc(r.delay, func() { m.signal(dueSignal) })
		} else {
			m.signals.Or(dueSignal)
		}
	default:
		m.signals.And(^dueSignal)
		m.restart.Store(nil)
		m.renewLife()
		m.phase = starting
	}
}

func (m *Mailbox) start() {
	m.phase = running
	m.Guard(func() {
		if err := m.handler.Start(m.Context()); err != nil {
			m.fail(Failure{Err: fault.ExportError(err), Starting: true})
		}
	}, func(ex *supervision.RemoteException) { m.fail(Failure{Err: ex, Panic: ex, Starting: true}) })
}

func (m *Mailbox) tearDown(final bool) {
	m.life.Load().Finish()
	m.endLoop()
	m.handler.Stop(final)
	if m.CloseResources(); final {
		m.bequeathCallbacks()
	}
}

// A Failure is what a Handler's Supervise has to decide about.
type Failure struct {
	// Err is the exception, or the error that Start returned.
	Err error
	// Panic is Err again, if it is the mailbox's own exception.
	Panic *supervision.RemoteException
	// Starting is true if the incarnation never started, and so cannot resume.
	Starting bool
}

// Fail has Supervise told of ex when the current message ends. If the mailbox fails more
// than once before then, the first counts.
func (m *Mailbox) Fail(ex *supervision.RemoteException) { m.fail(Failure{Err: ex, Panic: ex}) }

func (m *Mailbox) fail(f Failure) {
	if m.failure == nil {
		m.failure = &f
	}
	if m.resources != nil && f.Panic != nil {
		m.lastPanic = f.Panic
	}
}

// Context returns the context of the current incarnation, which ends with it.
func (m *Mailbox) Context() context.Context { return m.life.Load() }

func (m *Mailbox) renewLife() {
	life := new(taskctx.Lifetime)
	life.Owner = &m.caller
	life.Init(m.labels.ctx)
	m.life.Store(life)
	m.haltIfDue(&life.Context)
}

// Enter makes ctx the context of the work that is running, which Halt ends. It returns the
// one before, for work that is nested to enter again.
func (m *Mailbox) Enter(ctx *taskctx.Context) (before *taskctx.Context) {
	before = m.current.Swap(ctx)
	m.haltIfDue(ctx)
	return before
}

// Entered returns the context of the work that is running or ran last, or nil.
func (m *Mailbox) Entered() *taskctx.Context { return m.current.Load() }

// Halt ends the contexts of this incarnation and its running work, and of any later ones.
// It misses none: it writes halted and then reads them, and they are written before it is read.
func (m *Mailbox) Halt(cause error) {
	m.halted.CompareAndSwap(nil, &cause)
	m.haltIfDue(&m.life.Load().Context)
	m.haltIfDue(m.current.Load())
}

func (m *Mailbox) haltIfDue(ctx *taskctx.Context) {
	if cause := m.halted.Load(); cause != nil && ctx != nil {
		ctx.Interrupt(*cause)
	}
}
