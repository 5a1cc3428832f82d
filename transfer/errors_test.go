package transfer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/scanner"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type validationError struct {
	Fields []string
	Cause  error
	Status *statusError
	All    []*statusError
}

func (e *validationError) Error() string { return fmt.Sprint("invalid: ", e.Fields) }

func (e *validationError) Unwrap() []error {
	errs := []error{e.Cause, e.Status}
	for _, err := range e.All {
		errs = append(errs, err)
	}
	return errs
}

type statusError struct {
	Code  int
	When  time.Time
	Extra map[string]string
	stack []uintptr
}

func (e *statusError) Error() string { return "status" }

type embeddingError struct{ statusError }

type loopError struct {
	Data []int
	next error
}

func (e *loopError) Error() string { return "loop" }

type valueError struct{ inner error }

func (e valueError) Error() string { return "value" }
func (e valueError) Unwrap() error { return e.inner }

func recovered(fn func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	fn()
	return nil
}

// Sentinels that anybody could change, made in each way that a program makes them.
var (
	errNotFound       = &statusError{Code: 404}
	errGone           = newStatus(410)
	errWrapping       = fmt.Errorf("wrapping: %w", newStatus(500))
	errByValue  error = valueError{newStatus(501)}
	errUncopied error = &liveError{conn: make(chan int)}
)

//go:noinline
func newStatus(code int) *statusError { return &statusError{Code: code, stack: make([]uintptr, 4)} }

type codeError struct {
	code int
	at   time.Time
	text string
	next *codeError
}

func (e *codeError) Error() string { return e.text }

func TestSentinelsAndImmutableErrorsKeepTheirIdentity(t *testing.T) {
	var empty []int
	local := errors.New(strconv.Itoa(1234))
	for _, err := range []error{
		io.EOF, fs.ErrNotExist, os.ErrDeadlineExceeded, net.ErrClosed, syscall.ENOENT, http.ErrNotSupported,
		context.Canceled, context.DeadlineExceeded, errors.ErrUnsupported,
		errNotFound, errGone, errWrapping, errByValue, errUncopied,
		local, fmt.Errorf("a: %w", fmt.Errorf("b: %w", local)), fmt.Errorf("%w, %w", io.EOF, errGone),
		errors.Join(io.EOF, errUncopied), valueError{io.EOF}, (*statusError)(nil), url.EscapeError("%z"),
		&codeError{code: 1, at: time.Now(), next: &codeError{text: "inner"}},
		recovered(func() { _ = empty[1] }), recovered(func() { _ = any(1).(string) }),
		recovered(func() { _ = *(*int)(nil) }),
	} {
		require.True(t, err != nil)
		assert.True(t, mustCopy(t, err) == err, "%T as an error", err) //nolint:errorlint // identity is the point
		assert.True(t, mustCopy(t, []any{err})[0] == any(err), "%T in an any", err)
	}
}

type lineError struct{ line []byte }

func (e *lineError) Error() string { return string(e.line) }

type tallyError struct{ byField map[string]int }

func (e *tallyError) Error() string { return fmt.Sprint(e.byField) }

func TestAnErrorSharesNothingThatCanChange(t *testing.T) {
	line, tally, status := &lineError{[]byte("AAAA")}, &tallyError{map[string]int{"x": 1}}, &statusError{Code: 404}
	embedding := &embeddingError{}
	out := mustCopy(t, []error{fmt.Errorf("read: %w", line), tally, status, embedding})
	line.line[0], tally.byField["x"], status.Code, embedding.Code = 'B', 2, 500, 500

	assert.EqualError(t, errors.Unwrap(out[0]), "AAAA")
	assert.EqualError(t, out[1], "map[x:1]")
	assert.Equal(t, &statusError{Code: 404}, out[2])
	assert.Equal(t, &embeddingError{}, out[3])
}

func TestCopiedStandardErrorsStillMatch(t *testing.T) {
	_, pathErr := os.Open(filepath.Join(t.TempDir(), "missing"))
	_, numErr := strconv.Atoi("x")
	for src, target := range map[error]error{
		pathErr: fs.ErrNotExist, numErr: strconv.ErrSyntax,
		&url.Error{Op: "Get", Err: &net.DNSError{UnwrapErr: context.Canceled}}: context.Canceled,
	} {
		out := mustCopy(t, src)
		assert.NotSame(t, src, out)
		assert.Equal(t, src, out)
		assert.ErrorIs(t, out, target)
	}
	assert.ErrorAs(t, mustCopy(t, json.Unmarshal([]byte("1"), new(string))), new(*json.UnmarshalTypeError))
}

