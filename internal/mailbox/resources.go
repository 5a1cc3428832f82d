package mailbox

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/supervision"
)

// ErrStopped is actor.ErrStopped.
var ErrStopped = errors.New("actor: stopped")

// resources are what an incarnation holds and has to give up when it ends. Most have none.
type resources struct {
	locals []local // in order of creation
	states []*resolver.Ownership
	closed map[any]int // how often each key's value has been closed

	callbacks *await.Turn
	lastPanic *supervision.RemoteException
}

type local struct {
	key   any
	value io.Closer
}

func (m *Mailbox) ensureResources() {
	if m.resources == nil {
		m.resources = new(resources)
	}
}

// Local returns the value stored under key, or nil.
func (m *Mailbox) Local(key any) io.Closer {
	m.ensureResources()
	for _, l := range m.locals {
		if l.key == key {
			return l.value
		}
	}
	return nil
}

// AddLocal stores a value under a key that has none.
func (m *Mailbox) AddLocal(key any, value io.Closer) {
	m.ensureResources()
	m.locals = append(m.locals, local{key, value})
}

// LocalSpent reports whether key is to get no new value. One local's Close may bring back
// another, but only once, or two that use each other would never be done.
func (m *Mailbox) LocalSpent(key any) bool { return m.resources != nil && m.closed[key] > 1 }

// LastPanic returns the latest panic of this incarnation since it first used a local, or nil.
func (m *Mailbox) LastPanic() *supervision.RemoteException {
	if m.resources == nil {
		return nil
	}
	return m.lastPanic
}

// Adopt makes the incarnation answer for a State that has moved to it.
func (m *Mailbox) Adopt(o *resolver.Ownership) {
	m.ensureResources()
	if len(m.states) == cap(m.states) {
		m.states = slices.DeleteFunc(m.states, (*resolver.Ownership).Discharged)
		m.states = slices.Grow(m.states, len(m.states)) // so that the next sweep is as far off
	}
	m.states = append(m.states, o)
}

// HasPending reports whether a callback has yet to run, or a State to be used.
func (m *Mailbox) HasPending() bool {
	return m.resources != nil && (m.callbacks != nil && m.callbacks.HasPending() ||
		slices.ContainsFunc(m.states, func(o *resolver.Ownership) bool { return !o.Discharged() }))
}

// CloseResources closes the locals, newest first, and then abandons the States and drops the
// callbacks, other than those that last.
func (m *Mailbox) CloseResources() {
	if m.resources == nil {
		return
	}
	for len(m.locals) > 0 {
		last := m.locals[len(m.locals)-1]
		m.locals = m.locals[:len(m.locals)-1]
		if m.closed == nil {
			m.closed = map[any]int{}
		}
		m.closed[last.key]++
		m.Guard(func() {
			if err := last.value.Close(); err != nil {
				slog.Error("cloister: closing a Local failed", "in", m.String(), "error", err)
			}
		}, nil)
	}
	if m.callbacks != nil {
		m.callbacks.EndInstance(fmt.Errorf("%w: %s stopped or restarted before its callback could run", ErrStopped, m))
	}
	for _, o := range m.states {
		o.HolderEnded(m.describeEnd)
	}
	if turn := m.callbacks; turn != nil && turn.HasPending() {
		m.resources = &resources{callbacks: turn}
	} else {
		m.resources = nil
	}
}

func (m *Mailbox) describeEnd() string {
	if m.lastPanic != nil {
		return fmt.Sprintf("%s has stopped or restarted (its last panic: %v)", m, m.lastPanic)
	}
	return m.String() + " has stopped or restarted"
}
