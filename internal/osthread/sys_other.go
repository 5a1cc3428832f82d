//go:build !(linux || darwin || windows)

package osthread

// These are declared so that the error in unsupported.go is the only one.
var (
	ID      func() uint64
	Yield   func()
	SetName func(string)
)
