// Package actor runs code on OS threads of its own: once, or as an actor.
//
// [Go] and [SpawnThread] run one function on a new thread and return its future.
//
// [Spawn] starts an [Actor]: state that only one thread ever touches, behind a
// bounded mailbox. Its [Ref] sends it typed messages. Messages and replies are
// deep copies (see package transfer), so the state cannot race. An actor that
// panics is restarted, or treated as its supervision.Policy says. Actors spawned
// by an actor are its children, and end with it. A [Group] puts many actors on a
// few threads, and one that is spawned [WithoutPinning] needs no thread at all.
//
// A [Local] holds one value for each thread, actor or pool worker.
//
// Every actor is a Proto.Actor actor. [WithSystem], [Ref.PID] and [PinProps] mix
// the two kinds in one program.
package actor

import (
	"errors"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
)

var (
	// ErrStopped refuses a message to an actor that is stopping or has stopped, and
	// fails the requests that it left unhandled. If a failure stopped the actor, the
	// error matches that too.
	ErrStopped = mailbox.ErrStopped
	// ErrMailboxFull is returned by [Ref.TryTell] when there is no room.
	ErrMailboxFull = errors.New("actor: the mailbox is full; use Tell to wait for room, or raise WithMailboxSize")
	// ErrStashFull is returned by [Stash] when there is no room.
	ErrStashFull = errors.New("actor: the stash is full; call UnstashAll sooner, or raise WithMailboxSize")
	// ErrReplyType says that a reply is not of the type that its asker wants.
	ErrReplyType = errors.New("actor: wrong type of reply")
	// ErrDeadlock ends a wait for a reply that could never come, because whoever
	// has to give it is waiting, in the end, for the asker. The error names the cycle.
	ErrDeadlock = deadlock.Err
	// ErrNameTaken is returned by [Spawn] when a live actor has the name.
	ErrNameTaken = errors.New("actor: the name is taken")
	// ErrNotFound is returned by [Lookup] when no live actor has the name.
	ErrNotFound = errors.New("actor: not found")
)
