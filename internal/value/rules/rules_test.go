package rules

import (
	"bytes"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// A grown is a type as a later release of Go might declare it.
type grown struct{ Type }

func (g grown) Fields() []Field {
	return append(g.Type.Fields(), Field{Name: "extra", Type: Reflect(reflect.TypeFor[*int]())})
}

func TestAChangedPrivateLayoutIsRefused(t *testing.T) {
	for _, sample := range []any{
		new(strings.Builder), new(sync.Cond), new(sync.Pool), new(slog.Value), new(weak.Pointer[int]), new(atomic.Pointer[int]),
		new(atomic.Bool), new(atomic.Int32), new(atomic.Int64), new(atomic.Uint32), new(atomic.Uint64), new(atomic.Uintptr),
	} {
		typ := Reflect(reflect.TypeOf(sample).Elem())
		assert.NotEqual(t, Refused, Of(typ).Treatment, "%T", sample)
		assert.Equal(t, refuse(&changedLayout), Of(grown{typ}), "%T", sample)
	}
}

func TestAdviceFitsTheBoundary(t *testing.T) {
	assert.Equal(t, "send its name and open it on the other side, or hand it over with transfer.Move", openFile.Fix(Threads))
	assert.Equal(t, "send its name and open it on the other side", openFile.Fix(Processes))
	for _, fix := range []string{service.Fix(Processes), certPool.Fix(Processes), PrivateFix("a.T", Processes)} {
		assert.NotEmpty(t, fix)
		assert.NotContains(t, fix, "transfer.")
	}
}

func TestLibrary(t *testing.T) {
	assert.Equal(t, Std, Library("net/http"))
	assert.Empty(t, Library("main"))
	assert.Empty(t, Library(modulePath+"/transfer_test"))
	assert.Contains(t, Library("github.com/stretchr/testify/assert"), "github.com/stretchr/testify")
}

func TestWhoseVariableItIs(t *testing.T) {
	const lib = "example.com/lib"
	var (
		own      = image.Mention{Package: lib, Compiled: lib}
		compared = image.Mention{Package: lib, Compiled: lib, Compared: true}
		inlined  = image.Mention{Package: lib, Compiled: "main", Compared: true}
		user     = image.Mention{Package: "main", Compiled: "main"}
	)
	v := &Variables{library: lib}
	assert.Equal(t, Variable, v.judge([]image.Mention{user, own}, false))
	assert.Equal(t, Marker, v.judge([]image.Mention{own, compared}, false))
	assert.Equal(t, Marker, v.judge([]image.Mention{inlined}, true))
	assert.Equal(t, Data, v.judge([]image.Mention{{Package: lib, Compiled: "main"}}, true))
	assert.Equal(t, Data, v.judge([]image.Mention{inlined}, false))
	assert.Equal(t, Data, v.judge([]image.Mention{inlined, user}, true))
	assert.Equal(t, Data, v.judge(nil, true))
}

func TestCapacity(t *testing.T) {
	capacity := func(b []byte) int {
		return Capacity(&layout.Slice{Data: reflect.ValueOf(b).UnsafePointer(), Len: len(b), Cap: cap(b)}, 1)
	}
	large := bytes.Repeat([]byte{1}, 1<<20)
	assert.Equal(t, 1<<20, capacity(large[:1]), "the library's own buffer")
	assert.Equal(t, 1, capacity(large[1:2]), "a window on somebody else's")
	assert.Equal(t, 100, capacity(large[1:2:101]))
}
