package actor

import (
	"slices"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
)

// This file has what differs for a timer whose actor is elsewhere.

func (t *timer) sendRemote() bool {
	handled := t.remote.Send()
	if handled != nil && t.interval > 0 {
		// repeat needs timers.mu, which whoever settles the outcome may hold.
		handled.Notify(&park.Link{Waker: park.WakerFunc(func() { go t.repeat() })})
	}
	return handled != nil
}

// stopRemote waits only for the other member, and never for the actor.
func (t *timer) stopRemote() {
	t.stop()
	if recalled := t.remote.Recall(); recalled != nil {
		await.Outlast(&recalled.Latch, nil)
	}
}

// noteRemoteTicks has a repeating timer stopped as part of its setter's end. A local one needs
// no such step, as its target can see that the setter has ended.
func (a *agenda) noteRemoteTicks(t *timer) {
	if len(a.remoteTicks) == cap(a.remoteTicks) {
		a.remoteTicks = slices.DeleteFunc(a.remoteTicks, func(t *timer) bool { return t.over.Load() })
		a.remoteTicks = slices.Grow(a.remoteTicks, len(a.remoteTicks))
	}
	a.remoteTicks = append(a.remoteTicks, t)
}

func (a *agenda) stopRemoteTicks() {
	ticks := a.remoteTicks
	a.remoteTicks = nil
	for _, t := range ticks {
		t.stop() // all first, so that they share one round trip
	}
	for _, t := range ticks {
		t.stopRemote()
	}
}
