package mailbox

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/supervision"
)

// messagesPerPass is the most messages that are handled between two passes of an event loop.
const messagesPerPass = 32

// An eventLoop is what a mailbox does in place of being idle. The mailbox stays in its turn, so
// senders find it scheduled, and interrupt the loop instead.
//
// No wake-up is lost: a sender adds its message and then reads waiting, while the turn sets
// waiting and then looks for messages. The user's wake counts even if it comes before the wait.
type eventLoop struct {
	wait    func(context.Context)
	shared  *SharedThread // nil on a thread of the mailbox's own
	waiting atomic.Bool
	handled int // messages since the last pass

	mu   sync.Mutex // guards wake, and is held during its call
	wake func()     // nil once the incarnation has ended
}

// SetEventLoop has this incarnation call wait whenever it has nothing else to do, and others call
// wake to end that. It is called in the mailbox's turn.
func (m *Mailbox) SetEventLoop(wait func(context.Context), wake func()) error {
	l := &eventLoop{wait: wait, wake: func() {
		fault.Run(wake, func(ex *supervision.RemoteException) { m.reporter.Report("the wake function of an event loop", ex) })
	}}
	l.shared, _ = m.placement.(*SharedThread)
	switch {
	case !m.Pinned():
		return errors.New("an event loop needs a thread; leave out WithoutPinning")
	case m.life.Load().Returned():
		return errors.New("it is too late for an event loop, since the actor is stopping or restarting")
	case !m.loop().CompareAndSwap(nil, l):
		return errors.New("the thread has an event loop already, and can block in only one")
	}
	m.signals.Or(hasLoop)
	return nil
}

func (m *Mailbox) looping() bool { return m.signals.Load()&hasLoop != 0 }

// loop returns where the thread of a pinned mailbox keeps its event loop.
func (m *Mailbox) loop() *atomic.Pointer[eventLoop] {
	if t, ok := m.placement.(*SharedThread); ok {
		return &t.loop
	}
	return &m.placement.(*dedicated).loop
}

// interrupt ends the wait of l, which may be nil.
func (l *eventLoop) interrupt() {
	if l != nil && l.waiting.Load() && l.waiting.Swap(false) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.wake != nil {
			l.wake()
		}
	}
}

// stepLoop handles a message or makes one pass of the loop, and reports whether a neighbour
// wants the thread.
func (m *Mailbox) stepLoop() (turnOver bool) {
	l := m.loop().Load()
	if l.handled < messagesPerPass && m.handler.Receive() {
		l.handled++
		return false
	}
	wanted := func() bool { return l.shared != nil && l.shared.ready.HasItem() }
	l.handled = 0
	if l.waiting.Store(true); m.Ready() || wanted() {
		l.interrupt() // the pass then handles only the events that are due
	} else {
		m.current.Store(nil)
		m.handler.Idle()
	}
	defer l.waiting.Store(false)
	m.Guard(func() { l.wait(m.Context()) }, m.Fail)
	return wanted()
}

// endLoop returns when wake is not running, and never will again.
func (m *Mailbox) endLoop() {
	if !m.looping() {
		return
	}
	m.signals.And(^hasLoop)
	l := m.loop().Swap(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wake = nil
}
