package threadpool

// Stats is a snapshot of a pool. Each item of a Map or Stream is one task.
//
// The states add up: Accepted is Pending + Running + Completed, and Completed is
// Succeeded + Failed + Canceled. A task is counted before its waiter wakes.
type Stats struct {
	Workers  int
	Accepted int64

	// Pending tasks have not started. The items of a Map, and tasks submitted by
	// the pool's own tasks, can take this past the queue size.
	Pending int
	// Running tasks have started and have no outcome. One that waits for a nested
	// task is still running.
	Running int
	// Completed tasks have their outcome.
	Completed int64

	Succeeded int64 // returned a value
	Failed    int64 // returned an error, or panicked
	Canceled  int64 // never started, or had their future canceled while they ran

	Panics   int64 // tasks that panicked or called runtime.Goexit
	Restarts int64 // of workers, after a failure or a failed boot; a worker process outlives a panic
	Retired  int64 // workers replaced by [Retire], or at a limit such as [WithMaxTasks]

	// Stuck is how many workers are running a task whose context has ended, and have been for
	// 100 ms or more. The task may have its outcome already. Workers that [WithTaskTimeout] has
	// written off are included.
	Stuck int
}

// Stats returns a snapshot of the pool.
func (p *Pool) Stats() Stats {
	if e := p.engine(); e != nil {
		return Stats(e.Stats())
	}
	return Stats{}
}

// Workers returns the number of workers.
func (p *Pool) Workers() int { return p.Stats().Workers }

// Pending returns the number of tasks that have not started.
func (p *Pool) Pending() int { return p.Stats().Pending }

// Running returns the number of tasks that have started and have no outcome.
func (p *Pool) Running() int { return p.Stats().Running }

// Completed returns the number of tasks that have their outcome, of whatever
// kind. It never decreases.
func (p *Pool) Completed() int64 { return p.Stats().Completed }
