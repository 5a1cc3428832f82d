package wire_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

//go:noinline
func adder(n int, unit string) func(int) string {
	return func(m int) string { return strings.Repeat(unit, n+m) }
}

//go:noinline
func constant[T any](v T) func() any { return func() any { return v } }

//go:noinline
func counter(counts []int) func() int {
	return func() int { counts[0]++; return counts[0] }
}

func TestFunctionsCrossToTheSameProgram(t *testing.T) {
	assert.Equal(t, "A", byPlace(t, strings.ToUpper)("a"))
	assert.Equal(t, "xxx", byPlace(t, adder(1, "x"))(2))
	type private struct{ n int }
	assert.Equal(t, private{7}, byPlace(t, constant(private{7}))())
	assert.Equal(t, "xx", byPlace(t, constant(adder(1, "x")))().(func(int) string)(1))

	_, err := anyProgram.Append(nil, new(strings.ToUpper))
	require.ErrorContains(t, err, "cannot leave its process")
}

func TestAClosureOverWhatCanChangeNeedsUse(t *testing.T) {
	counts := []int{0}
	for _, fn := range []func() int{counter(counts), transfer.Trust(counter(counts))} {
		_, err := sameProgram.Append(nil, &fn)
		require.ErrorContains(t, err, "transfer.Use")
	}

	type call struct {
		Fn     func() int
		Counts []int
	}
	got := byPlace(t, call{transfer.Use(counter(counts)), counts})
	assert.Equal(t, 1, got.Fn())
	assert.Equal(t, []int{1, 0}, []int{got.Counts[0], counts[0]}, "the captures and the rest are one graph")
	assert.Equal(t, 2, byPlace(t, got.Fn)(), "the copy can be sent on")
}

func TestUseCoversAChainOfClosuresOfAnyLength(t *testing.T) {
	fn := counter([]int{0})
	for range 200 {
		inner := fn
		fn = func() int { return inner() + 1 }
	}
	assert.Equal(t, 201, byPlace(t, transfer.Use(fn))())
}

func TestAClosureOverAHandleIsRefused(t *testing.T) {
	ctx, wg := t.Context(), new(sync.WaitGroup)
	for want, fn := range map[string]func(){
		"context":                    func() { context.AfterFunc(ctx, nil) },
		"(captured *sync.WaitGroup)": func() { wg.Done() },
	} {
		_, err := sameProgram.Append(nil, &fn)
		var refusal *transfer.Error
		require.ErrorAs(t, err, &refusal)
		assert.ErrorContains(t, err, want)
	}
}
