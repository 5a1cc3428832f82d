package osthread

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The runtime itself locks the thread while packages are initialised.
var locksDuringInit = func() (counts LockCounts) {
	if live := Locks(); live != nil {
		counts = *live
	}
	return counts
}()

func TestLocksFollowTheThread(t *testing.T) {
	assert.Equal(t, LockCounts{Internal: 1}, locksDuringInit)
	assert.Nil(t, Locks())

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	counts := Locks()
	require.NotNil(t, counts)
	assert.Equal(t, LockCounts{External: 1}, *counts)
	runtime.LockOSThread()
	assert.Equal(t, LockCounts{External: 2}, *counts)
	runtime.UnlockOSThread()
	assert.Equal(t, LockCounts{External: 1}, *counts)
}
