package supervision_test

import (
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/supervision"
)

func TestAnExceptionPrintsOnOneLineUnlessAskedForItsStack(t *testing.T) {
	ex := supervision.NewRemoteException("*fs.PathError", "two\r\nlines", "the stack", io.EOF)
	const line = `supervision: remote *fs.PathError: two\r\nlines`
	assert.Equal(t, line, ex.Error())
	assert.Equal(t, line+" "+line, fmt.Sprintf("%v %s", ex, ex))
	assert.Equal(t, line+"\nthe stack", fmt.Sprintf("%+v", ex))
	assert.Equal(t, "two\r\nlines", ex.RemoteMessage())
	require.ErrorIs(t, ex, io.EOF)
	require.NoError(t, supervision.NewRemoteException("int", "1", "", 1).Unwrap())
}

func TestBackoffDoublesWithJitterUpToItsCap(t *testing.T) {
	b := supervision.Backoff{Min: 10 * time.Millisecond, Max: 90 * time.Millisecond}
	for n, bounds := range map[int][2]time.Duration{-1: {10, 15}, 0: {10, 15}, 1: {20, 30}, 2: {40, 60}, 3: {60, 90}, 1000: {60, 90}} {
		seen := map[time.Duration]bool{}
		for range 100 {
			d := b.Delay(n)
			require.GreaterOrEqual(t, d, bounds[0]*time.Millisecond)
			require.LessOrEqual(t, d, bounds[1]*time.Millisecond)
			seen[d] = true
		}
		assert.Greater(t, len(seen), 1)
	}
	assert.Zero(t, supervision.Backoff{}.Delay(5))
	assert.Positive(t, supervision.Backoff{Min: time.Hour, Max: math.MaxInt64}.Delay(63))
}

func TestValidate(t *testing.T) {
	require.NoError(t, supervision.Policy{}.Validate())
	for _, p := range []supervision.Policy{
		{Strategy: 7}, {MaxRestarts: -1}, {Window: -1},
		{Backoff: supervision.Backoff{Min: 2, Max: 1}}, {Backoff: supervision.Backoff{Max: 1}},
	} {
		require.Error(t, p.Validate(), "%+v", p)
	}
}
