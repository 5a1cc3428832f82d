package osthread

import "syscall"

// ID identifies the calling OS thread among those alive.
func ID() uint64 {
	id, _, _ := syscall.RawSyscall(syscall.SYS_THREAD_SELFID, 0, 0, 0)
	return uint64(id)
}

// Yield does nothing: macOS has no system call for it.
func Yield() {}

// SetName does nothing: macOS names threads only through its C library.
func SetName(string) {}
