package pinned_test

import (
	"context"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
)

// A script is a tenant that records what happens to it. Each of its jobs arrives at the
// worst moment: when the cell has given up looking, and still counts as scheduled.
type script struct {
	cell    pinned.Cell
	jobs    []job
	arrived bool
	events  testutil.Trail[string]
}

type job func(*pinned.Cell)

func (j job) Run(c *pinned.Cell) { j(c) }

func (s *script) Idle() bool {
	s.arrived = len(s.jobs) > 0
	if s.arrived {
		s.cell.Wake()
	}
	return false
}

func (s *script) Next() any {
	if !s.arrived {
		return nil
	}
	next := s.jobs[0]
	s.arrived, s.jobs = false, s.jobs[1:]
	return next
}

func (s *script) Supervise(pinned.Failure) pinned.Verdict {
	s.events.Add("supervise")
	return pinned.Verdict{Directive: supervision.Restart}
}

func (s *script) Ready() bool                { return s.arrived }
func (s *script) Crowded(time.Duration) bool { return false }
func (s *script) Boot(context.Context) error { s.events.Add("boot"); return nil }
func (s *script) Booted(error)               {}
func (s *script) Retire(bool)                { s.events.Add("retire") }
func (s *script) Stopped()                   {}
func (s *script) Gone()                      { s.events.Add("gone") }
func (s *script) Post(any)                   {}
func (s *script) Len() int                   { return 0 }

func perform(t *testing.T, jobs ...job) *script {
	testutil.Start(t)
	s := &script{jobs: jobs}
	require.NoError(t, osthread.Reserve(1))
	s.cell.Init(s, pinned.Config{Labels: pinned.Labels("test", t.Name())})
	require.NoError(t, s.cell.Spawn(pinned.DefaultSystem(), ""))
	return s
}

func failure(c *pinned.Cell) { c.Fail(supervision.NewRemoteException("test", "", "", nil)) }

func TestAMessageThatArrivesAsTheCellGoesToSleepIsHandled(t *testing.T) {
	s := perform(t, func(c *pinned.Cell) {
		process, ok := c.System().ProcessRegistry.Get(c.PID())
		assert.True(t, ok)
		assert.IsType(t, &actor.ActorProcess{}, process, "the cell is a Proto.Actor actor")
		assert.Same(t, c, pinned.Current())
	}, failure, (*pinned.Cell).Stop)
	assert.Equal(t, []string{"boot", "supervise", "retire", "boot", "retire", "gone"}, s.events.Await(t, 6))
	_, ok := s.cell.System().ProcessRegistry.Get(s.cell.PID())
	assert.False(t, ok)
}

func TestAFailureBehindAStopDoesNotReviveTheActor(t *testing.T) {
	s := perform(t, func(c *pinned.Cell) {
		c.Stop()
		failure(c)
	})
	assert.Equal(t, []string{"boot", "supervise", "retire", "gone"}, s.events.Await(t, 4))
}
