//go:build unix && !linux

package process

import "syscall"

// residentBytes returns the most of the process that has ever been in memory, which is all that
// macOS tells without its C library.
func residentBytes() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return usage.Maxrss
}
