package transfer_test

import (
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

func seededScript(seed uint64) []byte {
	r := rand.New(rand.NewPCG(seed, 0))
	data := make([]byte, 8+r.IntN(1200))
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// checkGraph holds Copy to its contract on the graph that data describes.
func checkGraph(t *testing.T, data []byte) bool {
	t.Helper()
	src, g := generate(data)
	defer runtime.KeepAlive(g)
	before := surveyOf(src)

	out, err := transfer.Copy(src)
	if !assert.NoError(t, err) {
		return false
	}
	got, after := surveyOf(out), surveyOf(src)
	shape := got.shape()
	return assert.True(t, before.shape() == shape, "the copy has another shape than the source") &&
		assert.True(t, surveyOf(referenceCopy(src)).shape() == shape, "the copy differs from the reference copy") &&
		assert.False(t, got.touches(before), "the copy shares memory with the source") &&
		assert.True(t, assert.ObjectsAreEqual(before.tokens, after.tokens), "the source changed")
}

func TestRandomGraphsKeepTheirShape(t *testing.T) {
	for seed := range uint64(150) {
		require.True(t, checkGraph(t, seededScript(seed)), "seed %d", seed)
	}
}

func TestRandomGraphsFromManyGoroutinesUnderGCPressure(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(5))
	var wg sync.WaitGroup
	for worker := range uint64(4) {
		wg.Go(func() {
			for i := range uint64(6) {
				seed := 1000*(worker+1) + i
				assert.True(t, checkGraph(t, seededScript(seed)), "seed %d", seed)
			}
		})
	}
	wg.Wait()
}

func TestOraclesNoticeABadCopy(t *testing.T) {
	v := &vertex{cells: make([]cell, 3)}
	v.Cell = &v.cells[1]

	shallow := *v
	assert.True(t, surveyOf(&shallow).touches(surveyOf(v)))

	split := referenceCopy(v)
	require.Equal(t, surveyOf(v).shape(), surveyOf(split).shape())
	split.Cell = new(cell)
	assert.NotEqual(t, surveyOf(v).shape(), surveyOf(split).shape())
}

func FuzzCopy(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(seededScript(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkGraph(t, data[:min(len(data), 2048)]) })
}
