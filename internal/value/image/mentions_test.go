package image

import (
	"io"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

var (
	heldMarker  = makeInt()
	plainMarker int
	notAMarker  = makeInt()
	limit       int
)

//go:noinline
func makeInt() *int { return new(int) }

//go:noinline
func isHeldMarker(p *int) bool { return p == heldMarker && *makeInt() == 0 }

//go:noinline
func isPlainMarker(p *int) bool { return p == &plainMarker }

//go:noinline
func isLimit(n int) bool { return n == limit }

func TestMentions(t *testing.T) {
	here := reflect.TypeFor[Mention]().PkgPath()
	read, compared := Mention{here, here, false}, Mention{here, here, true}
	assert.True(t, isHeldMarker(heldMarker) && isPlainMarker(&plainMarker))
	assert.Contains(t, Mentions(unsafe.Pointer(heldMarker)), compared)
	assert.Contains(t, Mentions(unsafe.Pointer(&plainMarker)), compared)
	assert.Equal(t, []Mention{read}, slices.Compact(Mentions(unsafe.Pointer(notAMarker))))
	assert.True(t, isLimit(0))
	assert.Equal(t, []Mention{read}, slices.Compact(Mentions(unsafe.Pointer(&limit))), "only its contents are compared")
	assert.Empty(t, Mentions(unsafe.Pointer(makeInt())))
	assert.True(t, slices.ContainsFunc(Mentions(dataOf(io.EOF)), func(m Mention) bool { return m.Compiled == "io" }))
}
