//go:build unix && !linux

package process

import (
	"errors"
	"os"
	"os/exec"
)

func (o *origin) locate() (err error) {
	if o.path, err = os.Executable(); err == nil {
		o.dir, err = os.Getwd()
	}
	return err
}

// takeName has nothing to do: a worker is started by the name of the program.
func takeName() {}

// scratchFile returns a private file that has no name.
func scratchFile() (*os.File, error) {
	f, err := os.CreateTemp("", "cloister")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// A family is a worker and the programs that it starts: its process group. When the parent
// dies the worker ends them. If it is stopped, the system first continues it, as it does
// every process group that is orphaned.
type family struct{}

const lifelines = 0

func (family) start(cmd *exec.Cmd) error { return cmd.Start() }

// end is called when the worker has exited. It kills the rest of the family if asked to.
func (family) end(worker *os.Process, kill bool) {
	if kill {
		killGroup(worker.Pid)
	}
}
