// Package supervision describes failures and what to do about them.
//
// An error that a task or handler returns is a value, and is delivered as
// itself. A panic or runtime.Goexit is a failure: it is delivered as a
// [*RemoteException], and a [Policy] decides what becomes of the worker or actor
// that it happened in.
package supervision

import (
	"fmt"
	"strings"
)

// GoexitClass is the [RemoteException.RemoteClass] of a call to runtime.Goexit.
const GoexitClass = "runtime.Goexit"

// A RemoteException is a panic, a runtime.Goexit or a crash that happened on
// another thread or in another process. It does not change once made.
type RemoteException struct {
	class, message, stack string
	actor, messageType    string
	value                 any
}

// NewRemoteException returns an exception with the given parts. Cloister makes
// its own; programs need this only to test a [Policy] or a panic handler.
func NewRemoteException(class, message, stack string, value any) *RemoteException {
	return &RemoteException{class: class, message: message, stack: stack, value: value}
}

// RemoteClass returns the type of the panic value, as %T prints it.
func (e *RemoteException) RemoteClass() string { return e.class }

// RemoteMessage returns the text of the panic value.
func (e *RemoteException) RemoteMessage() string { return e.message }

// RemoteValue returns a copy of the panic value, or nil if it could not be copied.
func (e *RemoteException) RemoteValue() any { return e.value }

// RemoteStack returns the stack where it happened, up to 100 frames.
func (e *RemoteException) RemoteStack() string { return e.stack }

// Actor returns the name of the actor that failed, as its Ref prints it, or "" if the
// failure was not an actor's.
func (e *RemoteException) Actor() string { return e.actor }

// MessageType returns the type of the message that the actor was handling, as %T prints
// it, or "" if it failed elsewhere: in its constructor, a hook or a callback.
func (e *RemoteException) MessageType() string { return e.messageType }

// WithOrigin returns a copy of e with that Actor and MessageType. Like
// [NewRemoteException], it is for testing a [Policy] or a panic handler that reads those.
func (e *RemoteException) WithOrigin(actor, messageType string) *RemoteException {
	dup := *e
	dup.actor, dup.messageType = actor, messageType
	return &dup
}

// Unwrap returns the panic value if it is an error, and otherwise nil.
func (e *RemoteException) Unwrap() error {
	err, _ := e.value.(error)
	return err
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`)

// Error returns the class and the message, on one line.
func (e *RemoteException) Error() string {
	return "supervision: remote " + e.class + ": " + lineBreaks.Replace(e.message)
}

// Format prints Error, followed by the stack for %+v.
func (e *RemoteException) Format(s fmt.State, verb rune) {
	if verb == 'v' && s.Flag('+') {
		_, _ = fmt.Fprintf(s, "%s\n%s", e.Error(), e.stack)
		return
	}
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), e.Error())
}
