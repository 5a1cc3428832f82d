package wire_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/wire"
)

type (
	// A wireKnownError is known to the receiver.
	wireKnownError struct {
		Codes []int
		Held  any
		Inner *wireKnownError
		cause error
	}
	// A wireStrangeError is never made known.
	wireStrangeError struct{ cause error }
	wireMatchError   struct{ Codes []int }
)

func (e *wireKnownError) Error() string { return fmt.Sprint("known ", e.Codes) }
func (e *wireKnownError) Unwrap() error { return e.cause }

func (e wireStrangeError) Error() string { return "strange" }
func (e wireStrangeError) Unwrap() error { return e.cause }

func (wireMatchError) Error() string        { return "match" }
func (wireMatchError) Is(target error) bool { return wireSame(target, errWire) }

func wireSame(a, b any) bool { return a == b }

var (
	errWire      = errors.New("wire sentinel")
	errWireTyped = &wireKnownError{Codes: []int{1}}
)

func init() {
	wire.For[wireKnownError]()
	wire.For[fs.PathError]()
	if err := errors.Join(wire.RegisterSentinel("wire", errWire), wire.RegisterSentinel("typed", errWireTyped)); err != nil {
		panic(err)
	}
}

func sentError(t *testing.T, err error, limit int) error {
	t.Helper()
	data := wire.AppendError(nil, err, limit)
	out, malformed := wire.DecodeError(data, limit)
	require.NoError(t, malformed)
	clear(data)
	return out
}

// eachRoute runs check on err as a task's error and as a field of its result.
func eachRoute(t *testing.T, err error, check func(out error)) {
	t.Helper()
	type result struct{ Err error }
	for _, out := range []error{sentError(t, err, wireLimit), sent(t, result{err}).Err} {
		assert.EqualError(t, out, err.Error())
		check(out)
	}
}

func TestWireSentinelsKeepTheirIdentity(t *testing.T) {
	require.NoError(t, sentError(t, nil, wireLimit))
	eachRoute(t, errWire, func(out error) { assert.Same(t, errWire, out) })
	assert.Same(t, errWire, sent[any](t, errWire))
	assert.Same(t, errWireTyped, sent(t, &wireKnownError{Inner: errWireTyped}).Inner)
	assert.Equal(t, 1, sent(t, map[error]int{errWire: 1})[errWire])
}

func TestWireSentinelsMatchThroughAnyWrapping(t *testing.T) {
	deep := errWire
	for range 500 {
		deep = &wireKnownError{cause: wireStrangeError{deep}}
	}
	for _, err := range []error{
		fmt.Errorf("a: %w", errWire),
		fmt.Errorf("%w and %w", errors.New("b"), errWire),
		errors.Join(wireStrangeError{}, fmt.Errorf("%w", wireStrangeError{errWire})),
		&fs.PathError{Op: "open", Path: "p", Err: errWire},
		&wireKnownError{Held: make(chan int), cause: errWire},
		wireMatchError{},
		deep,
	} {
		eachRoute(t, err, func(out error) {
			assert.ErrorIs(t, out, errWire)
			assert.NotErrorIs(t, out, errWireTyped)
			assert.ErrorIs(t, sentError(t, out, wireLimit), errWire, "it can be sent on")
		})
	}
}

func TestWireKnownErrorsKeepTheirValues(t *testing.T) {
	codes := []int{1, 2, 3}
	src := &wireKnownError{Codes: codes, Held: &codes[1], cause: wireStrangeError{errWire}}
	eachRoute(t, wireStrangeError{src}, func(out error) {
		assert.NotErrorAs(t, out, new(wireStrangeError))
		var known *wireKnownError
		require.ErrorAs(t, out, &known)
		assert.Same(t, known, errors.Unwrap(out))
		assert.Equal(t, codes, known.Codes)
		assert.Same(t, &known.Codes[1], known.Held)
		assert.EqualError(t, known.cause, "strange")
	})

	twice := sent(t, []error{src, src})
	assert.Same(t, twice[0], twice[1])
	assert.Equal(t, (*wireKnownError)(nil), sentError(t, (*wireKnownError)(nil), wireLimit))
}

func TestWireErrorsInSkippedValuesLeaveOthersIntact(t *testing.T) {
	type stranger struct{}
	inner := errors.New("inner")
	out := sent(t, []error{&wireKnownError{Held: []any{stranger{}, inner}}, inner, errWire, inner})
	assert.NotErrorAs(t, out[0], new(*wireKnownError))
	assert.Equal(t, []error{inner, errWire, inner}, out[1:])
}

func TestWireErrorCyclesEnd(t *testing.T) {
	src := &wireKnownError{}
	src.cause = fmt.Errorf("%w %w", src, errWire)
	eachRoute(t, src, func(out error) { assert.ErrorIs(t, out, errWire) })
}

func TestWireUnknownSentinelBecomesAStandIn(t *testing.T) {
	data := bytes.Replace(wire.AppendError(nil, errWire, wireLimit), []byte("wire"), []byte("fire"), 1)
	out, malformed := wire.DecodeError(data, wireLimit)
	require.NoError(t, malformed)
	require.EqualError(t, out, errWire.Error())
	assert.NotErrorIs(t, out, errWire)
}

func TestWireErrorsShrinkToFit(t *testing.T) {
	bulky := &wireKnownError{Held: make([]byte, 5000), cause: errWire}
	out := sentError(t, bulky, 1000)
	require.EqualError(t, out, bulky.Error())
	require.ErrorIs(t, out, errWire)

	wordy := fmt.Errorf("%s: %w", strings.Repeat("é", 5000), errWire)
	out = sentError(t, wordy, 1000)
	assert.Regexp(t, `^é{100,}\.\.\.$`, out.Error())
	require.ErrorIs(t, out, errWire)
	for limit := 6; limit < 80; limit++ {
		require.Error(t, sentError(t, wordy, limit))
	}
}

func TestRegisterSentinelRejectsConflicts(t *testing.T) {
	require.NoError(t, wire.RegisterSentinel("wire", errWire))
	require.ErrorContains(t, wire.RegisterSentinel("wire", errors.New("other")), "already belongs")
	require.Error(t, wire.RegisterSentinel("", errWire))
	require.Error(t, wire.RegisterSentinel("nil", nil))
	assert.ErrorContains(t, wire.RegisterSentinel("list", wireMatchError{}), "compare")
}
