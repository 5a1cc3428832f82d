package supervision

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// ErrTooManyRestarts is matched by the error of an actor that was stopped for exceeding its
// policy's MaxRestarts. That error matches the last failure too.
var ErrTooManyRestarts = errors.New("supervision: too many restarts")

// A Directive is what becomes of a worker or actor that has failed. The message
// that it failed on is never run again.
type Directive int

const (
	// Restart discards its state and locals, and starts it again with the same
	// mailbox.
	Restart Directive = iota
	// Resume goes on to the next message with the state as the failure left it.
	Resume
	// Stop ends it without draining its mailbox.
	Stop
	// Escalate hands the failure to the parent's policy. If that says Resume the
	// child resumes; otherwise the child stops and the parent takes the
	// directive. Without a parent it means Stop.
	Escalate
)

// A Strategy says which children of the same parent restart with one that failed.
// They stop one at a time, youngest first, and then start one at a time, oldest first.
type Strategy int

const (
	// OneForOne restarts only the child that failed.
	OneForOne Strategy = iota
	// OneForAll restarts all of its siblings too.
	OneForAll
	// RestForOne restarts the siblings that were spawned after it too.
	RestForOne
)

// A Policy decides what follows a failure. The zero Policy restarts the one that
// failed, without limit. It does so at once, unless an actor keeps failing without
// handling any message, or its constructor fails: then it backs off, by up to a second.
//
// A pool never shrinks, so it uses only Decide, taking every answer but Resume
// as Restart, and Backoff.
type Policy struct {
	// Decide chooses the directive; nil means Restart. It may capture variables,
	// and may be called from several goroutines at once. If it panics, the
	// directive is Stop.
	Decide func(*RemoteException) Directive

	Strategy Strategy

	// An actor that would restart more than MaxRestarts times within Window stops
	// instead, and [ErrTooManyRestarts] is reported to its error handler. A
	// MaxRestarts of 0 is no limit; a Window of 0 is the actor's life.
	MaxRestarts int
	Window      time.Duration
	// EscalateLimit makes that stop a failure of the parent too, for the parent's
	// policy to decide about. If it says Resume, the parent goes on without the child.
	EscalateLimit bool

	// Backoff delays every restart, in place of the default.
	Backoff Backoff
}

// Validate reports a field that is out of range.
func (p Policy) Validate() error {
	switch {
	case p.Strategy < OneForOne || p.Strategy > RestForOne:
		return fmt.Errorf("supervision: unknown strategy %d; use OneForOne, OneForAll or RestForOne", p.Strategy)
	case p.MaxRestarts < 0 || p.Window < 0:
		return fmt.Errorf("supervision: %d restarts in %v is negative; use 0 for no limit", p.MaxRestarts, p.Window)
	case p.EscalateLimit && p.MaxRestarts == 0:
		return errors.New("supervision: EscalateLimit has no limit to escalate; set MaxRestarts")
	case p.Backoff.Min < 0 || p.Backoff.Max < p.Backoff.Min || p.Backoff.Min == 0 && p.Backoff.Max > 0:
		return fmt.Errorf("supervision: backoff from %v to %v; use 0 < Min <= Max, or leave both 0", p.Backoff.Min, p.Backoff.Max)
	}
	return nil
}

// A Backoff is a delay that doubles from Min to Max with each restart in a row.
// The row ends when an instance lives longer than Max.
type Backoff struct{ Min, Max time.Duration }

// Delay returns the wait before a restart that follows n others in a row. So
// that actors which fail together do not return together, it is random: between
// Min·2ⁿ and half as much again, or within the last third below Max once that
// would pass it. It is never below Min or above Max.
func (b Backoff) Delay(n int) time.Duration {
	if b.Min <= 0 || b.Max <= b.Min {
		return max(b.Min, 0)
	}
	low := max(b.Max-b.Max/3, b.Min)
	if n = max(n, 0); b.Min <= low>>n {
		low = b.Min << n
	}
	return low + rand.N(min(low/2, b.Max-low)+1)
}
