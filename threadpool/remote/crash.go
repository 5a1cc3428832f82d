package remote

import (
	"fmt"
	"os"
	"regexp"
	"sync"

	"github.com/cloister-go/cloister/supervision"
)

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

var lastWords = regexp.MustCompile(`(?m)^(?:fatal error: |panic: |SIG[A-Z]+: |cloister worker: ).*`)

// crash describes a process that has exited. killedFor is nil unless the pool killed it.
func (p *process) crash(killedFor error) *supervision.RemoteException {
	state := p.cmd.ProcessState // nil if the program ignores SIGCHLD, or reaps children itself
	c := &Crash{PID: p.cmd.Process.Pid, ExitCode: state.ExitCode(), Status: "an unknown status", Output: p.output.String()}
	if state != nil {
		c.Status = state.String()
	}
	if killedFor != nil {
		c.Reason = "the pool killed it: " + killedFor.Error()
	} else if lines := lastWords.FindAllString(c.Output, -1); len(lines) > 0 {
		c.Reason = lines[len(lines)-1]
	}
	return supervision.NewRemoteException(fmt.Sprintf("%T", c), c.Error(), c.Output, c)
}

// tailSize is enough for the runtime's report of a crash.
const tailSize = 128 << 10

// A tail passes output on to standard error, and keeps the end of it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	_, _ = os.Stderr.Write(p) // the worker goes on even if nobody is listening
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*tailSize {
		t.text = append(t.text[:0], t.text[len(t.text)-tailSize:]...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text[max(len(t.text)-tailSize, 0):])
}
