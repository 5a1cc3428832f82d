//go:build !linux

package osthread

// systemLimits returns none: only Linux limits threads below what the runtime allows.
func systemLimits(int) []systemLimit { return nil }
