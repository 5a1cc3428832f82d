package promise

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARightThatCanStillBeGivenBackIsNotCollected(t *testing.T) {
	var p Of[int]
	sent := NewRight(&p)
	moved, effect, err := moveRight(sent)
	require.NoError(t, err)
	arrived := weak.Make(moved)
	runtime.GC()
	require.NotNil(t, arrived.Value(), "its clean-up would abandon the promise")

	effect.Undo()
	_, err = Target[int](sent)
	require.NoError(t, err)
	assert.False(t, sent.Settled())
}
