package actor

import (
	"container/heap"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/park"
)

// timers are those that will send to one actor. They share one clock, since the functions of
// separate time.Timers run on separate goroutines, in any order.
type timers struct {
	mu      sync.Mutex // guards the rest
	pending timerHeap
	serial  uint64
	clock   *time.Timer
	closed  bool
}

// ensureTimers returns nil if the actor has stopped.
func (n *node) ensureTimers() *timers {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sealed {
		return nil
	}
	r := n.more()
	if r.timers == nil {
		r.timers = new(timers)
	}
	return r.timers
}

func (n *node) endTimers() {
	var ts *timers
	n.mu.Lock()
	if n.rare != nil {
		ts = n.rare.timers
	}
	n.mu.Unlock()
	ts.close()
}

// add reports false if t or its target has ended.
func (ts *timers) add(t *timer) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.closed || t.over.Load() || t.setterEnded() {
		return false
	}
	ts.serial++
	t.serial = ts.serial
	if heap.Push(&ts.pending, t); t.index == 0 {
		ts.setClock()
	}
	return true
}

// remove reports whether t was there. Nil has none.
func (ts *timers) remove(t *timer) bool {
	if ts == nil {
		return false
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.index < 0 {
		return false
	}
	if heap.Remove(&ts.pending, t.index); len(ts.pending) == 0 {
		ts.setClock()
	}
	return true
}

// setClock is called with mu held.
func (ts *timers) setClock() {
	switch {
	case len(ts.pending) == 0:
		ts.pending = nil
		if ts.clock != nil {
			ts.clock.Stop()
		}
	case ts.clock == nil:
		ts.clock = time.AfterFunc(ts.pending[0].due-park.Now(), ts.fire)
	default:
		ts.clock.Reset(ts.pending[0].due - park.Now())
	}
}

func (ts *timers) fire() {
	var ended []*timer
	ts.mu.Lock()
	for now := park.Now(); len(ts.pending) > 0 && ts.pending[0].due <= now; {
		if t := heap.Pop(&ts.pending).(*timer); t.setterEnded() || !t.send() {
			ended = append(ended, t)
		} else if t.interval == 0 {
			t.unhookSetter()
		}
	}
	ts.setClock()
	ts.mu.Unlock()
	for _, t := range ended {
		t.release()
	}
}

// close ends every timer. Nil has none.
func (ts *timers) close() {
	if ts == nil {
		return
	}
	ts.mu.Lock()
	ended := ts.pending
	for _, t := range ended {
		t.index = -1
	}
	ts.closed, ts.pending = true, nil
	ts.setClock()
	ts.mu.Unlock()
	for _, t := range ended {
		t.release()
	}
}

// A timerHeap has the timer that is due first on top.
type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].serial < h[j].serial
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	t.index, *h = len(*h), append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	t.index, (*h)[last], *h = -1, nil, (*h)[:last]
	return t
}
