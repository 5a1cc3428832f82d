package mailbox_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
)

// A script is a Handler that records what happens to it. Each of its steps arrives at the worst
// moment: when the mailbox has given up looking, and still counts as scheduled.
type script struct {
	box     mailbox.Mailbox
	steps   []func(*mailbox.Mailbox)
	arrived atomic.Bool
	events  testutil.Trail[string]
}

func (s *script) Idle() {
	if len(s.steps) > 0 {
		s.arrived.Store(true)
		s.box.Wake()
	}
}

func (s *script) Receive() bool {
	if !s.arrived.Swap(false) {
		return false
	}
	step := s.steps[0]
	s.steps = s.steps[1:]
	s.box.Guard(func() { step(&s.box) }, s.box.Fail)
	return true
}

func (s *script) Ready() bool                 { return s.arrived.Load() }
func (s *script) Start(context.Context) error { s.events.Add("start"); return nil }
func (s *script) Supervise(mailbox.Failure)   { s.events.Add("supervise"); s.box.Restart(0) }
func (s *script) Stop(final bool)             { s.events.Add(fmt.Sprint("stop ", final)) }
func (s *script) Done()                       { s.events.Add("done") }
func (s *script) String() string              { return "script" }

// perform runs steps in every placement, and checks the events.
func perform(t *testing.T, want []string, steps ...func(*mailbox.Mailbox)) {
	for name, place := range map[string]func(*testing.T) mailbox.Placement{
		"own thread": func(t *testing.T) mailbox.Placement {
			require.NoError(t, osthread.Reserve(1))
			return mailbox.OwnThread(new(park.Spinner))
		},
		"shared thread": func(t *testing.T) mailbox.Placement {
			require.NoError(t, osthread.Reserve(1))
			thread := mailbox.StartShared(func() {})
			t.Cleanup(thread.Close)
			return thread
		},
		"own goroutine": func(*testing.T) mailbox.Placement { return mailbox.OwnGoroutine() },
		"unpinned":      func(*testing.T) mailbox.Placement { return mailbox.Unpinned },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{steps: steps}
				s.box.Init(s, place(t), mailbox.NewLabels("test", name), func(*supervision.RemoteException) {})
				s.box.Start()
				synctest.Wait()
				s.box.Restart(0) // none of which brings it back
				s.box.Stop()
				s.box.Wake()
				time.Sleep(time.Minute)
				assert.Equal(t, want, s.events.All())
			})
		})
	}
}

func TestAMessageThatArrivesAsTheTurnEndsIsHandled(t *testing.T) {
	perform(t, []string{"start", "supervise", "stop false", "start", "supervise", "stop false", "start", "stop true", "done"},
		func(m *mailbox.Mailbox) { assert.Same(t, m, mailbox.Current()) },
		func(*mailbox.Mailbox) { panic("boom") },
		func(*mailbox.Mailbox) { runtime.Goexit() },
		func(m *mailbox.Mailbox) { assert.Same(t, m, mailbox.Current()) },
		(*mailbox.Mailbox).Stop)
}

func TestAFailureBehindAStopDoesNotReviveTheMailbox(t *testing.T) {
	perform(t, []string{"start", "supervise", "stop true", "done"}, func(m *mailbox.Mailbox) {
		m.Stop()
		panic("boom")
	})
}

func TestAStopEndsABackoff(t *testing.T) {
	perform(t, []string{"start", "stop false", "stop true", "done"}, func(m *mailbox.Mailbox) { m.Restart(time.Second) })
}

func TestAHaltReachesLaterIncarnationsAndWork(t *testing.T) {
	perform(t, []string{"start", "stop false", "start", "stop true", "done"},
		func(m *mailbox.Mailbox) {
			m.Halt(io.EOF)
			m.Restart(0)
		},
		func(m *mailbox.Mailbox) {
			var work taskctx.Context
			work.Init(context.Background())
			m.Enter(&work)
			assert.Equal(t, []error{io.EOF, io.EOF}, []error{context.Cause(m.Context()), context.Cause(&work)})
		})
}
