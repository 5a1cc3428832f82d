package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/wire"
)

var (
	sameProgram = wire.Format{Limit: 1 << 20, SameProgram: true}
	anyProgram  = wire.Format{Limit: 1 << 20}
)

// byPlace sends v to the same program, and checks that no other would take the message.
func byPlace[T any](t *testing.T, v T) (got T) {
	t.Helper()
	data, err := sameProgram.Append(nil, &v)
	require.NoError(t, err)
	require.NoError(t, sameProgram.Decode(data, &got))
	require.ErrorContains(t, anyProgram.Decode(data, new(T)), "by its address")
	return got
}

func TestTheSameProgramKnowsEveryType(t *testing.T) {
	type private struct{ n int }
	v := []any{private{1}, &private{2}, map[private]any{{3}: private{4}}}
	assert.Equal(t, v, byPlace(t, v))
}
