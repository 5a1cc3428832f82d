package osthread

import "syscall"

var (
	kernel32           = syscall.NewLazyDLL("kernel32.dll")
	getCurrentThreadID = kernel32.NewProc("GetCurrentThreadId")
	switchToThread     = kernel32.NewProc("SwitchToThread")
)

// ID identifies the calling OS thread among those alive.
func ID() uint64 {
	id, _, _ := getCurrentThreadID.Call()
	return uint64(id)
}

// Yield lets another thread have this core, if one is waiting for it.
func Yield() { _, _, _ = switchToThread.Call() }
