package osthread

import "syscall"

var getCurrentThreadID = syscall.NewLazyDLL("kernel32.dll").NewProc("GetCurrentThreadId")

// ID identifies the calling OS thread among those alive.
func ID() uint64 {
	id, _, _ := getCurrentThreadID.Call()
	return uint64(id)
}
