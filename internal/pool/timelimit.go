package pool

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/taskctx"
)

const (
	// MaxAbandoned is how many of a pool's workers can be written off and not have returned.
	MaxAbandoned = 64

	// A task that is out of time has as long again to return, within these bounds.
	minGrace, maxGrace = 100 * time.Millisecond, time.Second
)

// limited is work that can run out of time.
type limited interface {
	// expire fails the work with err, and ends its context.
	expire(err error)
	// abandon lets go of whatever waits for the work to return.
	abandon()
}

// A timeLimit watches one running task. When the time is up it fails the task. If the worker is
// in this process and still has not returned after a grace period, it writes the worker off. A
// worker elsewhere is dealt with by its backend, as for any task whose context has ended.
type timeLimit struct {
	slot *Slot
	work limited

	mu       sync.Mutex // guards the rest; taken before any other of the pool's
	timer    *time.Timer
	err      error // set once the time is up
	returned bool
	broken   bool // the worker could not be replaced
}

// startLimit returns nil if the pool has no time limit.
func (s *Slot) startLimit(work limited) *timeLimit {
	d := s.Engine.Config.TaskTimeout
	if d == 0 {
		return nil
	}
	l := &timeLimit{slot: s, work: work}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(d, l.fire)
	return l
}

// stop says that the task has returned, and returns its error if that was too late.
func (l *timeLimit) stop() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer.Stop()
	if l.returned = true; l.broken {
		l.broken = false
		l.slot.SetBroken(nil)
	}
	return l.err
}

func (l *timeLimit) fire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.slot.Engine
	d := e.Config.TaskTimeout
	switch {
	case l.returned:
		return
	case l.err == nil:
		l.err = taskctx.Expired(fmt.Sprintf("threadpool: the task ran past its time limit of %v", d))
		if l.work.expire(l.err); !e.Local() {
			return
		}
	default:
		err := l.slot.writeOff()
		if l.work.abandon(); err == nil {
			return
		}
		l.broken = true
		l.slot.SetBroken(fmt.Errorf("threadpool: a worker is stuck in a task and cannot be replaced: %w", err))
	}
	l.timer.Reset(min(max(d, minGrace), maxGrace))
}

// writeOff takes a worker that is stuck in a task off the roster, and starts another in its seat.
// Nobody waits for it any longer. If it ever returns, it stops.
func (s *Slot) writeOff() error {
	e := s.Engine
	e.mu.Lock()
	if s.abandoned.Load() { // for another task on its stack
		e.mu.Unlock()
		return nil
	}
	if !s.dismissed && !e.dismissed && s.serving.Load() {
		if err := s.startSuccessor(); err != nil {
			e.mu.Unlock()
			return err
		}
	}
	s.abandoned.Store(true)
	e.abandoned[s] = struct{}{}
	announce := s.leave()
	e.mu.Unlock()

	slog.Warn("cloister: a task has not returned after its time limit, so its worker is written off", "in", s.String(), "task", s.taskName())
	e.reseat()
	s.worker.Stop()
	announce()
	e.recheckLeavers()
	return nil
}

// startSuccessor is called with the engine's mu held.
func (s *Slot) startSuccessor() error {
	e := s.Engine
	if len(e.abandoned) >= MaxAbandoned {
		return fmt.Errorf("%d others have been written off and are still stuck; interrupt such tasks with OnCancel, or run them in remote.Processes", MaxAbandoned)
	}
	if err := e.backend.Reserve(1); err != nil {
		return err
	}
	fresh := e.launch(e.boot, func(fresh *Slot) Worker {
		fresh.seat = s.seat
		fresh.busy.Store(true)
		fresh.Booted(nil) // as after a restart, a bootloader that fails is tried again
		return e.backend.Start(fresh)
	})
	s.dismissed = true
	e.members[s.seat], e.standby = fresh, append(e.standby, fresh)
	e.recount()
	e.refusal.Store(nil)
	return nil
}
