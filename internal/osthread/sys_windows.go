package osthread

import (
	"syscall"
	"unsafe"
)

var (
	kernel32           = syscall.NewLazyDLL("kernel32.dll")
	getCurrentThreadID = kernel32.NewProc("GetCurrentThreadId")
	switchToThread     = kernel32.NewProc("SwitchToThread")
	setDescription     = kernel32.NewProc("SetThreadDescription")
)

// ID identifies the calling OS thread among those alive.
func ID() uint64 {
	id, _, _ := getCurrentThreadID.Call()
	return uint64(id)
}

// Yield lets another thread have this core, if one is waiting for it.
func Yield() { _, _, _ = switchToThread.Call() }

// SetName names the calling thread, for debuggers.
func SetName(name string) {
	const currentThread = ^uintptr(1)
	if text, err := syscall.UTF16PtrFromString(name); err == nil && setDescription.Find() == nil {
		_, _, _ = setDescription.Call(currentThread, uintptr(unsafe.Pointer(text)))
	}
}
