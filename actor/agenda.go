package actor

import (
	"context"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
)

// An agenda is what an actor's turn keeps besides its instance. Most actors have none, and
// their messages take a shorter path. Only the turn uses it.
type agenda struct {
	// The message that Receive has.
	fate     fate
	deferred *pendingReply
	began    time.Duration // if it is timed

	stash, unstashed []stashed // oldest first

	// The current instance.
	handled     bool // a Receive has returned
	active      bool // it has done something since lastActive
	lastActive  time.Duration
	idleTimer   *time.Timer
	remoteTicks []*timer // that it has set on a cluster's Refs; some may be over
	draining    bool     // its OnDrain has been called
	stopping    *node    // the child whose graceful stop it is waiting for

	log logLimit
}

// A fate is what a handler has done with its message, other than answer it.
type fate uint8

const (
	kept fate = iota
	deferred
	forwarded
	putAside
)

func (f fate) String() string { return [...]string{"kept", "deferred", "forwarded", "stashed"}[f] }

func (n *node) ensureAgenda() *agenda {
	if n.agenda == nil {
		n.agenda = new(agenda)
	}
	return n.agenda
}

// calling returns the actor whose own code has called the named function.
func calling(ctx context.Context, function string) (*node, error) {
	if ctx == nil {
		return nil, park.ErrNilContext
	}
	if n := nodeIn(mailbox.Current()); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("actor: %s was called outside an actor; call it in the handler itself, not on a goroutine or in a task", function)
}

// undecided is calling, for a function that decides the fate of the current message.
func undecided(ctx context.Context, function string) (*node, error) {
	n, err := calling(ctx, function)
	switch {
	case err != nil:
		return nil, err
	case n.handling == nil:
		return nil, fmt.Errorf("actor: %s called %s with no message in hand; call it in Receive", n, function)
	case n.agenda != nil && n.agenda.fate != kept:
		return nil, fmt.Errorf("actor: %s called %s for a message that it has %v already; decide once for each", n, function, n.agenda.fate)
	}
	return n, nil
}

// conclude records the end of a Receive, and returns the fate of its message.
func (n *node) conclude(returned bool) (fate, *pendingReply) {
	a := n.agenda
	if a == nil {
		return kept, nil
	}
	f, reply := a.fate, a.deferred
	a.fate, a.deferred, a.handled = kept, nil, a.handled || returned
	if n.cfg.meters.handled(n); returned && a.log.used {
		n.flushLog()
		a.log = logLimit{}
	}
	return f, reply
}
