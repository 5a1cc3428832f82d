package osthread

import "syscall"

// ID identifies the calling OS thread among those alive.
func ID() uint64 { return uint64(syscall.Gettid()) }
