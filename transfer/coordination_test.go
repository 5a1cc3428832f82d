package transfer_test

import (
	"expvar"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/singleflight"
)

func TestWhatWrapsALockOrAnAtomicNumberIsAHandleToo(t *testing.T) {
	for _, handle := range []any{new(sync.RWMutex).RLocker(), new(slog.LevelVar), new(expvar.Int), new(expvar.Float)} {
		assert.Same(t, handle, mustCopy(t, handle))
	}
}

func TestACopiedSingleflightGroupHasNoCallInFlight(t *testing.T) {
	group := new(singleflight.Group)
	v, err, _ := group.Do("key", func() (any, error) {
		v, err, _ := mustCopy(t, group).Do("key", func() (any, error) { return 42, nil })
		return v, err
	})
	require.NoError(t, err)
	assert.Equal(t, 42, v)
}
