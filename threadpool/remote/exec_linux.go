package remote

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// selfCommand runs this very binary, even if its file has since been replaced. The
// signal ends a worker that is too frozen to see its connection close.
func selfCommand() (*exec.Cmd, error) {
	return &exec.Cmd{Path: "/proc/self/exe", SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}}, nil
}

// scratchFile returns a file that exists only in memory.
func scratchFile() (f *os.File, remove func(), err error) {
	fd, err := unix.MemfdCreate("cloister-journal", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "journal"), func() {}, nil
}
