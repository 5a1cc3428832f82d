package process

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")

// residentBytes returns the size of the process's working set.
func residentBytes() int64 {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		_             [2]uint32
		_, workingSet uintptr
		_             [6]uintptr
	}
	_, _, _ = getProcessMemoryInfo.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return int64(counters.workingSet)
}
