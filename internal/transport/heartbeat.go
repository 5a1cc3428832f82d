package transport

import (
	"fmt"
	"time"
)

// beats is how many heartbeats fit in a timeout.
const beats = 5

// BeatInterval returns how often a peer with the given timeout wants a sign of life.
func BeatInterval(timeout time.Duration) time.Duration { return max(timeout/beats, time.Millisecond) }

// A Watchdog tells when a peer has been silent for too long. It counts intervals rather
// than time, so that a process which was itself suspended does not blame its peer.
type Watchdog struct {
	Timeout time.Duration
	missed  int
}

// Check is called after each [BeatInterval], with whether the peer was heard in it.
func (w *Watchdog) Check(heard bool) error {
	if w.missed++; heard {
		w.missed = 0
	}
	if w.missed >= beats {
		return fmt.Errorf("the peer stopped answering for %v", w.Timeout)
	}
	return nil
}
