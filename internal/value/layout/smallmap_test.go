package layout

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// If this fails on a new release of Go, small maps are still copied, but slower.
func TestSmallMapsAreKnown(t *testing.T) {
	assert.True(t, KnowsSmallMaps[string, any]("", "a"))
	assert.True(t, KnowsSmallMaps[string, struct{}]("", "a"))
	assert.True(t, KnowsSmallMaps[string, bool]("", "a"))
	assert.True(t, KnowsSmallMaps[int, string](0, 1))
}

func TestAnotherMapLayoutIsNoticed(t *testing.T) {
	assert.False(t, KnowsSmallMaps[int, [200]byte](0, 1), "a large element is stored behind a pointer")
	assert.False(t, isMapHeader(reflect.TypeFor[struct {
		Used, Seed uint64
		Dir        unsafe.Pointer
		Len        int
		Flags      uint64
		Extra      *int
	}]()))
}
