//go:build unix

package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// An origin is what a pool's workers start from.
type origin struct {
	path, dir string
	stdout    *os.File   // nil if the program has closed it
	held      []*os.File // which must stay open for as long as workers start
}

func (o *origin) open() error {
	raw, err := os.Stdout.SyscallConn() // Fd could make it blocking
	if err == nil {
		_ = raw.Control(func(fd uintptr) { // which fails if it is closed
			if dup, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
				o.stdout = os.NewFile(uintptr(dup), "stdout")
				o.held = append(o.held, o.stdout)
			}
		})
	}
	if err = o.locate(); err != nil {
		o.close()
	}
	return err
}

func (o *origin) close() { closeAll(o.held) }

// prepare has cmd inherit files, and returns the workerMark that says so.
//
// A worker leads a process group of its own. A signal to the parent's group, such as
// Ctrl-C, then reaches neither it nor the programs that its tasks run, and the parent can
// end them all together.
func (o *origin) prepare(cmd *exec.Cmd, files []*os.File) (mark string, err error) {
	cmd.Path, cmd.Dir, cmd.ExtraFiles = o.path, o.dir, files[:len(files):len(files)]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if o.stdout != nil {
		cmd.Stdout = o.stdout
	}
	return "1", nil
}

// firstInherited is the descriptor of the first of a command's ExtraFiles.
const firstInherited = 3

// inherit returns the files that prepare passed on.
func inherit(string) (files []*os.File, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(firstInherited+memoryFile, &stat); err != nil || stat.Size != memorySize {
		return nil, errors.New("it has no memory to share")
	}
	for i := range inheritedFiles + lifelines {
		if unix.CloseOnExec(firstInherited + i); i < inheritedFiles {
			files = append(files, os.NewFile(uintptr(firstInherited+i), fmt.Sprint("cloister-", i)))
		}
	}
	return files, nil
}

// settle makes this worker like the others of its pool, and leaves signals to the parent.
func settle(umask *atomic.Uint64) {
	// A service manager sends these to every process. The parent decides what they mean,
	// and may want the running tasks finished. Unlike Ignore, Notify is not inherited by
	// the programs that tasks run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)

	takeName()

	// Reading the mask means replacing it, which is safe only this early in a process.
	umask.CompareAndSwap(0, uint64(unix.Umask(0o077))+1)
	unix.Umask(int(umask.Load() - 1))
}

func killGroup(leader int) { _ = unix.Kill(-leader, unix.SIGKILL) } // it may be empty

// endOwnFamily ends this worker, and the programs that it has started.
func endOwnFamily() { killGroup(os.Getpid()) }
