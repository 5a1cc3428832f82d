//go:build !(linux || darwin || windows)

package osthread

// ID is declared so that the error in unsupported.go is the only one.
var ID func() uint64
