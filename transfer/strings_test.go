package transfer_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/transfer"
)

func TestStringsOverAReusedBufferArriveAsTheyWere(t *testing.T) {
	type name string
	type pair struct {
		A, B string
		N    int
	}
	for _, size := range []int{1, 40, 300, 5000} {
		buffer := make([]byte, size)
		s := unsafe.String(&buffer[0], size)
		check := func(copied, src func() any) {
			copy(buffer, bytes.Repeat([]byte("a"), size))
			want, out := fmt.Sprintf("%v", src()), copied()
			clear(buffer)
			assert.Equal(t, want, fmt.Sprintf("%v", out), "%T", out)
		}
		check(func() any { return mustCopy(t, s) }, func() any { return s })
		check(func() any { return mustCopy(t, pair{s, s[1:], 1}) }, func() any { return pair{s, s[1:], 1} })
		for _, build := range []func() any{
			func() any { return s }, func() any { return name(s) }, func() any { return &pair{A: s} },
			func() any { return [20]string{19: s} }, func() any { return []string{s, "constant", s} },
			func() any { return map[string]string{s: s} }, func() any { return map[name]pair{name(s): {B: s}} },
			func() any { return map[any]int{s: 1} }, func() any { return map[int]string{1: s} },
			func() any { return map[string]any{s: []any{s}} }, func() any { return http.Header{s: {s}} },
			func() any { return slog.String(s, s) }, func() any { return url.EscapeError(s) },
			func() any { return &url.Error{URL: s, Err: errors.ErrUnsupported} },
		} {
			check(func() any { return mustCopy(t, build()) }, build)
		}
	}
}

func TestAStringNeverSharesBytesWithASlice(t *testing.T) {
	type views struct {
		Bytes []byte
		Text  string
	}
	buffer := bytes.Repeat([]byte("a"), 1000)
	out := mustCopy(t, views{buffer, unsafe.String(&buffer[0], len(buffer))})
	clear(out.Bytes)
	assert.Equal(t, string(buffer), out.Text)
}

func TestLongStringsAreCopiedOnce(t *testing.T) {
	text := strings.Repeat("0123456789", 10_000)
	src := []string{text, text}
	for i := range 1000 {
		src = append(src, text[i:len(text)-1000+i])
	}
	for _, src := range [][]string{src[:2], src, src[2:]} {
		out := mustCopy(t, src)
		assert.Equal(t, src, out)
		distance := func(s []string, i int) uintptr {
			return uintptr(unsafe.Pointer(unsafe.StringData(s[i]))) - uintptr(unsafe.Pointer(unsafe.StringData(s[0])))
		}
		assert.NotSame(t, unsafe.StringData(src[0]), unsafe.StringData(out[0]))
		assert.Equal(t, distance(src, len(src)-1), distance(out, len(out)-1))
	}
}

func TestWhatStringsCost(t *testing.T) {
	type person struct{ Name, Email, Role string }
	constant, made := person{"Ada", "ada@example.com", ""}, person{strings.Repeat("a", 9), strings.Repeat("b", 9), "admin"}
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = transfer.Copy(constant) }))
	assert.EqualValues(t, 1, testing.AllocsPerRun(100, func() { _, _ = transfer.Copy(made) }))

	again, _, err := deepcopy.For[[]person]().Recopy([]person{made})
	assert.NoError(t, err)
	assert.Same(t, unsafe.StringData(made.Name), unsafe.StringData(again[0].Name))
}
