package actor

import (
	"context"
	"fmt"
	"slices"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/resolver"
)

// Stash puts aside the message that the calling actor is handling, as it is when the handler
// returns, until [UnstashAll]. An asker goes on waiting. The value that the handler returns is
// ignored and its error goes to [WithErrorHandler]; if it panics, the message is not kept.
//
// The stash outlives a restart. If the actor stops, its requests fail with [ErrStopped] and its
// other messages become dead letters. It holds as many as the mailbox, and then Stash returns
// [ErrStashFull], so a handler can end with
//
//	return zero, actor.Stash(ctx)
func Stash(ctx context.Context) error {
	n, err := undecided(ctx, "Stash")
	if err != nil {
		return err
	}
	a, limit := n.ensureAgenda(), n.typed().capacity()
	if len(a.stash) >= limit {
		a.stash = slices.DeleteFunc(a.stash, stashed.dropIfUnwanted)
	}
	if len(a.stash) >= limit {
		return fmt.Errorf("%w (%s has %d)", ErrStashFull, n, limit)
	}
	a.fate = putAside
	return nil
}

// UnstashAll has the calling actor handle the messages in its stash next, oldest first, before
// those in its mailbox. A constructor, a hook or a callback can call it too.
func UnstashAll(ctx context.Context) error {
	n, err := calling(ctx, "UnstashAll")
	if err == nil && n.agenda != nil && len(n.agenda.stash) > 0 {
		a := n.agenda
		a.unstashed, a.stash = append(a.stash, a.unstashed...), nil
	}
	return err
}

// stashed is a message in a stash.
type stashed interface {
	handle()
	// drop is process.drop.
	drop(why error) (untold bool)
	// dropIfUnwanted drops a request whose asker has given up, or the message of a timer that has ended.
	dropIfUnwanted() bool
}

type stashedEnvelope[M, R any] struct {
	to *process[M, R]
	envelope[M, R]
}

func (p *process[M, R]) stash(e *envelope[M, R]) {
	if e.delivery != nil && e.note != nil {
		if resolver.Shelve(e.note.receipt); e.note.timer != nil {
			e.note.timer.stash(e.note)
		}
		if sender := e.note.remote; sender != nil && !sender.Stashed() {
			e.note.remote = nil
		}
	}
	p.agenda.stash = append(p.agenda.stash, &stashedEnvelope[M, R]{p, *e})
}

func (s *stashedEnvelope[M, R]) handle()             { s.to.handle(&invocation[M, R]{envelope: s.envelope}) }
func (s *stashedEnvelope[M, R]) drop(why error) bool { return s.to.drop(s.envelope, why) }

func (s *stashedEnvelope[M, R]) dropIfUnwanted() bool {
	switch {
	case s.delivery == nil:
		return false
	case s.isRequest() && s.ctx.Err() != nil:
		s.drop(park.Reason(&s.ctx))
	case s.note != nil && s.note.timer != nil && s.note.timer.canceled():
		s.drop(nil)
	default:
		return false
	}
	return true
}

// hasStash drops the oldest messages while they are unwanted, and reports whether any is left.
func (a *agenda) hasStash() bool {
	for len(a.stash) > 0 && a.stash[0].dropIfUnwanted() {
		takeFirst(&a.stash)
	}
	return len(a.stash) > 0
}

// handleUnstashed handles the next message that has left the stash, if there is one.
func (a *agenda) handleUnstashed() bool {
	if len(a.unstashed) == 0 {
		return false
	}
	next := takeFirst(&a.unstashed)
	next.handle()
	return true
}

// dropStash ends the messages that an actor which has stopped had put aside.
func (a *agenda) dropStash(stopped *node) {
	if a.stash, a.unstashed = append(a.stash, a.unstashed...), nil; len(a.stash) == 0 {
		return
	}
	why := fmt.Errorf("%w: %s still had the message in its stash; to handle those, call UnstashAll in its OnDrain", ErrStopped, stopped)
	if stopped.failure() != nil {
		why = stopped.stoppedError()
	}
	untold := 0
	for len(a.stash) > 0 {
		if takeFirst(&a.stash).drop(why) {
			untold++
		}
	}
	stopped.logDeadLetters(untold, why)
}

func takeFirst(list *[]stashed) stashed {
	first := (*list)[0]
	if (*list)[0], *list = nil, (*list)[1:]; len(*list) == 0 {
		*list = nil
	}
	return first
}
