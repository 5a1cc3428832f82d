package process

import (
	"fmt"
	"os"
	"sync"
)

// statm stays open, since it is read after every task.
var statm = sync.OnceValue(func() *os.File {
	f, err := os.Open("/proc/self/statm")
	if err != nil {
		quit(fmt.Errorf("a memory limit needs /proc: %w", err))
	}
	return f
})

// residentBytes returns how much of the process is in memory.
func residentBytes() int64 {
	var text [128]byte
	var size, resident int64
	n, _ := statm().ReadAt(text[:], 0) // which ends in io.EOF
	_, _ = fmt.Sscan(string(text[:n]), &size, &resident)
	return resident * int64(os.Getpagesize())
}
