package actor

import (
	"log/slog"
	"time"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/supervision"
)

// A DeadLetter is a message that an actor accepted and will never handle.
type DeadLetter struct {
	Actor   string // as Ref.String gives it
	Message any    // the copy that was in the mailbox; nil if it could not be copied
	Reason  error
}

// callHandler runs one of the program's handlers. One that panics is reported, and
// is not the actor's failure.
func (n *node) callHandler(fn func()) {
	fault.Run(fn, func(ex *supervision.RemoteException) {
		n.cfg.onPanic.Report("a handler of "+n.String(), ex)
	})
}

func (n *node) reportError(err error) {
	if n.cfg.onError == nil {
		slog.Error("cloister: nobody is waiting for this error", "error", err)
		return
	}
	n.callHandler(func() { n.cfg.onError(err) })
}

// deadLetter gives msg to the handler, and reports whether there is one.
func (n *node) deadLetter(msg any, why error) bool {
	if n.cfg.meters.deadLetter(n); n.cfg.onDeadLetter == nil {
		return false
	}
	n.callHandler(func() { n.cfg.onDeadLetter(DeadLetter{Actor: n.String(), Message: msg, Reason: why}) })
	return true
}

func (n *node) logDeadLetters(count int, why error) {
	if count > 0 {
		slog.Warn("cloister: dead letters", "actor", n.String(), "count", count, "reason", why)
	}
}

// copyOrNil copies a message for a DeadLetter. Whatever moves in it stays with the sender.
func copyOrNil(msg any) any {
	dup, receipt, _ := deepcopy.For[any]().Copy(msg)
	receipt.Undo()
	return dup
}

// Describe implements mailbox.Witness.
func (n *node) Describe(ex *supervision.RemoteException) *supervision.RemoteException {
	return ex.WithOrigin(n.String(), typeName(n.handling))
}

// Report implements mailbox.Witness.
func (n *node) Report(ex *supervision.RemoteException) {
	if n.cfg.meters.panicked(n); n.cfg.onPanic != nil || n.mayLog() {
		n.cfg.onPanic.Report(n.String(), ex)
	}
}

func (n *node) reportFailedStart(err error) {
	if n.cfg.onError != nil || n.mayLog() {
		n.reportError(err)
	}
}

// An actor logs logBurst failures at once, and after that one in each logInterval, until it
// handles a message.
const (
	logBurst    = 10
	logInterval = 2 * time.Second
)

// A logLimit keeps an actor that fails again and again from filling the log.
type logLimit struct {
	used    bool
	paidAt  time.Duration // when it will have its whole burst again
	omitted int
}

// mayLog reports whether a failure gets its line. If not, it is counted in a later one.
func (n *node) mayLog() bool {
	l, now := &n.ensureAgenda().log, park.Now()
	if !l.used || l.paidAt < now {
		l.used, l.paidAt = true, now
	}
	if l.paidAt-now > (logBurst-1)*logInterval {
		l.omitted++
		return false
	}
	l.paidAt += logInterval
	n.flushLog()
	return true
}

func (n *node) flushLog() {
	if a := n.agenda; a != nil && a.log.omitted > 0 {
		slog.Error("cloister: more failures were not logged", "actor", n.String(), "count", a.log.omitted)
		a.log.omitted = 0
	}
}
