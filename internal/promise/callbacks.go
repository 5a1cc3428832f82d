package promise

// callbacks are a promise's functions to call, in the order attached. They run
// one after another on a goroutine that exists only while some are due.
type callbacks struct {
	due     []func()
	running bool
}

// OnDone calls fn, which must not panic, once the outcome is set. It never runs
// on the caller's goroutine or on the one that sets the outcome.
func (c *Core) OnDone(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cb := &c.ensureExtra().callbacks
	cb.due = append(cb.due, fn)
	if !c.watch() {
		cb.start(c)
	}
}

// start is called with c.mu held.
func (cb *callbacks) start(c *Core) {
	if !cb.running && len(cb.due) > 0 {
		cb.running = true
		go cb.run(c)
	}
}

func (cb *callbacks) run(c *Core) {
	// A callback that calls runtime.Goexit takes this goroutine with it, so the
	// rest may need another.
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		cb.running = false
		cb.start(c)
	}()
	for fn := cb.next(c); fn != nil; fn = cb.next(c) {
		fn()
	}
}

func (cb *callbacks) next(c *Core) (fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(cb.due) > 0 {
		fn, cb.due[0], cb.due = cb.due[0], nil, cb.due[1:]
	}
	return fn
}
