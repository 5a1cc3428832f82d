package actor

import (
	"context"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/internal/option"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/queue"
)

// An Idler is an actor that decides for itself what follows its [WithIdleTimeout].
type Idler interface {
	// OnIdle is called as Receive is, each time that the timeout passes with nothing to do.
	OnIdle(ctx context.Context)
}

// WithIdleTimeout stops an actor, as [Ref.Stop] does, once it has had no message or callback for
// d. An [Idler] gets a call instead. The default, and 0, is no timeout.
//
// An actor that is only waiting is idle too, so the stop fails its stashed and deferred requests.
func WithIdleTimeout(d time.Duration) Option {
	return option.Only("WithIdleTimeout", func(c *config) error {
		if c.idleTimeout, c.idleWaits = d, false; d < 0 {
			return fmt.Errorf("actor: idle timeout of %v; use a positive one, or 0 for none", d)
		}
		return nil
	}, forActor)
}

// startIdleTimer gives an instance its timer. Messages do not reset that, but only note the time.
func (n *node) startIdleTimer() {
	a, life := n.ensureAgenda(), n.box.Context()
	check := func() {
		if n.box.Context() == life {
			n.checkIdle()
		}
	}
	a.lastActive = park.Now()
	a.idleTimer = time.AfterFunc(n.cfg.idleTimeout, func() { n.typed().push(check, queue.Overflow) })
}

// noteActivity restarts the wait for the idle timeout. To spare each message a look at the clock,
// that wait begins at the next noteQuiet.
func (a *agenda) noteActivity() {
	if a != nil {
		a.active = true
	}
}

func (a *agenda) noteQuiet() {
	if a != nil && a.idleTimer != nil && a.active {
		a.active, a.lastActive = false, park.Now()
	}
}

func (n *node) checkIdle() {
	a, timeout := n.agenda, n.cfg.idleTimeout
	a.active = a.active || n.typed().Len() > 0 || n.cfg.idleWaits && n.hasUnfinished()
	a.noteQuiet()
	if left := timeout - (park.Now() - a.lastActive); left > 0 {
		a.idleTimer.Reset(left)
		return
	}
	hook, ok := n.typed().actor().(Idler)
	if !ok {
		n.drain()
		return
	}
	defer a.idleTimer.Reset(timeout)
	n.box.Guard(func() { hook.OnIdle(n.box.Context()) }, n.box.Fail)
}
