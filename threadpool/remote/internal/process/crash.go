package process

import (
	"fmt"
	"os"
	"regexp"
	"sync"

	"github.com/cloister-go/cloister/supervision"
)

// An Exit is how a worker process ended. It has the fields of remote.Crash.
type Exit struct {
	PID      int
	ExitCode int
	Status   string
	Reason   string
	Output   string
}

var lastWords = regexp.MustCompile(`(?m)^(?:fatal error: |panic: |SIG[A-Z]+: |cloister worker: ).*`)

// crash describes a process that has exited. killedFor is nil unless the pool killed it.
func (c *conn) crash(killedFor error) *supervision.RemoteException {
	state := c.cmd.ProcessState // nil if the program ignores SIGCHLD, or reaps children itself
	exit := Exit{PID: c.cmd.Process.Pid, ExitCode: state.ExitCode(), Status: "an unknown status", Output: c.output.String()}
	if state != nil {
		exit.Status = state.String()
	}
	if killedFor != nil {
		exit.Reason = "the pool killed it: " + killedFor.Error()
	} else if lines := lastWords.FindAllString(exit.Output, -1); len(lines) > 0 {
		exit.Reason = lines[len(lines)-1]
	}
	err := c.backend.crash(exit)
	return supervision.NewRemoteException(fmt.Sprintf("%T", err), err.Error(), exit.Output, err)
}

// tailSize is enough for the runtime's report of a crash.
const tailSize = 128 << 10

// A tail passes output on to standard error, and keeps the end of it.
type tail struct {
	echo *os.File
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	_, _ = t.echo.Write(p) // the worker goes on even if nobody is listening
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
