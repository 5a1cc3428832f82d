package transfer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/scanner"
	"io"
	"io/fs"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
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

func TestErrorsWithNothingMutableKeepTheirIdentity(t *testing.T) {
	_, pathErr := os.Open(filepath.Join(t.TempDir(), "missing"))
	_, numErr := strconv.Atoi("x")
	var empty []int
	for _, err := range []error{
		io.EOF, fs.ErrNotExist, os.ErrDeadlineExceeded, net.ErrClosed, syscall.ENOENT, http.ErrNotSupported,
		context.Canceled, context.DeadlineExceeded, errors.ErrUnsupported, pathErr, numErr,
		fmt.Errorf("a: %w", fmt.Errorf("b: %w", io.EOF)), fmt.Errorf("%w, %w", io.EOF, pathErr),
		errors.Join(io.EOF, numErr), valueError{io.EOF}, (*statusError)(nil),
		&statusError{Code: 404, When: time.Now(), stack: []uintptr{1}},
		&embeddingError{statusError{stack: []uintptr{1}}},
		&validationError{Cause: io.EOF, Status: &statusError{}},
		json.Unmarshal([]byte("{"), new(any)), json.Unmarshal([]byte("1"), new(string)),
		&url.Error{Op: "Get", Err: &net.DNSError{UnwrapErr: context.Canceled}},
		recovered(func() { _ = empty[1] }), recovered(func() { _ = any(1).(string) }),
		recovered(func() { _ = *(*int)(nil) }),
	} {
		require.True(t, err != nil)
		assert.True(t, mustCopy(t, err) == err, "%T as an error", err) //nolint:errorlint // identity is the point
		assert.True(t, mustCopy(t, []any{err})[0] == any(err), "%T in an any", err)
	}
}

func TestRuntimeErrorsStillMatch(t *testing.T) {
	var fault runtime.Error
	assert.ErrorAs(t, mustCopy(t, recovered(func() { _ = any(1).(string) })), &fault)
}

func TestMutableErrorsAreCopiedWithTheirWrappers(t *testing.T) {
	notFound, gone := &statusError{Code: 404}, &statusError{Code: 410}
	for name, wrap := range map[string]func(error) error{
		"bare":      func(err error) error { return err },
		"Errorf":    func(err error) error { return fmt.Errorf("a: %w", fmt.Errorf("b: %w", err)) },
		"two verbs": func(err error) error { return fmt.Errorf("%w, %w", fs.ErrClosed, err) },
		"Join":      func(err error) error { return errors.Join(fs.ErrClosed, err) },
		"PathError": func(err error) error { return &fs.PathError{Op: "open", Err: err} },
		"by value":  func(err error) error { return valueError{err} },
	} {
		t.Run(name, func(t *testing.T) {
			src := &validationError{Fields: []string{"name"}, Cause: io.EOF, Status: notFound, All: []*statusError{gone}}
			out := mustCopy(t, wrap(src))
			assert.Equal(t, wrap(src).Error(), out.Error())
			src.Fields[0] = "changed"

			var got *validationError
			require.ErrorAs(t, out, &got)
			assert.Equal(t, []string{"name"}, got.Fields)
			for _, sentinel := range []error{io.EOF, notFound, gone} {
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

type payloadError[T any] struct{ Payload T }

func (*payloadError[T]) Error() string { return "payload" }

func keepsIdentity[T any](t *testing.T, prepare func(*T)) bool {
	err := &payloadError[T]{}
	prepare(&err.Payload)
	return mustCopy[any](t, err) == any(err)
}

func TestExportedFieldDecidesByItsValue(t *testing.T) {
	assert.True(t, keepsIdentity(t, func(*[2]*int) {}))
	assert.False(t, keepsIdentity(t, func(p *[2]*int) { p[1] = new(1) }))
	assert.True(t, keepsIdentity(t, func(p *any) { *p = "text" }))
	assert.False(t, keepsIdentity(t, func(p *any) { *p = []int{1} }))
	assert.True(t, keepsIdentity(t, func(*big.Int) {}))
	assert.False(t, keepsIdentity(t, func(p *big.Int) { p.SetInt64(2) }))
	assert.True(t, keepsIdentity(t, func(*atomic.Pointer[int]) {}))
	assert.False(t, keepsIdentity(t, func(p *atomic.Pointer[int]) { p.Store(new(1)) }))
	assert.True(t, keepsIdentity(t, func(*atomic.Value) {}))
	assert.False(t, keepsIdentity(t, func(p *atomic.Value) { p.Store(1) }))
	assert.True(t, keepsIdentity(t, func(p *func(int) int) { *p = double }))
	assert.True(t, keepsIdentity(t, func(*sync.Mutex) {}))
	assert.False(t, keepsIdentity(t, func(*stamp) {}))
}

func TestErrorUnderItsConcreteTypeIsOrdinaryData(t *testing.T) {
	src := &statusError{Code: 1}
	assert.NotSame(t, src, mustCopy(t, src))
}

func TestErrorCycles(t *testing.T) {
	a, b := &loopError{}, &loopError{}
	a.next, b.next = b, a
	assert.Same(t, a, mustCopy[error](t, a))

	b.Data = []int{1}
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
