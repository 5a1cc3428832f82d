package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// locate finds this very executable and directory, even if they are later renamed or replaced.
func (o *origin) locate() error {
	fd, err := unix.Open(".", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: ".", Err: err}
	}
	o.held = append(o.held, os.NewFile(uintptr(fd), "."))
	o.path, o.dir = "/proc/self/exe", fmt.Sprint("/proc/self/fd/", fd)
	return nil
}

// takeName has ps and the system's log show the program's name for a worker, and not "exe".
func takeName() {
	if name, err := os.ReadFile(fmt.Sprint("/proc/", os.Getppid(), "/comm")); err == nil {
		_ = os.WriteFile("/proc/self/comm", bytes.TrimSpace(name), 0) // it is only a label
	}
}

// scratchFile returns a file that exists only in memory.
func scratchFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("cloister", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "memory"), nil
}

// A family is a worker and the programs that it starts: its process group.
//
// The worker holds the reading end of a pipe that nothing is written to, set up so that
// the kernel kills the group when the other end closes. That ends them when the parent
// dies, even if the worker is frozen. Pdeathsig would reach only the worker, and would tie
// it to one of the parent's threads.
type family struct{ lifeline *os.File }

// lifelines is how many more descriptors a worker inherits for that.
const lifelines = 1

func (f *family) start(cmd *exec.Cmd) error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll([]*os.File{theirs})
	f.lifeline, cmd.ExtraFiles = ours, append(cmd.ExtraFiles, theirs)
	if err := cmd.Start(); err != nil {
		return errors.Join(err, ours.Close())
	}
	// Where a sandbox refuses this, a worker that is not frozen still ends by itself.
	for _, set := range [][2]int{{unix.F_SETOWN, -cmd.Process.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(theirs.Fd(), set[0], set[1]); err != nil {
			break
		}
	}
	return nil
}

// end is called when the worker has exited. It kills the rest of the family if asked to.
func (f *family) end(worker *os.Process, kill bool) {
	if kill {
		killGroup(worker.Pid)
	}
	closeAll([]*os.File{f.lifeline})
}
