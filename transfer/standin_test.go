package transfer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/transfer"
)

// A liveError cannot be copied, and its text depends on its sender's state.
type liveError struct {
	code  int
	state *int
	conn  chan int
	cause error
}

func live(cause error) *liveError {
	return &liveError{code: 404, state: new(1), conn: make(chan int), cause: cause}
}

func (e *liveError) Error() string        { return fmt.Sprint("state ", *e.state) }
func (e *liveError) Unwrap() error        { return e.cause }
func (e *liveError) Is(target error) bool { return e.code == 404 && any(target) == any(errNotFound) }

func TestAnErrorThatCannotBeCopiedArrivesAsItsText(t *testing.T) {
	src := live(nil)
	asError, asAny := mustCopy[error](t, src), mustCopy[any](t, src)
	*src.state = 2
	for _, out := range []error{asError, asAny.(error), mustCopy(t, asError)} {
		assert.EqualError(t, out, "state 1")
		assert.NotErrorAs(t, out, new(*liveError))
		assert.ErrorIs(t, out, errNotFound, "by its Is method")
		assert.NotErrorIs(t, out, errGone)
	}
}

func TestTheRestOfTheChainStillMatches(t *testing.T) {
	_, unsupported := json.Marshal(math.NaN()) // it holds a reflect.Value
	below := &validationError{Fields: []string{"name"}, Cause: io.EOF}
	src := &statusWrapper{Code: 7, Err: fmt.Errorf("%w: %w: %w", errGone, unsupported, live(below))}
	out := mustCopy[error](t, src)
	below.Fields[0] = "changed"

	assert.Equal(t, src.Error(), out.Error())
	assert.Equal(t, 7, out.(*statusWrapper).Code) //nolint:errorlint // the outermost is meant
	assert.ErrorIs(t, out, errGone)
	assert.ErrorIs(t, out, io.EOF)
	got, ok := errors.AsType[*validationError](out)
	require.True(t, ok)
	assert.Equal(t, []string{"name"}, got.Fields)
}

type statusWrapper struct {
	Code int
	Err  error
}

func (e *statusWrapper) Error() string { return e.Err.Error() }
func (e *statusWrapper) Unwrap() error { return e.Err }

func TestAStandInHidesNoOtherRefusal(t *testing.T) {
	assert.Equal(t, "value[1]", mustRefuse(t, []any{live(nil), make(chan int)}).Path)
	assert.Equal(t, "liveError.conn", mustRefuse(t, live(nil)).Path)
	type matcher interface{ Is(error) bool } // a stand-in fits only in an error or an any
	assert.Equal(t, "liveError.conn", mustRefuse[matcher](t, live(nil)).Path)
}

func TestManyAndDeepStandIns(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	list, err := make([]error, 10_000), io.EOF
	for i := range list {
		err = live(err)
		list[i] = err
	}
	out := mustCopy(t, list)
	assert.ErrorIs(t, out[len(out)-1], io.EOF)
	assert.Same(t, out[0], errors.Unwrap(out[1]))

	loop := live(nil)
	loop.cause = loop
	looped := mustCopy[error](t, loop)
	assert.Same(t, looped, errors.Unwrap(looped))
}

type stateError struct {
	State *future.State[int]
	conn  chan int
}

func (*stateError) Error() string { return "state" }

func TestNothingMovesWithAnErrorThatIsReplaced(t *testing.T) {
	_, state := future.New[int]()
	assert.EqualError(t, mustCopy[error](t, &stateError{state, make(chan int)}), "state")
	moved := mustCopy(t, state)
	assert.EqualError(t, mustCopy[error](t, &stateError{State: state}), "state", "it cannot move twice")
	assert.NoError(t, moved.Complete(1))
}

// A journal locks itself while it is copied, and its error points back to it.
type journal struct {
	mu   sync.Mutex
	last error
}

func (j *journal) TransferCopy(dst *journal, s *transfer.Scope) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	dst.last, err = transfer.CopyIn(s, j.last)
	return err
}

type journalError struct {
	Journal *journal
	Conn    chan int
}

func (*journalError) Error() string { return "journal" }

func TestAStandInInsideACopyMethod(t *testing.T) {
	j := &journal{}
	j.last = &journalError{j, make(chan int)}
	assert.EqualError(t, mustCopy(t, j).last, "journal")
}
