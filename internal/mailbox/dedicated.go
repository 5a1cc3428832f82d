package mailbox

import (
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
)

// dedicated is a goroutine that serves one mailbox, on a thread of its own if it is pinned.
type dedicated struct {
	host
	mailbox *Mailbox
	pinned  bool
	spins   *park.Spinner
	turns   chan struct{} // holds the one turn that can be due
	loop    atomic.Pointer[eventLoop]

	used    bool // user code has run on this thread
	leaving bool // the goroutine is to end
}

// OwnThread places a mailbox on a new OS thread, and on another at each restart. The caller
// has reserved one with osthread.Reserve. An idle mailbox spins as spins says, or for nil
// not at all.
func OwnThread(spins *park.Spinner) Placement {
	return &dedicated{pinned: true, spins: spins, turns: make(chan struct{}, 1)}
}

// OwnGoroutine places a mailbox on a goroutine, which keeps its grown stack while idle.
func OwnGoroutine() Placement { return &dedicated{turns: make(chan struct{}, 1)} }

func (d *dedicated) start(m *Mailbox) {
	d.mailbox = m
	d.schedule(m)
	d.launch()
}

func (d *dedicated) launch() {
	d.used, d.leaving, d.labels = false, false, nil
	if d.pinned {
		osthread.Go(d.main)
	} else {
		go d.main()
	}
}

// main serves the mailbox until it stops or needs a fresh thread.
//
// User code can call runtime.Goexit, which nothing cancels. A thread would die with the
// goroutine, but the locals must be closed on it, and the actor may resume there. So the
// loop goes on in the deferred call, on fibers, which contain any further Goexit.
func (d *dedicated) main() {
	d.slot.Enter()
	if d.pinned {
		d.slot.EnterThread()
		holdThread() // for good, since it ends with this goroutine
	}
	defer func() {
		if bug := recover(); bug != nil {
			panic(bug) // user code's panics never get this far
		}
		for d.pinned && !d.leaving {
			d.labels = nil
			newFiber(&d.slot, readLocks(), func(*fiber) { d.serve() }).resume()
		}
		d.leave()
	}()
	d.serve()
}

func (d *dedicated) serve() {
	for !d.leaving {
		<-d.turns
		d.mailbox.turn(&d.host)
	}
}

func (d *dedicated) leave() {
	d.slot.Leave()
	if d.pinned {
		d.slot.LeaveThread()
	}
	if d.mailbox.phase != stopped {
		d.launch()
		return
	}
	if d.pinned {
		osthread.Release(1)
	}
	d.mailbox.handler.Done()
}

func (d *dedicated) fresh() bool {
	d.leaving, d.used = d.pinned && d.used, true
	return !d.leaving
}

func (d *dedicated) schedule(*Mailbox)      { d.turns <- struct{}{} }
func (d *dedicated) turnOver(int) bool      { return false }
func (d *dedicated) release(*Mailbox)       { d.leaving = true }
func (d *dedicated) spin(m *Mailbox) bool   { return d.spins.Spin(m) }
func (d *dedicated) spinner() *park.Spinner { return d.spins }

// Pinned reports whether the mailbox runs on a locked thread.
func (m *Mailbox) Pinned() bool {
	if d, ok := m.placement.(*dedicated); ok {
		return d.pinned
	}
	return m.placement != Unpinned
}
