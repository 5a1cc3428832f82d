package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// workerMark is in the environment of a worker process until its packages are initialised.
// Its value lists the descriptors that the worker inherits.
const workerMark = "CLOISTER_WORKER"

// inherited is the order of those descriptors.
const (
	memoryFile = iota
	workerBell // which the worker listens to
	poolBell
	controlPipe
	inheritedFiles
)

// outputDelay bounds the wait for a dead worker's last output, in case a program that it
// started holds the pipe open.
const outputDelay = time.Second

// A child is a worker process, as its parent sees it.
type child struct {
	cmd     *exec.Cmd
	family  family
	memory  *memory
	bell    bell
	control *os.File
	output  tail

	rang      atomic.Bool   // its bell has been heard
	dismissed atomic.Bool   // it has been asked to exit
	exited    chan struct{} // closed once it has, and its output is complete
	files     []*os.File    // this side's ends of the pipes
}

// start starts a worker process. wake is called whenever it rings the bell.
func (b *Backend) start(wake func()) (_ *child, err error) {
	c := &child{exited: make(chan struct{}), output: tail{echo: b.stderr}}
	var theirs []*os.File
	defer func() {
		closeAll(theirs)
		if err != nil {
			c.release()
		}
	}()
	file, err := scratchFile()
	if err != nil {
		return nil, err
	}
	theirs = append(theirs, file)
	if err := file.Truncate(memorySize); err != nil {
		return nil, err
	}
	if c.memory, err = mapMemory(file); err != nil {
		return nil, err
	}
	c.memory.identity.Store(b.identity)
	c.memory.umask.Store(b.umask.Load())
	c.memory.next.Store(1)

	// The two bells and the control pipe, in the order above, and then standard error.
	for _, workerReads := range []bool{true, false, true, false} {
		our, their, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		if workerReads {
			our, their = their, our
		}
		c.files, theirs = append(c.files, our), append(theirs, their)
	}
	c.bell, c.control = bell{c.files[0]}, c.files[2]
	ringing, stderr := c.files[1], c.files[3]

	c.cmd = &exec.Cmd{Args: b.args, Stderr: theirs[inheritedFiles]}
	mark, err := b.origin.prepare(c.cmd, theirs[:inheritedFiles])
	if err != nil {
		return nil, err
	}
	c.cmd.Env = append(slices.Clip(b.env), workerMark+"="+mark)
	if err := c.family.start(c.cmd); err != nil {
		return nil, err
	}
	go c.listen(ringing, wake)
	go c.reap(stderr)
	return c, nil
}

// startError explains why a process could not be started.
func startError(err error) error {
	advice := ""
	switch {
	case errors.Is(err, syscall.EMFILE):
		advice = "; each worker takes up to six descriptors, so use fewer workers or raise the limit on open files (ulimit -n, LimitNOFILE)"
	case errors.Is(err, syscall.EAGAIN):
		advice = "; use fewer workers or raise the limit on processes (ulimit -u, TasksMax)"
	}
	return fmt.Errorf("remote: a worker process did not start: %w%s", err, advice)
}

func (c *child) listen(ringing *os.File, wake func()) {
	for buf := make([]byte, 64); ; wake() {
		if _, err := ringing.Read(buf); err != nil {
			return
		}
		c.rang.Store(true)
	}
}

// reap waits for the process to exit. Unless it left in good order, the programs that it
// started end with it.
func (c *child) reap(stderr *os.File) {
	defer close(c.exited)
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&c.output, stderr) // until the pipe is closed, at either end
	}()
	_ = c.cmd.Wait() // ProcessState tells how it ended
	state := c.cmd.ProcessState
	c.family.end(c.cmd.Process, !c.dismissed.Load() || state != nil && !state.Success())
	select {
	case <-copied:
	case <-time.After(outputDelay):
	}
}

// kill ends the process, and waits for that.
func (c *child) kill() {
	c.dismissed.Store(false)
	_ = c.cmd.Process.Kill() // it may have ended already
	<-c.exited
}

// release frees what is left of a process that has exited, or never started.
func (c *child) release() {
	closeAll(c.files)
	if c.memory != nil {
		c.memory.close()
	}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close() // nothing was written that could be lost
	}
}
