package mailbox

import (
	"sync"

	"github.com/cloister-go/cloister/internal/park"
)

// Unpinned is the Placement of mailboxes that have a goroutine only while they have
// something to do.
var Unpinned Placement = unpinned{}

type unpinned struct{}

const (
	// longestTurn is how many messages a mailbox handles while others wait for its runner.
	longestTurn = 256
	// mostStolen bounds the time for which a thief holds a runner's lock.
	mostStolen = 256
)

// A runner is a goroutine that gives turns to unpinned mailboxes, while any is due.
//
// Starting a goroutine costs more than a small message. So a mailbox that is woken by a
// handler joins the queue of that handler's runner, and usually has its turn there a moment
// later. But the handler may block, or run for long, and must hold up nobody.
//
// Invariant: while the queue is not empty, a thief has been started and has yet to look.
//
// A thief is a new runner that begins with half of the queue. Go's scheduler runs it as soon
// as this runner blocks or another processor is free, which is just when a goroutine for
// each mailbox would have run. Until then the one thief covers every wake-up.
type runner struct {
	host
	main func() // r.serve, which a go statement would allocate each time

	mu          sync.Mutex // guards the rest
	first, last *Mailbox
	queued      int
	covered     bool // a thief is on its way
	idleState
}

func (u unpinned) start(m *Mailbox) { u.schedule(m) }

func (unpinned) schedule(m *Mailbox) {
	r, ok := park.Runner().(*runner)
	if !ok {
		if r = assign(m, m, 1); r != nil {
			go r.main()
		}
		return
	}
	r.mu.Lock()
	if r.queued++; r.first == nil {
		r.first = m
	} else {
		r.last.next = m
	}
	r.last = m
	r.unlock()
}

// unlock restores the invariant.
func (r *runner) unlock() {
	exposed := r.first != nil && !r.covered
	if exposed {
		r.covered = true
	}
	r.mu.Unlock()
	if exposed {
		go r.steal()
	}
}

// take removes the first n mailboxes, which stay linked to each other. mu is held.
func (r *runner) take(n int) (first, last *Mailbox) {
	first, last = r.first, r.first
	for range n - 1 {
		last = last.next
	}
	if r.first, last.next = last.next, nil; r.first == nil {
		r.last = nil
	}
	r.queued -= n
	return first, last
}

func (r *runner) steal() {
	r.mu.Lock()
	r.covered = false
	if r.first == nil {
		r.mu.Unlock()
		return
	}
	n := min((r.queued+1)/2, mostStolen)
	first, last := r.take(n)
	r.unlock()
	if thief := assign(first, last, n); thief != nil {
		thief.serve()
	}
}

// serve ends early if a handler calls runtime.Goexit, and the thief then takes over.
func (r *runner) serve() {
	r.slot.Enter()
	defer r.slot.Leave()
	var wake chan bool
	for stack := stackAddress(); ; {
		if r.mu.Lock(); r.first != nil {
			m, _ := r.take(1)
			r.unlock()
			m.turn(&r.host)
		} else if wake = r.rest(wake, stackAddress() != stack); wake == nil || !<-wake {
			return
		}
	}
}

func (unpinned) turnOver(handled int) bool { return handled == longestTurn }
func (unpinned) fresh() bool               { return true }
func (unpinned) release(m *Mailbox)        { m.handler.Done() }
func (unpinned) spin(*Mailbox) bool        { return false }
func (unpinned) spinner() *park.Spinner    { return nil }

// WakeTogether calls fn, which wakes many mailboxes. Those that are unpinned share goroutines, as
// they do when a handler wakes them: the caller acts as a runner whose thieves do all the work.
func WakeTogether(fn func()) {
	if park.Current() == nil && park.Runner() == nil {
		r := new(runner)
		r.slot.Runner = r
		r.slot.Enter()
		defer r.slot.Leave()
	}
	fn()
}
