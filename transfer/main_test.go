package transfer_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func mustCopy[T any](t *testing.T, v T) T {
	t.Helper()
	out, err := transfer.Copy(v)
	require.NoError(t, err)
	return out
}

func mustRefuse[T any](t *testing.T, v T) *transfer.Error {
	t.Helper()
	out, err := transfer.Copy(v)
	var refusal *transfer.Error
	require.ErrorAs(t, err, &refusal)
	assert.Zero(t, out)
	return refusal
}

// collectUntil runs the garbage collector until done reports true.
func collectUntil(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		runtime.GC()
		return done()
	}, 20*time.Second, time.Millisecond)
}
