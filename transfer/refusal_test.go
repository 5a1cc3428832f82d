package transfer_test

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

type (
	shipment struct {
		Lines []shipmentLine
		Index map[string]any
		byID  map[int]*shipmentLine
		Slots [2]struct{ done chan int }
	}
	shipmentLine struct{ Log *os.File }
	crate[T any] struct{ Item T }

	_Ctype_struct_handle struct{ n int } //nolint:revive // the name cgo would give it
)

type streamError struct{ Updates chan int }

func (streamError) Error() string { return "stream" }

func TestRefusalNamesThePathAndTheType(t *testing.T) {
	ch := make(chan int)
	lines := []shipmentLine{{}, {}, {}, {os.Stdin}}
	var table sync.Map
	table.Store("k", ch)
	var held atomic.Value
	held.Store(ch)

	for _, tc := range []struct {
		value     any
		path, typ string
	}{
		{ch, "value", "chan int"},
		{&shipment{Lines: lines}, "shipment.Lines[3].Log", "*os.File"},
		{shipment{Index: map[string]any{"a": []any{1, ch}}}, `shipment.Index["a"][1]`, "chan int"},
		{shipment{byID: map[int]*shipmentLine{7: &lines[3]}}, "shipment.byID[7].Log", "*os.File"},
		{shipment{Slots: [2]struct{ done chan int }{1: {ch}}}, "shipment.Slots[1].done", "chan int"},
		{map[chan int]bool{ch: true}, "value[key]", "chan int"},
		{map[any]any{true: map[uint]any{2: map[float64]any{0.5: ch}}}, "value[true][2][0.5]", "chan int"},
		{map[[1]int]any{{1}: ch}, "value[...]", "chan int"},
		{[][]shipmentLine{lines[:2], lines[1:]}, "value[1][2].Log", "*os.File"},
		{crate[unsafe.Pointer]{unsafe.Pointer(&ch)}, "crate.Item", "unsafe.Pointer"},
		{crate[*_Ctype_struct_handle]{&_Ctype_struct_handle{n: 1}}, "crate.Item", "*transfer_test._Ctype_struct_handle"},
		{crate[*sync.Map]{&table}, `crate.Item["k"]`, "chan int"},
		{crate[*atomic.Value]{&held}, "crate.Item", "chan int"},
		{crate[streamError]{streamError{ch}}, "crate.Item.Updates", "chan int"},
	} {
		refusal := mustRefuse(t, tc.value)
		assert.Equal(t, tc.path, refusal.Path)
		assert.Equal(t, tc.typ, refusal.Type.String(), tc.path)
	}
}

func TestRefusalText(t *testing.T) {
	assert.EqualError(t, mustRefuse(t, crate[chan int]{make(chan int)}),
		"transfer: cannot send crate.Item (type chan int): a Go channel would pass values between the two sides "+
			"without copying them; use a transfer.Channel, or wrap it with transfer.Share")
}

func TestRefusalDeepDownHasAShortPath(t *testing.T) {
	v := any(make(chan int))
	for range 10_000 {
		v = &crate[any]{v}
	}
	want := "crate" + strings.Repeat(".Item", 15) + ".(9969 more)" + strings.Repeat(".Item", 16)
	assert.Equal(t, want, mustRefuse(t, v).Path)
}

func TestVerdictBelongsToTheValueNotTheType(t *testing.T) {
	for range 2 {
		assert.Zero(t, mustCopy(t, shipmentLine{}))
		assert.Equal(t, "shipmentLine.Log", mustRefuse(t, shipmentLine{os.Stdin}).Path)
	}
}

func TestRefusalCanItselfCross(t *testing.T) {
	refusal := mustRefuse(t, os.Stdin)
	assert.Equal(t, refusal, mustCopy[error](t, refusal))
}

func double(n int) int { return 2 * n }

func identity[T any](v T) T { return v }

func TestFunctionsThatCaptureNothingPass(t *testing.T) {
	out := mustCopy(t, []func(int) int{double, func(n int) int { return -n }, identity[int], nil})
	assert.Equal(t, []int{4, -2, 2}, []int{out[0](2), out[1](2), out[2](2)})
	assert.Nil(t, out[3])
	assert.Zero(t, mustCopy(t, (*strings.Builder).Len)(new(strings.Builder)))
}
