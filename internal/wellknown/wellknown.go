// Package wellknown lets the standard library's sentinel errors, and its common
// error and value types, cross between processes with no registration by the
// user. Import it for its side effect. It is apart from package wire so that a
// program that only uses threads does not link these packages.
package wellknown

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"errors"
	"image"
	"image/color"
	"io"
	"io/fs"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/transfer"
)

// sentinels leaves out the errors of package os that are those of io/fs.
var sentinels = map[string]error{
	"bufio.ErrBufferFull":      bufio.ErrBufferFull,
	"bufio.ErrFinalToken":      bufio.ErrFinalToken,
	"bufio.ErrNegativeCount":   bufio.ErrNegativeCount,
	"bufio.ErrTooLong":         bufio.ErrTooLong,
	"bytes.ErrTooLarge":        bytes.ErrTooLarge,
	"context.Canceled":         context.Canceled,
	"context.DeadlineExceeded": context.DeadlineExceeded,
	"csv.ErrBareQuote":         csv.ErrBareQuote,
	"csv.ErrFieldCount":        csv.ErrFieldCount,
	"csv.ErrQuote":             csv.ErrQuote,
	"driver.ErrBadConn":        driver.ErrBadConn,
	"driver.ErrSkip":           driver.ErrSkip,
	"errors.ErrUnsupported":    errors.ErrUnsupported,
	"exec.ErrDot":              exec.ErrDot,
	"exec.ErrNotFound":         exec.ErrNotFound,
	"exec.ErrWaitDelay":        exec.ErrWaitDelay,
	"filepath.ErrBadPattern":   filepath.ErrBadPattern,
	"fs.ErrClosed":             fs.ErrClosed,
	"fs.ErrExist":              fs.ErrExist,
	"fs.ErrInvalid":            fs.ErrInvalid,
	"fs.ErrNotExist":           fs.ErrNotExist,
	"fs.ErrPermission":         fs.ErrPermission,
	"fs.SkipAll":               fs.SkipAll,
	"fs.SkipDir":               fs.SkipDir,
	"gzip.ErrChecksum":         gzip.ErrChecksum,
	"gzip.ErrHeader":           gzip.ErrHeader,
	"hex.ErrLength":            hex.ErrLength,
	"http.ErrAbortHandler":     http.ErrAbortHandler,
	"http.ErrBodyNotAllowed":   http.ErrBodyNotAllowed,
	"http.ErrHandlerTimeout":   http.ErrHandlerTimeout,
	"http.ErrMissingFile":      http.ErrMissingFile,
	"http.ErrNoCookie":         http.ErrNoCookie,
	"http.ErrNoLocation":       http.ErrNoLocation,
	"http.ErrNotSupported":     http.ErrNotSupported,
	"http.ErrServerClosed":     http.ErrServerClosed,
	"http.ErrUseLastResponse":  http.ErrUseLastResponse,
	"image.ErrFormat":          image.ErrFormat,
	"io.EOF":                   io.EOF,
	"io.ErrClosedPipe":         io.ErrClosedPipe,
	"io.ErrNoProgress":         io.ErrNoProgress,
	"io.ErrShortBuffer":        io.ErrShortBuffer,
	"io.ErrShortWrite":         io.ErrShortWrite,
	"io.ErrUnexpectedEOF":      io.ErrUnexpectedEOF,
	"net.ErrClosed":            net.ErrClosed,
	"net.ErrWriteToConnected":  net.ErrWriteToConnected,
	"os.ErrDeadlineExceeded":   os.ErrDeadlineExceeded,
	"os.ErrNoDeadline":         os.ErrNoDeadline,
	"os.ErrProcessDone":        os.ErrProcessDone,
	"path.ErrBadPattern":       path.ErrBadPattern,
	"sql.ErrConnDone":          sql.ErrConnDone,
	"sql.ErrNoRows":            sql.ErrNoRows,
	"sql.ErrTxDone":            sql.ErrTxDone,
	"strconv.ErrRange":         strconv.ErrRange,
	"strconv.ErrSyntax":        strconv.ErrSyntax,
}

func init() {
	for name, err := range sentinels {
		// The prefix keeps these names apart from the ones that users choose.
		if err := wire.RegisterSentinel("std:"+name, err); err != nil {
			panic(err)
		}
	}

	// Each pointer makes its target's type known too.
	wire.KnowTypesOf(
		(*base64.CorruptInputError)(nil), (*csv.ParseError)(nil), (*exec.Error)(nil), (*exec.ExitError)(nil),
		(*flate.CorruptInputError)(nil), (*fs.PathError)(nil), (*hex.InvalidByteError)(nil), (*http.MaxBytesError)(nil),
		(*json.SyntaxError)(nil), (*net.AddrError)(nil), (*net.DNSError)(nil), (*net.OpError)(nil),
		(*net.ParseError)(nil), (*net.UnknownNetworkError)(nil), (*os.LinkError)(nil), (*os.SyscallError)(nil),
		(*runtime.PanicNilError)(nil), (*strconv.NumError)(nil), (*syscall.Errno)(nil), (*time.ParseError)(nil),
		(*url.Error)(nil), (*url.EscapeError)(nil), (*url.InvalidHostError)(nil), (*transfer.Error)(nil),

		(*big.Float)(nil), (*big.Int)(nil), (*big.Rat)(nil), (*bytes.Buffer)(nil), (*fs.FileMode)(nil),
		(*http.Header)(nil), (*json.Number)(nil), (*json.RawMessage)(nil), (*slog.Level)(nil),
		(*net.IPAddr)(nil), (*net.IPNet)(nil), (*net.TCPAddr)(nil), (*net.UDPAddr)(nil), (*net.UnixAddr)(nil),
		(*netip.AddrPort)(nil), (*netip.Prefix)(nil), (*url.URL)(nil), (*url.Values)(nil),
		(*sql.NullBool)(nil), (*sql.NullFloat64)(nil), (*sql.NullInt64)(nil), (*sql.NullString)(nil), (*sql.NullTime)(nil),
		(*time.Month)(nil), (*time.Weekday)(nil),

		(*image.Alpha)(nil), (*image.CMYK)(nil), (*image.Gray)(nil), (*image.Gray16)(nil), (*image.NRGBA)(nil),
		(*image.NRGBA64)(nil), (*image.Paletted)(nil), (*image.RGBA)(nil), (*image.RGBA64)(nil), (*image.YCbCr)(nil),
		color.Alpha{}, color.Gray{}, color.Gray16{}, color.NRGBA{}, color.NRGBA64{}, color.RGBA{}, color.RGBA64{},
	)
	knowRuntimeErrors()
}

// knowRuntimeErrors provokes the runtime's errors, whose types have no exported
// names. It leaves out the nil dereference, which would stop a debugger; that
// one mostly has the same type as a division by zero.
func knowRuntimeErrors() {
	for _, provoke := range []func(zero int){
		func(zero int) { _ = 1 / zero },
		func(zero int) { _ = []int{}[zero] },
		func(zero int) { []map[int]int{nil}[zero][0] = 0 },
	} {
		func() {
			defer func() { wire.KnowTypesOf(recover()) }()
			provoke(0)
		}()
	}
}
