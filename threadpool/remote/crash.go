package remote

import "fmt"

// A Crash is how a worker process ended. It is the value of the RemoteException that
// its task fails with, so errors.As finds it.
type Crash struct {
	PID      int
	ExitCode int    // -1 if a signal ended it, or it is not known
	Status   string // such as "exit status 2" or "signal: killed"
	Reason   string // the Go runtime's last words, or why the pool killed it; may be empty
	Output   string // the end of what it wrote to standard error
}

func (c *Crash) Error() string {
	text := fmt.Sprintf("worker process %d ended with %s", c.PID, c.Status)
	if c.Reason != "" {
		text += ": " + c.Reason
	}
	return text
}
