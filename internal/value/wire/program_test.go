package wire_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/wire"
)

var (
	sameProgram = wire.Format{Limit: 1 << 20, SameProgram: true}
	anyProgram  = wire.Format{Limit: 1 << 20}
)

// byPlace sends v to the same program, and checks that no other would take the message.
func byPlace[T any](t *testing.T, v T) (got T) {
	t.Helper()
	data, err := sameProgram.Append(nil, &v)
	require.NoError(t, err)
	require.NoError(t, sameProgram.Decode(data, &got))
	require.Regexp(t, "by its address|cannot leave its process", anyProgram.Decode(data, new(T)))
	return got
}

func TestTheSameProgramKnowsEveryType(t *testing.T) {
	type private struct{ n int }
	v := []any{private{1}, &private{2}, map[private]any{{3}: private{4}}}
	assert.Equal(t, v, byPlace(t, v))
}

func TestTheSameProgramMakesTypesThatReflectMade(t *testing.T) {
	type private int
	made := reflect.MapOf(reflect.TypeFor[private](), reflect.SliceOf(reflect.PointerTo(reflect.ArrayOf(13, reflect.TypeFor[private]()))))
	v := reflect.MakeMap(made).Interface()
	assert.Equal(t, v, byPlace(t, v))
}

type codedError struct{ Code int }

func (e *codedError) Error() string { return fmt.Sprint("code ", e.Code) }

var (
	errStatic = &codedError{1}
	errMade   = fmt.Errorf("made at %v", os.Getpid())
	errState  error
)

func viaRecord(t *testing.T, err error, meanwhile func()) error {
	data := sameProgram.AppendError(nil, err)
	meanwhile()
	got, malformed := sameProgram.DecodeError(data)
	require.NoError(t, malformed)
	return got
}

func TestAnErrorThatAVariableHoldsArrivesAsTheReceiversOwn(t *testing.T) {
	for _, sentinel := range []error{errStatic, errMade} {
		assert.Same(t, sentinel, viaRecord(t, sentinel, func() {}))
		assert.ErrorIs(t, viaRecord(t, fmt.Errorf("wrapped: %w", sentinel), func() {}), sentinel)
	}
	assert.Same(t, errStatic, byPlace(t, struct{ Err *codedError }{errStatic}).Err)
	assert.NotSame(t, errStatic, viaRecord(t, &codedError{1}, func() {}))
}

func TestAVariableThatDiffersInTheReceiverIsNotTaken(t *testing.T) {
	sent := &codedError{2}
	for _, theirs := range []error{nil, &codedError{3}, errors.New("code 2")} {
		errState = sent
		got := viaRecord(t, sent, func() { errState = theirs })
		assert.Equal(t, sent, got)
		assert.NotSame(t, sent, got)
	}
}

func TestATypeIsLearnedFromASample(t *testing.T) {
	type (
		inner struct{ n int }
		outer struct{ held any }
	)
	var sample any = outer{[]any{&inner{1}}}
	data, err := anyProgram.Append(nil, &sample)
	require.NoError(t, err)
	var got any
	require.ErrorContains(t, anyProgram.Decode(data, new(any)), "RegisterTypesIn")
	require.NoError(t, wire.Learn(sample))
	require.NoError(t, anyProgram.Decode(data, &got))
	assert.Equal(t, sample, got)
	assert.Error(t, wire.Learn(make(chan int)))
}

var (
	dateOnly  = time.FixedZone("date-local", 0)
	zoneState = time.FixedZone("office", 3600)
)

func TestAZoneThatAVariableHoldsArrivesAsTheReceiversOwn(t *testing.T) {
	day := time.Date(1979, time.May, 27, 0, 0, 0, 0, dateOnly)
	assert.Same(t, dateOnly, byPlace(t, day).Location())
	assert.Same(t, dateOnly, byPlace(t, dateOnly))
}

func TestAZoneVariableThatDiffersInTheReceiverIsNotTaken(t *testing.T) {
	sent := time.Date(1979, time.May, 27, 0, 0, 0, 0, zoneState)
	defer func() { zoneState = sent.Location() }()
	data, err := sameProgram.Append(nil, &sent)
	require.NoError(t, err)

	for _, zoneState = range []*time.Location{nil, time.FixedZone("office", 7200), time.FixedZone("home", 3600)} {
		var got time.Time
		require.NoError(t, sameProgram.Decode(data, &got))
		assert.Equal(t, sent.String(), got.String())
	}
}

func TestALogRecordKeepsItsSourceOnlyInTheSameProgram(t *testing.T) {
	var pc [1]uintptr
	runtime.Callers(1, pc[:])
	record := slog.NewRecord(time.Time{}, slog.LevelInfo, "hello", pc[0])
	for format, want := range map[*wire.Format]*slog.Source{&sameProgram: record.Source(), &anyProgram: nil} {
		data, err := format.Append(nil, &record)
		require.NoError(t, err)
		var got slog.Record
		require.NoError(t, format.Decode(data, &got))
		assert.Equal(t, want, got.Source())
		assert.Equal(t, "hello", got.Message)
	}
}
