package osthread

import "syscall"

// ID identifies the calling OS thread among those alive.
func ID() uint64 { return uint64(syscall.Gettid()) }

// Yield lets another thread have this core, if one is waiting for it.
func Yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
