package actor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

func (n *node) policy() supervision.Policy {
	if n.cfg.policy == nil {
		return supervision.Policy{}
	}
	return *n.cfg.policy
}

// Supervise implements mailbox.Handler.
func (n *node) Supervise(f mailbox.Failure) {
	if !n.born.Load() {
		n.failedToStart(f)
		return
	}
	if f.Starting && spent(f.Err) {
		n.cannotRestart(f.Err)
		return
	}
	if f.Starting && f.Panic == nil {
		// Last, since a handler that calls runtime.Goexit would cut the rest short.
		defer n.reportFailedStart(fmt.Errorf("actor: %s did not restart: %w", n, f.Err))
	}
	if f.Starting && n.countFailedStart() >= lastAttempts && n.typed().closed() {
		n.abort(f.Err)
	} else if liable, directive := n.decide(n, f); directive != supervision.Resume {
		n.carryOut(liable, directive, f.Err)
	}
}

// carryOut applies a directive to liable, which is n or an ancestor that n has escalated to.
func (n *node) carryOut(liable *node, directive supervision.Directive, cause error) {
	if liable != n {
		defer n.abort(cause) // without waiting for its parent, which may be waiting for it
	}
	var delay time.Duration
	allowed := false
	if directive == supervision.Restart {
		delay, allowed = liable.countRestart(cause, n.ensureAgenda().handled)
	}
	switch {
	case allowed:
		liable.restart(cause, delay)
	case directive == supervision.Restart:
		n.exceededLimit(liable, cause)
	default:
		liable.abort(cause)
	}
}

func (n *node) failedToStart(f mailbox.Failure) {
	if n.abort(f.Err); n.started != nil {
		n.started.Settle(f.Err)
	} else if f.Panic == nil {
		n.reportError(n.startError(f.Err))
	}
}

// lastAttempts is how often an actor that is stopping tries to start, for the sake of the
// messages that it has accepted.
const lastAttempts = 10

// countFailedStart returns how many constructions in a row have failed, with this one.
func (n *node) countFailedStart() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.more().restarts.Started(false)
	return n.rare.restarts.FailedStarts()
}

// cannotRestart stops an actor whose constructor can never succeed again.
func (n *node) cannotRestart(why error) {
	err := fmt.Errorf("actor: %s cannot restart, since its first instance has used up its argument: %w", n, why)
	n.mu.Lock()
	trigger := n.more().trigger
	if n.mu.Unlock(); trigger != nil {
		err = fmt.Errorf("%w (after: %w)", err, trigger)
	}
	n.abort(err)
	n.reportError(err)
}

// spent reports whether err says that something which moves has moved already. It runs the
// error's own methods, which panic if it is a nil pointer.
func spent(err error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, transfer.ErrTaken) || errors.Is(err, future.ErrMoved)
}

// decide follows Escalate up the tree from liable, and returns who is to take which directive.
func (n *node) decide(liable *node, f mailbox.Failure) (*node, supervision.Directive) {
	if f.Panic == nil {
		return liable, supervision.Restart
	}
	for ; ; liable = liable.parent {
		switch directive := n.box.Decide(liable.policy(), f.Panic); {
		case directive == supervision.Resume && f.Starting:
			return n, supervision.Restart // there is nothing to resume
		case directive != supervision.Escalate:
			return liable, directive
		case liable.parent == nil:
			return liable, supervision.Stop
		}
	}
}

// exceededLimit stops liable, which has restarted too often, and tells whoever is to know.
func (n *node) exceededLimit(liable *node, cause error) {
	policy := liable.policy()
	err := fmt.Errorf("%w: %s has failed again after %d, and stops: %w", supervision.ErrTooManyRestarts, liable, policy.MaxRestarts, cause)
	liable.abort(err)
	defer liable.reportError(err)
	if !policy.EscalateLimit || liable.parent == nil {
		return
	}
	ex := supervision.NewRemoteException(fmt.Sprintf("%T", err), err.Error(), "", err).WithOrigin(liable.String(), "")
	if above, directive := n.decide(liable.parent, mailbox.Failure{Err: ex, Panic: ex}); directive != supervision.Resume {
		n.carryOut(above, directive, ex)
	}
}

// countRestart returns the delay of the next restart, or false if there have been too many.
// handled says whether the instance that failed had handled anything.
func (n *node) countRestart(cause error, handled bool) (delay time.Duration, allowed bool) {
	policy, waiting := n.policy(), n.typed().Len() > 0
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.more()
	if !r.mayRestart(policy) {
		return 0, false
	}
	if r.lastFail, r.suspect = cause, true; r.restarts.FailedStarts() > 0 {
		return r.restarts.Next(policy.Backoff), true
	}
	if r.trigger = cause; policy.Backoff != (supervision.Backoff{}) {
		return r.restarts.Next(policy.Backoff), true
	}
	return r.crashes.next(handled, waiting), true
}

// restart restarts n and the siblings that go with it.
func (n *node) restart(cause error, delay time.Duration) {
	n.mu.Lock()
	// The siblings went with the failure that began a row of failed constructions.
	alone := n.rare.restarts.FailedStarts() > 0
	n.mu.Unlock()
	if strategy := n.policy().Strategy; !alone && n.parent != nil && strategy != supervision.OneForOne {
		n.restartSiblings(strategy, cause, delay)
	}
	n.box.Restart(delay)
}

// mayRestart counts a restart against the limit.
func (r *rare) mayRestart(policy supervision.Policy) bool {
	if policy.MaxRestarts == 0 {
		return true
	}
	now := park.Now()
	if policy.Window > 0 {
		expired, _ := slices.BinarySearch(r.history, now-policy.Window)
		r.history = r.history[expired:]
	}
	r.history = append(r.history, now)
	return len(r.history) <= policy.MaxRestarts
}

const (
	// freeCrashes is how many instances in a row can fail without handling anything, and be
	// replaced at once. Bad requests come in runs.
	freeCrashes = 10
	// busyDelay bounds the delay while messages wait, since the next may be a good one.
	busyDelay = 10 * time.Millisecond
)

var crashBackoff = supervision.Backoff{Min: time.Millisecond, Max: time.Second}

// A crashRow counts instances that have failed, one soon after another, without handling anything.
type crashRow struct {
	length int
	last   time.Duration
}

// next records a failure, and returns the default delay before the restart.
func (c *crashRow) next(handled, messagesWait bool) time.Duration {
	now := park.Now()
	if handled || now-c.last > 2*crashBackoff.Max {
		c.length = 0
	}
	if c.length, c.last = c.length+1, now; c.length <= freeCrashes {
		return 0
	}
	delay := crashBackoff.Delay(c.length - freeCrashes - 1)
	if messagesWait {
		return min(delay, busyDelay)
	}
	return delay
}
