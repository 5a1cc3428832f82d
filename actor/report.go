package actor

import (
	"log/slog"

	"github.com/cloister-go/cloister/internal/fault"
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
	if n.cfg.onDeadLetter == nil {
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
