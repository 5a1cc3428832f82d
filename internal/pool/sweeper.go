package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/park"
)

// sweepDelay is how long a task can be queued before its context is watched.
const sweepDelay = 500 * time.Microsecond

// A sweeper withdraws queued tasks whose context ends. Watching a context costs more than a
// whole small task, and most tasks start long before theirs could end, so only those that a
// timer finds still queued are watched.
//
// A submitter pushes and then arms the timer unless it is armed; the sweep disarms it and
// then looks at the queue. So no task is missed.
type sweeper struct {
	armed atomic.Bool
	mu    sync.Mutex // guards from
	from  int64      // the queue position that the last sweep reached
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
	var entries []entry
	entries, s.from = e.queue.Since(s.from)
	for _, entry := range entries {
		t, ok := entry.(job)
		if !ok || !t.Unstarted() {
			continue
		}
		if origin := t.base().ctx.Origin(); origin.Done() != nil {
			stop := context.AfterFunc(origin, func() { withdraw(t, park.Reason(origin)) })
			t.outcome().Notify(&park.Link{Waker: park.WakerFunc(func() { stop() })})
		}
	}
}
