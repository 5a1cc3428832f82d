package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/wait"
)

// sweepDelay is how long a task can be queued before its context is watched.
const sweepDelay = 500 * time.Microsecond

// A sweeper withdraws queued tasks whose context ends. Watching a context costs
// more than a whole small task, and most tasks start long before theirs could
// end, so only those that a timer finds still queued are watched.
//
// A submitter pushes and then arms the timer unless it is armed; the sweep
// disarms it and then looks at the queue. So no task is missed.
type sweeper struct {
	armed atomic.Bool
	mu    sync.Mutex // guards from
	from  uint64     // the queue position that the last sweep reached
}

func (e *Engine) armSweeper() {
	if s := &e.sweeper; !s.armed.Load() && s.armed.CompareAndSwap(false, true) {
		time.AfterFunc(sweepDelay, e.sweep)
	}
}

func (e *Engine) sweep() {
	s := &e.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed.Store(false)
	jobs, next := e.Queue.Since(s.from)
	s.from = next
	for _, job := range jobs {
		if t, ok := job.(Task); ok && t.Core().Unstarted() && t.Origin().Done() != nil {
			t.Core().Release(context.AfterFunc(t.Origin(), func() { e.Withdraw(t, wait.Reason(t.Origin())) }))
		}
	}
}
