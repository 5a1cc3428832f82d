package osthread

import (
	"syscall"
	"unsafe"
)

// ID identifies the calling OS thread among those alive.
func ID() uint64 { return uint64(syscall.Gettid()) }

// Yield lets another thread have this core, if one is waiting for it.
func Yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

// SetName names the calling thread, for ps, top and debuggers. Linux keeps the first 15 bytes.
func SetName(name string) {
	text := append([]byte(name), 0)
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&text[0])), 0)
}
