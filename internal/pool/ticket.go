package pool

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/wait"
)

// A Ticket is the part of a Task that is the same wherever the task runs.
type Ticket[R any] struct {
	Engine *Engine
	_      [8]byte // so that all a worker touches of a small task is one cache line
	Work   promise.Work[R]
}

// Core implements Task.
func (t *Ticket[R]) Core() *promise.Core { return t.Work.Core() }

// Origin implements Task.
func (t *Ticket[R]) Origin() context.Context { return t.Work.Parent }

// Stuck implements promise.Producer.
func (t *Ticket[R]) Stuck(stuck wait.Probe) bool {
	if t.Core().Unstarted() {
		return t.Engine.Crew.Stuck(stuck)
	}
	return stuck(t.Core().Runner())
}

// Crowded implements promise.Producer.
func (t *Ticket[R]) Crowded(waited time.Duration) bool { return t.Engine.Crew.Crowded(waited) }

// Spinner implements promise.Producer.
func (t *Ticket[R]) Spinner() *wait.Spinner { return t.Engine.Spinner() }