func TestRuntimeErrorsStillMatch(t *testing.T) {
	var fault runtime.Error
	assert.ErrorAs(t, mustCopy(t, recovered(func() { _ = any(1).(string) })), &fault)
}

func TestMutableErrorsAreCopiedWithTheirWrappers(t *testing.T) {
	for name, wrap := range map[string]func(error) error{
		"bare":      func(err error) error { return err },
		"Errorf":    func(err error) error { return fmt.Errorf("a: %w", fmt.Errorf("b: %w", err)) },
		"two verbs": func(err error) error { return fmt.Errorf("%w, %w", fs.ErrClosed, err) },
		"Join":      func(err error) error { return errors.Join(fs.ErrClosed, err) },
		"PathError": func(err error) error { return &fs.PathError{Op: "open", Err: err} },
		"by value":  func(err error) error { return valueError{err} },
	} {
		t.Run(name, func(t *testing.T) {
			src := &validationError{Fields: []string{"name"}, Cause: io.EOF, Status: errNotFound, All: []*statusError{errGone}}
			out := mustCopy(t, wrap(src))
			assert.Equal(t, wrap(src).Error(), out.Error())
			src.Fields[0] = "changed"

			var got *validationError
			require.ErrorAs(t, out, &got)
			assert.Equal(t, []string{"name"}, got.Fields)
			for _, sentinel := range []error{io.EOF, errNotFound, errGone} {
				assert.ErrorIs(t, out, sentinel)
			}
		})
	}
}

func TestMutableDataIsFoundInEveryKindOfError(t *testing.T) {
	addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}
	out := mustCopy[error](t, &net.OpError{Op: "dial", Addr: addr, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)})
	var op *net.OpError
	require.ErrorAs(t, out, &op)
	assert.Equal(t, addr, op.Addr)
	assert.NotSame(t, addr, op.Addr)
	assert.ErrorIs(t, out, syscall.ECONNREFUSED)

	embedding := &embeddingError{statusError{Extra: map[string]string{}}}
	assert.NotSame(t, embedding, mustCopy[error](t, embedding))

	concrete := &validationError{Status: &statusError{Extra: map[string]string{}}}
	assert.NotSame(t, concrete.Status, mustCopy[any](t, concrete).(*validationError).Status)

	list := scanner.ErrorList{{Msg: "a"}}
	assert.NotSame(t, &list[0], &mustCopy[any](t, list).(scanner.ErrorList)[0])
}

func TestErrorUnderItsConcreteTypeIsOrdinaryData(t *testing.T) {
	src := &statusError{Code: 1}
	assert.NotSame(t, src, mustCopy(t, src))
}

func TestErrorCycles(t *testing.T) {
	fixed := &codeError{}
	fixed.next = &codeError{next: fixed}
	assert.Same(t, fixed, mustCopy[error](t, fixed))

	a, b := &loopError{}, &loopError{Data: []int{1}}
	a.next, b.next = b, a
	out := mustCopy[any](t, a).(*loopError)
	assert.NotSame(t, a, out)
	assert.Same(t, out, any(out.next).(*loopError).next)
}

func TestLongErrorChain(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	bottom := &loopError{Data: []int{1}}
	err := error(bottom)
	for range 20_000 {
		err = valueError{err}
	}
	var got *loopError
	require.True(t, errors.As(mustCopy(t, err), &got))
	assert.NotSame(t, bottom, got)
}

// A limitError is used by value, so it has a new box each time it becomes an error.
type limitError struct {
	soft   bool
	name   string
	limit  *int
	detail any
}

func (e limitError) Error() string { return e.name }

var (
	errLaidOut = limitError{name: "by the linker", limit: &[]int{1}[0]}
	errMade    = limitError{soft: true, name: strconv.Itoa(1234), detail: newStatus(429)}
)

func TestASentinelDeclaredAsAStructStillMatches(t *testing.T) {
	for _, sentinel := range []limitError{errLaidOut, errMade} {
		assert.ErrorIs(t, mustCopy[error](t, sentinel), sentinel)
		assert.ErrorIs(t, mustCopy[error](t, &fs.PathError{Err: fmt.Errorf("a: %w", sentinel)}), sentinel)
	}

	derived := errLaidOut
	derived.detail = []int{1}
	out := mustCopy[any](t, derived).(limitError)
	assert.NotSame(t, derived.limit, out.limit)
	assert.NotSame(t, &derived.detail.([]int)[0], &out.detail.([]int)[0])
}
