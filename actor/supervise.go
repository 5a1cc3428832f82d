package actor

import (
	"fmt"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/wait"
	"github.com/cloister-go/cloister/supervision"
)

// maxBootFailures ends the retries of a constructor under a policy with no limit.
const maxBootFailures = 10

func (n *node) policy() supervision.Policy {
	if n.cfg.policy == nil {
		return supervision.Policy{}
	}
	return *n.cfg.policy
}

// Booted implements pinned.Tenant.
func (n *node) Booted(err error) {
	n.mu.Lock()
	n.restarts.Booted(err)
	n.mu.Unlock()
	if starting := n.starting.Load(); starting != nil {
		if err == nil {
			n.starting.Store(nil)
		}
		starting.Fail(err)
		return
	}
	if err == nil {
		return
	}
	if _, reported := err.(*supervision.RemoteException); !reported { //nolint:errorlint // only its own panic
		n.reportError(fmt.Errorf("actor: %s did not restart: %w", &n.cell, err))
	}
}

// Supervise implements pinned.Tenant.
func (n *node) Supervise(f pinned.Failure) pinned.Verdict {
	liable, directive := n.decide(f)
	if directive == supervision.Resume {
		return pinned.Verdict{Directive: directive}
	}
	delay, restart := time.Duration(0), false
	if directive == supervision.Restart {
		delay, restart = liable.planRestart(f.Err)
	}
	switch {
	case !restart:
		liable.abort(f.Err)
	case liable != n:
		liable.cell.RestartAfter(delay)
	default:
		return pinned.Verdict{Directive: directive, Delay: delay}
	}
	// After an escalation the child goes at once: its parent may be waiting for it.
	n.abort(f.Err)
	return pinned.Verdict{Directive: supervision.Stop}
}

// decide follows Escalate up the tree, and returns who is to take which directive.
func (n *node) decide(f pinned.Failure) (*node, supervision.Directive) {
	if n.starting.Load() != nil {
		return n, supervision.Stop // Spawn returns the error
	}
	ex, ok := f.Err.(*supervision.RemoteException) //nolint:errorlint // only its own panic
	if !ok {
		return n, supervision.Restart
	}
	for liable := n; ; liable = liable.parent {
		switch directive := n.cell.Decide(liable.policy(), ex); {
		case directive == supervision.Resume && f.Boot:
			return n, supervision.Restart // there is nothing to resume
		case directive != supervision.Escalate:
			return liable, directive
		case liable.parent == nil:
			return liable, supervision.Stop
		}
	}
}

// planRestart returns the delay before n's restart and restarts the siblings that
// go with it, or reports false if n has restarted too often.
func (n *node) planRestart(cause error) (delay time.Duration, ok bool) {
	policy := n.policy()
	n.mu.Lock()
	if ok = n.mayRestart(policy); ok {
		n.lastFail, delay = cause, n.restarts.Next(policy.Backoff)
	}
	// The siblings went with the failure that began a row of failed constructions.
	alone := n.restarts.BootFailures() > 0
	n.mu.Unlock()
	if !ok || alone || n.parent == nil || policy.Strategy == supervision.OneForOne {
		return delay, ok
	}

	n.parent.mu.Lock()
	defer n.parent.mu.Unlock()
	first := n.place.Next()
	if policy.Strategy == supervision.OneForAll {
		first = n.parent.children.Front()
	}
	for e := first; e != nil; e = e.Next() {
		if sibling := e.Value.(*node); sibling != n {
			sibling.mu.Lock()
			sibling.lastFail = cause
			sibling.mu.Unlock()
			sibling.cell.RestartAfter(delay)
		}
	}
	return delay, true
}

// mayRestart counts a restart against the limit. n.mu is held.
func (n *node) mayRestart(policy supervision.Policy) bool {
	if policy.MaxRestarts == 0 {
		return n.restarts.BootFailures() < maxBootFailures
	}
	var history []time.Duration
	if n.history != nil {
		history = *n.history
	}
	now := wait.Now()
	if policy.Window > 0 {
		expired, _ := slices.BinarySearch(history, now-policy.Window)
		history = history[expired:]
	}
	n.history = new(append(history, now))
	return len(*n.history) <= policy.MaxRestarts
}
