package transfer_test

import (
	"bufio"
	"context"
	"crypto/cipher"
	"crypto/des"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"go/types"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLibraryResourcesAreRefusedWithTheirPath(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	conn := must(net.Dial("tcp", listener.Addr().String()))
	pipeEnd, _ := net.Pipe()
	pipeReader, _ := io.Pipe()
	root := must(os.OpenRoot(t.TempDir()))
	for _, c := range []io.Closer{listener, conn, pipeEnd, root} {
		t.Cleanup(func() { assert.NoError(t, c.Close()) })
	}
	deadline, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	iv := make([]byte, 8)

	for _, tc := range []struct {
		value any
		below string // the path from the value to what is refused
	}{
		{os.Stdout, ""}, {*os.Stdout, ""}, {root, ""}, {must(os.FindProcess(os.Getpid())), ""},
		{listener, ""}, {conn, ""}, {pipeEnd, ""}, {tls.Client(conn, nil), ""},
		{must(conn.(*net.TCPConn).SyscallConn()), ".fd"}, {pipeReader, ".pipe.wrCh"},
		{context.Background(), ""}, {context.TODO(), ""}, {t.Context(), ""}, {deadline, ""}, {cancel, ""},
		{context.WithoutCancel(deadline), ""}, {context.WithValue(deadline, Config{}, 1), ""},
		{time.NewTimer(time.Hour), ""}, {time.NewTicker(time.Hour), ""},
		{new(sql.DB), ""}, {new(sql.Tx), ""}, {new(sql.Rows), ""},
		{new(http.Server), ""}, {&http.Client{Transport: http.DefaultTransport}, ".Transport"},
		{must(http.NewRequestWithContext(deadline, http.MethodGet, "/", nil)), ".ctx"},
		{bufio.NewReader(os.Stdin), ".rd"}, {log.Default(), ".out"},
		{slog.NewTextHandler(os.Stderr, nil), ".commonHandler.w"}, {slog.Any("f", os.Stdin), ".Value"},
		{reflect.ValueOf(1), ""}, {new(runtime.Pinner), ""}, {runtime.CallersFrames(nil), ""},
		{template.New("").Funcs(template.FuncMap{"up": strings.ToUpper}), `.common.execFuncs["up"]`},
		{x509.NewCertPool(), ""}, {cipher.NewCTR(must(des.NewCipher(iv)), iv), ""},
		{types.Universe, ""}, {types.NewVar(0, nil, "x", nil), ".object"},
		{sync.OnceFunc(runtime.GC), ""}, {slices.Values(iv), ""},
	} {
		refusal := mustRefuse(t, crate[any]{tc.value})
		assert.Equal(t, "crate.Item"+tc.below, refusal.Path, "%T", tc.value)
		assert.NotEmpty(t, refusal.Fix, "%T", tc.value)
	}
}
