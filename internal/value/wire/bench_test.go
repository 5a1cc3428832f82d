package wire_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/wire"
)

type (
	wireTree struct {
		Value       int
		Left, Right *wireTree
	}
	wireItem struct {
		ID    int
		Name  string
		Price float64
		Ready bool
		Tags  []string
	}
)

func growWireTree(depth int) *wireTree {
	if depth == 0 {
		return nil
	}
	return &wireTree{depth, growWireTree(depth - 1), growWireTree(depth - 1)}
}

// benchWire measures each direction, and then a round trip through a gob stream
// that has already sent its types.
func benchWire[T any](b *testing.B, name string, v T) {
	wire, data := wire.For[T](), encoded(b, v)
	run := func(what string, step func() error) {
		b.Run(name+"/"+what, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	buf := make([]byte, 0, len(data))
	run("append", func() error { _, err := wire.Append(buf, v, wireLimit); return err })
	run("decode", func() error { _, err := wire.Decode(data, wireLimit); return err })

	var stream bytes.Buffer
	out, in := gob.NewEncoder(&stream), gob.NewDecoder(&stream)
	roundTrip := func() error {
		if err := out.Encode(v); err != nil {
			return err
		}
		return in.Decode(new(T))
	}
	require.NoError(b, roundTrip())
	run("gob-both", roundTrip)
}

func BenchmarkWire(b *testing.B) {
	gob.Register(map[string]any{})
	gob.Register([]any{})
	items, document := make([]wireItem, 1000), map[string]any{}
	for i := range items {
		items[i] = wireItem{i, fmt.Sprint("item ", i), float64(i) / 3, i%2 == 0, []string{"new", "boxed"}}
		document[items[i].Name] = map[string]any{"price": items[i].Price, "ready": true, "tags": []any{"new", "boxed"}}
	}
	benchWire(b, "int", 42)
	benchWire(b, "struct", items[1])
	benchWire(b, "structs", items)
	benchWire(b, "tree", growWireTree(12))
	benchWire(b, "json", document)
	benchWire(b, "bytes", make([]byte, 8<<20))
	benchWire(b, "floats", make([]float64, 1<<20))
}
