package wellknown

import (
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"io/fs"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/wire"
)

const limit = 1 << 20

func sendError(t *testing.T, err error) error {
	t.Helper()
	out, malformed := wire.DecodeError(wire.AppendError(nil, err, limit), limit)
	require.NoError(t, malformed)
	assert.EqualError(t, out, err.Error())
	return out
}

func send(t *testing.T, v any) any {
	t.Helper()
	data, err := wire.For[any]().Append(nil, v, limit)
	require.NoError(t, err)
	out, err := wire.For[any]().Decode(data, limit)
	require.NoError(t, err)
	return out
}

func TestSentinelsMatch(t *testing.T) {
	for name, sentinel := range sentinels {
		assert.True(t, any(sendError(t, sentinel)) == any(sentinel), name)
		assert.ErrorIs(t, sendError(t, fmt.Errorf("wrapped: %w", sentinel)), sentinel, name)
	}
}

func TestLibraryErrorsKeepTheirTypes(t *testing.T) {
	_, missing := os.Open(filepath.Join(t.TempDir(), "missing"))
	_, syntax := strconv.Atoi("x")
	_, badTime := time.Parse(time.DateOnly, "x")
	for _, err := range []error{
		missing, syntax, badTime, syscall.EPIPE, json.Unmarshal([]byte("{"), new(any)),
		&url.Error{Op: "Get", Err: &net.OpError{Op: "dial", Addr: &net.TCPAddr{Port: 1}, Err: os.NewSyscallError("connect", syscall.EINVAL)}},
	} {
		assert.Equal(t, err, sendError(t, err))
	}
	assert.ErrorIs(t, sendError(t, missing), fs.ErrNotExist)
}

func TestLibraryValuesCrossInInterfaces(t *testing.T) {
	for _, v := range []any{
		big.NewInt(-5), big.NewRat(1, 3), json.Number("1"), netip.MustParseAddr("fe80::1%eth0"), net.IPv4(1, 2, 3, 4),
		&url.URL{User: url.User("a")}, time.March, image.NewPaletted(image.Rect(0, 0, 2, 2), color.Palette{color.Black}),
	} {
		assert.Equal(t, v, send(t, v))
	}
}

func TestRuntimeErrorsCrossAsPanicValues(t *testing.T) {
	for _, provoke := range []func(int){
		func(n int) { _ = "abc"[n+5:] },
		func(n int) { _ = 1 % n },
		func(n int) { *[]*int{nil}[n] = 1 },
		func(n int) { close([]chan int{nil}[n]) },
	} {
		func() {
			defer func() {
				value := recover()
				assert.Implements(t, (*runtime.Error)(nil), value)
				assert.Equal(t, value, send(t, value))
			}()
			provoke(0)
		}()
	}
}
