package graph_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/graph"
)

func TestWireCarriesACycle(t *testing.T) {
	type link struct {
		next *link
		held any
	}
	src := &link{held: map[string]any{"a": []any{1.5, "b"}}}
	src.next = src
	data, err := graph.WireFor[*link]().Append(nil, src, 1<<10)
	require.NoError(t, err)
	out, err := graph.WireFor[*link]().Decode(data, 1<<10)
	require.NoError(t, err)
	require.Same(t, out, out.next)
	require.Equal(t, src.held, out.held)
}
