package resolver

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/await"
)

func TestAResolverThatCanStillBeGivenBackIsNotCollected(t *testing.T) {
	sent := New(new(await.Future[int]))
	moved, effect, err := move(sent)
	require.NoError(t, err)
	arrived := weak.Make(moved)
	runtime.GC()
	require.NotNil(t, arrived.Value(), "its clean-up would abandon the future")

	effect.Undo()
	_, err = Future[int](sent)
	require.NoError(t, err)
	assert.False(t, sent.Settled())
}
