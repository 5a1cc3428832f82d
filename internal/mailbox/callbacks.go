package mailbox

import (
	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/supervision"
)

// A Poster is the Handler of an actor, which runs its futures' callbacks in its own turn.
type Poster interface {
	// PostTask has fn called in the turn, after the messages that are waiting.
	PostTask(fn func())
}

// Turn returns the actor's callbacks, as await.TurnOf describes.
func (m *Mailbox) Turn(create bool) *await.Turn {
	if m.resources != nil && m.callbacks != nil {
		return m.callbacks
	}
	if _, ok := m.handler.(Poster); !ok || !create {
		return nil
	}
	m.ensureResources()
	m.callbacks = await.NewTurn(callbackRunner{m})
	return m.callbacks
}

// A callbackRunner is a mailbox as an await.Actor.
type callbackRunner struct{ *Mailbox }

func (r callbackRunner) Post(fn func())    { r.handler.(Poster).PostTask(fn) }
func (r callbackRunner) Interrupted() bool { return r.failure != nil || r.Signaled() }

func (r callbackRunner) Run(fn func(), caught func(*supervision.RemoteException)) {
	r.Guard(fn, func(ex *supervision.RemoteException) {
		r.Fail(ex)
		caught(ex)
	})
}

// bequeathCallbacks finds an heir for those that are left when the actor has stopped for good.
func (m *Mailbox) bequeathCallbacks() {
	if turn := m.Turn(false); turn != nil {
		h := heir{&await.Callbacks{Goroutine: await.NewGoroutine("a callback of " + m.String())}, m.reporter}
		h.Inherited, m.resources = turn, nil
		turn.MoveTo(h)
	}
}

// An heir is an await.Actor that runs callbacks one at a time, as the actor did, on an ordinary goroutine.
type heir struct {
	*await.Callbacks
	reporter fault.Reporter
}

func (h heir) Post(fn func())  { h.Link(fn).Waker.Wake() }
func (heir) Interrupted() bool { return false }

func (h heir) Run(fn func(), caught func(*supervision.RemoteException)) {
	fault.Run(fn, func(ex *supervision.RemoteException) {
		h.reporter.Report(h.String(), ex)
		caught(ex)
	})
}
