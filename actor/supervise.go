package actor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/supervision"
)

// maxFailedStarts ends the retries of a constructor under a policy with no limit.
const maxFailedStarts = 10

func (n *node) policy() supervision.Policy {
	if n.cfg.policy == nil {
		return supervision.Policy{}
	}
	return *n.cfg.policy
}

// begin records that the constructor has made instance, unless that cannot take the word
// that the constructor asked for.
func (n *node) begin(instance any) error {
	_, watcher := instance.(Watcher)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deaf = !watcher; n.rare != nil {
		if n.deaf && len(n.rare.watching) > 0 {
			return errDeaf
		}
		n.rare.restarts.Started(true)
	}
	if n.born.Store(true); n.started != nil {
		n.started.Settle(nil)
		n.started = nil
	}
	return nil
}

// end ends an instance's watches, and returns the failure that ended it, or nil.
func (n *node) end() (cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r := n.rare; r != nil {
		for target, link := range r.watching {
			target.done.Unwatch(link)
		}
		cause = cmp.Or(r.cause, r.lastFail)
		r.watching, r.lastFail = nil, nil
	}
	return cause
}

// Supervise implements mailbox.Handler.
func (n *node) Supervise(f mailbox.Failure) {
	if !n.born.Load() {
		n.failedToStart(f)
		return
	}
	if f.Starting {
		n.mu.Lock()
		n.more().restarts.Started(false)
		if n.mu.Unlock(); f.Panic == nil {
			// Last, since a handler that calls runtime.Goexit would cut the rest short.
			defer n.reportError(fmt.Errorf("actor: %s did not restart: %w", n, f.Err))
		}
	}
	liable, directive := n.decide(f)
	if directive == supervision.Resume {
		return
	}
	if directive != supervision.Restart || !liable.restart(f.Err) {
		liable.abort(f.Err)
	}
	if liable != n {
		n.abort(f.Err) // at once: its parent may be waiting for it
	}
}

func (n *node) failedToStart(f mailbox.Failure) {
	if n.abort(f.Err); n.started != nil {
		n.started.Settle(f.Err)
	} else if f.Panic == nil {
		n.reportError(n.startError(f.Err))
	}
}

// decide follows Escalate up the tree, and returns who is to take which directive.
func (n *node) decide(f mailbox.Failure) (*node, supervision.Directive) {
	if f.Panic == nil {
		return n, supervision.Restart
	}
	for liable := n; ; liable = liable.parent {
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

// restart restarts n and the siblings that go with it, or reports false if n has restarted
// too often.
func (n *node) restart(cause error) bool {
	policy := n.policy()
	n.mu.Lock()
	r := n.more()
	if !r.mayRestart(policy) {
		n.mu.Unlock()
		return false
	}
	r.lastFail = cause
	delay := r.restarts.Next(policy.Backoff)
	// The siblings went with the failure that began a row of failed constructions.
	alone := r.restarts.FailedStarts() > 0
	n.mu.Unlock()
	if n.box.Restart(delay); alone || n.parent == nil || policy.Strategy == supervision.OneForOne {
		return true
	}

	n.parent.mu.Lock()
	defer n.parent.mu.Unlock()
	for sibling := n.parent.youngest; sibling != nil; sibling = sibling.older {
		if sibling == n && policy.Strategy == supervision.RestForOne {
			break
		}
		if sibling != n {
			sibling.mu.Lock()
			sibling.more().lastFail = cause
			sibling.mu.Unlock()
			sibling.box.Restart(delay)
		}
	}
	return true
}

// mayRestart counts a restart against the limit.
func (r *rare) mayRestart(policy supervision.Policy) bool {
	if policy.MaxRestarts == 0 {
		return r.restarts.FailedStarts() < maxFailedStarts
	}
	now := park.Now()
	if policy.Window > 0 {
		expired, _ := slices.BinarySearch(r.history, now-policy.Window)
		r.history = r.history[expired:]
	}
	r.history = append(r.history, now)
	return len(r.history) <= policy.MaxRestarts
}
