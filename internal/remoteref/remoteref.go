// Package remoteref is the seam between package actor and a transport, such as actor/cluster.
// It lets a Ref stand for an actor that is elsewhere, and lets messages from elsewhere reach a
// local actor, while package actor links no network code.
//
// The transport does not know an actor's types, so a message or a reply is passed as a
// pointer to it, in an any.
package remoteref

import (
	"context"
	"reflect"
	"time"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A Target is an actor that is elsewhere. The transport implements it.
type Target interface {
	// Send encodes m and queues it. If there is no room it waits under ctx, or returns
	// actor.ErrMailboxFull if block is false. After an error, m.Asker is not used.
	Send(ctx context.Context, m Outgoing, block bool) error
	// NewTimerMessage encodes a *M that is to be sent later.
	NewTimerMessage(value any, repeats bool) (TimerMessage, error)
	// Len returns how many messages have been sent and not yet handled.
	Len() int
	// Stop asks the actor to stop, and returns the outcome of asking and what that waits for.
	Stop(now bool) (*promise.Outcome, deadlock.Source)
	// Watch returns an outcome that is settled, with the cause, when the actor stops.
	Watch() *promise.Outcome
	// Err returns the error of the last outcome that Watch returned.
	Err() error
	// Local returns the actor's own *actor.Ref if it happens to run here, or else nil.
	Local() any
	String() string
}

// An Outgoing is a message for a Target.
type Outgoing struct {
	Value   any             // a *M
	Context context.Context // has its span and, for a request, ends when the asker gives up
	Asker   LocalAsker      // nil for a Tell
}

// A TimerMessage is what a timer sends to a Target. The transport implements it.
type TimerMessage interface {
	// Send queues it, even if there is no room. The outcome is settled when it has been handled, or
	// never will be, and then Send may be called again. Nil says that nothing more can be sent.
	Send() *promise.Outcome
	// Recall has it not be handled, unless that has begun. If the actor may have it, Recall returns an
	// outcome that is settled once that is sure, or else nil. It may be repeated.
	Recall() *promise.Outcome
}

// A LocalAsker waits in this process for an answer from elsewhere.
type LocalAsker interface {
	// NewReply returns a *R to decode into.
	NewReply() any
	// Outcome is settled early if the asker gives up. It is nil if only its context says so.
	Outcome() *promise.Outcome
	// SentAs is called before the request can have an outcome.
	SentAs(Request)
	// Settle is called once, with such a pointer or with an error.
	Settle(reply any, err error)
}

// An Abandonment is the error of a Reply whose copies on one member have all given up their duty.
// It is no answer, since a copy elsewhere may still have that.
type Abandonment struct{ Err error }

func (a Abandonment) Error() string { return a.Err.Error() }

// A Request is what a LocalAsker waits for. The transport implements it.
type Request interface {
	deadlock.Source
	// Recall has it end at once, and not be handled if it has not started. It reports false, and
	// does nothing, unless the receiver has it.
	Recall() bool
}

// A Duty is the task of answering an asker, in the hands of whoever has it now.
type Duty struct {
	Source  deadlock.Source  // what the asker is waiting for
	Context *taskctx.Context // what ends if it gives up; may be nil
}

// A RemoteAsker waits elsewhere for an answer from this process. The transport implements it.
type RemoteAsker interface {
	// Answer sends a *R or an error, and reports whether the asker was still waiting.
	Answer(reply any, err error) bool
	// HandTo records who is to answer now, and returns who was before. Nil is the actor that was asked.
	HandTo(*Duty) *Duty
	// Ready reports whether it waits no more.
	Ready() bool
}

// An Incoming is a message from elsewhere.
type Incoming struct {
	Value      any             // a *M
	Context    context.Context // Actor.Accept replaces a request's with the handler's
	Asker      RemoteAsker     // nil for a Tell
	HasReplies bool            // Value holds an *actor.Reply
	OfTimer    bool            // it is a TimerMessage, and is not to be handled once Context has ended
	Sender     Sender
}

// A Sender is told what has become of an Incoming that was accepted.
type Sender interface {
	// Handled is the last call: with nil when the handler has ended, or with the reason why it
	// will never start.
	Handled(dropped error)
	// Stashed says that the handler has put it aside. It too is the last call, unless it returns true.
	Stashed() (follow bool)
}

// An Actor is an *actor.Ref of any type.
type Actor interface {
	Ref() any
	// Target returns nil for a local actor, which the methods after MailboxSize need.
	Target() Target
	// EndTimers ends those that have been set on the Ref.
	EndTimers()
	MailboxSize() int
	// Accept puts m in the mailbox, even a full one, unless the actor is stopping.
	Accept(m *Incoming) bool
	// Drain and Abort are Stop and StopNow without the wait. An actor that has a stash, a callback
	// or a Reply outstanding gets grace to finish with those.
	Drain(grace time.Duration)
	Abort(cause error)
	Done() *promise.Outcome
	// Node is the actor as waits see it.
	Node() *deadlock.Node
}

// Package actor sets these. Each reflect.Type is that of an *actor.Ref or an *actor.Reply.
var (
	// ActorOf returns nil unless ref is a valid *actor.Ref.
	ActorOf func(ref any) Actor
	// NewRef returns a Ref that sends to target.
	NewRef func(t reflect.Type, target Target, mailboxSize int) any
	// TypesOf returns the M and R of a Ref, or the R of a Reply.
	TypesOf func(t reflect.Type) []reflect.Type
	// TakeReply takes over the duty to answer an *actor.Reply, until undo gives it back.
	TakeReply func(reply any) (asker LocalAsker, undo func(), err error)
	// NewReply returns a Reply that answers asker.
	NewReply func(t reflect.Type, asker RemoteAsker) any
	// CheckOptions checks an []actor.Option for Spawn, and returns the size of the mailbox.
	CheckOptions func(opts any) (mailboxSize int, err error)
	// AsKind returns a function that gives the actor.Option for an id. That names the actor in reports, and
	// sets an idle timeout which spares one that has a stash, a callback or a Reply outstanding.
	AsKind func(name string, idleTimeout time.Duration) func(id string) any
)
