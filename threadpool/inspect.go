package threadpool

import "time"

// A WorkerState says what a worker is doing.
type WorkerState string

// The states of a worker.
const (
	WorkerStarting  WorkerState = "starting"  // it is booting, or waits to try again
	WorkerIdle      WorkerState = "idle"      // it has no task
	WorkerRunning   WorkerState = "running"   // it has one
	WorkerStuck     WorkerState = "stuck"     // its task's context has ended, and the task goes on
	WorkerAbandoned WorkerState = "abandoned" // it was stuck, and [WithTaskTimeout] has written it off
)

// WorkerInfo describes one worker. In a pool of nodes it describes one node, and the task that
// started last there.
type WorkerInfo struct {
	// ID is its number in reports. A restart keeps that, and a Reload does not.
	ID int
	// SystemID is the operating system's id of its thread or process, or 0 if it has none.
	SystemID uint64
	State    WorkerState
	// Task is the name of the function that it is running, and Since is when that started. A
	// task that runs nested in another is not shown.
	Task  string
	Since time.Time
	// Leaving is true if it will stop after this task.
	Leaving bool
}

// Inspect describes each worker, oldest first. Those that are on their way in or out are
// included, so there can be more than [Pool.Workers]. It waits for none of them.
func (p *Pool) Inspect() (workers []WorkerInfo) {
	if e := p.engine(); e != nil {
		for _, w := range e.Inspect() {
			workers = append(workers, WorkerInfo{w.ID, w.SystemID, WorkerState(w.State), w.Task, w.Since, w.Leaving})
		}
	}
	return workers
}
