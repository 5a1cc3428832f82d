//go:build !(linux || darwin || windows) || 386 || arm || mips || mipsle

package osthread

// The compiler's complaint about this name is the message.
var _ = Cloister_needs_64_bit_Linux_macOS_or_Windows
