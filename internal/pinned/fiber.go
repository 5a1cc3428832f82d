package pinned

import "iter"

// A fiber is a second stack on a shared thread. While one cell's handler waits,
// its neighbours take their turns on fibers, so that any of them can wait too
// and each goes on as soon as its own wait ends. Running them on top of the
// waiting handler instead would hang whenever one of them asked it something.
//
// Fibers are iter.Pull coroutines, which stay on the thread that made them. The
// runtime insists that the thread's LockOSThread count be the same at every
// switch, so a fiber exists only for one turn, and only when a cell waits.
type fiber struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
}

// Suspend implements wait.Sharer.
func (c *Cell) Suspend(done func() bool) {
	for {
		c.scheduled.Store(false)
		over := done()
		// If the swap fails we are in the ready queue, and have to use that turn.
		if !over || !c.scheduled.CompareAndSwap(false, true) {
			c.giveWay()
		}
		if over {
			return
		}
	}
}

// giveWay runs the neighbours until c's next turn.
func (c *Cell) giveWay() {
	t := c.thread
	exiting := t.exiting
	t.exiting = nil
	if c.fiber != nil {
		c.fiber.yield(struct{}{})
	} else {
		for other := t.next(); other != c; other = t.next() {
			t.resume(other)
		}
	}
	t.exiting, t.labels = exiting, nil
	t.enter(c)
}

// resume gives c a turn on its fiber, a new one unless it is waiting on one.
func (t *Thread) resume(c *Cell) {
	if c.fiber == nil {
		f := new(fiber)
		f.next, f.stop = iter.Pull(func(yield func(struct{}) bool) {
			f.yield = yield
			f.run(c)
		})
		c.fiber = f
	}
	t.labels = nil // labels belong to the goroutine, and a fiber is another
	c.fiber.next()
	t.labels = nil
}

func (f *fiber) run(c *Cell) {
	finished := false
	defer func() {
		c.fiber = nil
		if !finished {
			// A Goexit would pass from the fiber to the stack that resumed it, where
			// a neighbour may be waiting. It is held here until the thread ends.
			t := c.thread
			t.exiting, t.dead = nil, append(t.dead, f)
			f.yield(struct{}{})
		}
	}()
	c.turn()
	finished = true
}
