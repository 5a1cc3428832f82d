package remote_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

// Nothing in this file is registered.

type multiplier struct{ by int }

func (m multiplier) apply(_ context.Context, n int) (int, error) { return m.by * n, nil }

func same[T any](_ context.Context, v T) (T, error) { return v, nil }

//go:noinline
func pairedWith[T any](first T) func(context.Context, T) ([]T, error) {
	return func(_ context.Context, second T) ([]T, error) { return []T{first, second}, nil }
}

func TestAProcessRunsAnyFunction(t *testing.T) {
	s := newScene(t).processes(1)
	assert.Equal(t, -1, testutil.Must(call(s, localOnly, 1)))
	assert.Equal(t, "generic", testutil.Must(call(s, same[string], "generic")))
	assert.Equal(t, 6, testutil.Must(call(s, multiplier{2}.apply, 3)))
	assert.Equal(t, []stranger{{1}, {2}}, testutil.Must(call(s, pairedWith(stranger{1}), stranger{2})))

	here := os.Getpid()
	elsewhere := testutil.Must(threadpool.Go(s.ctx, s.pool, func(context.Context) (bool, error) { return os.Getpid() != here, nil }))
	assert.True(t, testutil.Must(elsewhere.Await(s.ctx)))
	plain := testutil.Must(threadpool.Go(s.ctx, s.pool, func(context.Context) (int, error) { return os.Getppid(), nil }))
	assert.Equal(t, here, testutil.Must(plain.Await(s.ctx)))
	assert.Equal(t, []int{here + 12}, testutil.Must(threadpool.MapWith(s.ctx, s.pool, 10, []int{2},
		func(_ context.Context, env, n int) (int, error) { return here + env + n, nil })))

	made := testutil.Must(call(s, func(_ context.Context, n int) (func() int, error) { return func() int { return n }, nil }, 7))
	assert.Equal(t, 7, made())
}

func TestAClosureReachesAProcessByTheRulesForThreads(t *testing.T) {
	s := newScene(t).processes(1)
	seen := map[int]int{0: 1}
	count := func(_ context.Context, n int) (int, error) { seen[n]++; return len(seen), nil }
	_, err := call(s, count, 1)
	var refusal *transfer.Error
	require.ErrorAs(t, err, &refusal)
	require.ErrorContains(t, err, "transfer.Use")
	assert.Equal(t, reflect.TypeOf(count), refusal.Type)

	assert.Equal(t, []int{2, 2, 2}, testutil.Must(threadpool.Map(s.ctx, s.pool, []int{1, 2, 3}, transfer.Use(count))), "each item has its own copy")
	assert.Len(t, seen, 1)

	p := s.pool
	_, err = call(s, func(context.Context, int) (int, error) { return p.Workers(), nil }, 0)
	require.ErrorContains(t, err, "handle")
}

var (
	errPlain  = errors.New("never registered")
	errFormed = fmt.Errorf("made by %s", "init")
)

type privateError struct{ Codes []int }

func (e privateError) Error() string { return fmt.Sprint(e.Codes) }

func TestAProcessKnowsEveryTypeAndSentinel(t *testing.T) {
	s := newScene(t).processes(1)
	type private struct{ held any }
	v := any(private{&private{stranger{1}}})
	assert.Equal(t, v, testutil.Must(call(s, same[any], v)))

	_, err := call(s, func(_ context.Context, sent error) (int, error) {
		if sent != errFormed { //nolint:errorlint // identity is the point
			return 0, errors.New("the sentinel arrived as a copy")
		}
		return 0, fmt.Errorf("all: %w", errors.Join(errPlain, errFormed, privateError{[]int{4}}))
	}, errFormed)
	require.ErrorIs(t, err, errPlain)
	require.ErrorIs(t, err, errFormed)
	var own privateError
	require.ErrorAs(t, err, &own)
	assert.Equal(t, []int{4}, own.Codes)
}

type limitError struct {
	name   string
	limit  *int
	detail any
}

func (e limitError) Error() string { return e.name }

var (
	errLaidOut = limitError{name: "by the linker", limit: &[]int{1}[0]}
	errMade    = limitError{name: fmt.Sprint("at start-up ", 1), detail: new(3)}
)

func TestASentinelDeclaredAsAStructMatchesAcrossProcesses(t *testing.T) {
	s := newScene(t).processes(1)
	for i, sentinel := range []limitError{errLaidOut, errMade} {
		_, err := call(s, func(_ context.Context, i int) (int, error) {
			return 0, fmt.Errorf("wrapped: %w", []limitError{errLaidOut, errMade}[i])
		}, i)
		require.ErrorIs(t, err, sentinel)
		assert.True(t, testutil.Must(call(s, same[any], any(sentinel))) == any(sentinel)) //nolint:testifylint // Equal follows pointers
	}

	derived := errLaidOut
	derived.detail = 7
	out := testutil.Must(call(s, same[any], any(derived))).(limitError)
	assert.Equal(t, derived, out)
	assert.NotSame(t, derived.limit, out.limit)
}

// An error can happen to equal a run of package variables, such as these.
var served = struct {
	limit *int
	count int
}{limit: new(1)}

type (
	codeError struct {
		limit *int
		Code  int
	}
	rangeError struct{ limit, Floor *int }
)

func (codeError) Error() string  { return "failed" }
func (rangeError) Error() string { return "failed" }

func TestAnErrorThatLooksLikeAVariableTakesNothingElseFromIt(t *testing.T) {
	s := newScene(t).processes(1)
	served.count = 42
	defer func() { served.count = 0 }()
	for i, want := range []error{codeError{limit: served.limit}, rangeError{limit: served.limit}} {
		_, err := call(s, func(_ context.Context, i int) (int, error) {
			return 0, []error{codeError{limit: served.limit}, rangeError{limit: served.limit}}[i]
		}, i)
		assert.Equal(t, want, err)
	}
}

func TestLibraryStateThatIsMadeOnFirstUseWorksInAProcessOrIsRefused(t *testing.T) {
	s := newScene(t).processes(1)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testutil.Must(io.WriteString(w, "short enough for the fixed code"))
	require.NoError(t, w.Close())
	text, err := call(s, func(_ context.Context, r *gzip.Reader) ([]byte, error) { return io.ReadAll(r) }, testutil.Must(gzip.NewReader(&packed)))
	require.NoError(t, err)
	assert.Equal(t, "short enough for the fixed code", string(text))

	_, err = call(s, same[*gob.Encoder], gob.NewEncoder(new(bytes.Buffer)))
	require.ErrorContains(t, err, "only inside this process")
}

func TestANodeRunsNoClosureAndLearnsTypesFromSamples(t *testing.T) {
	s := newScene(t)
	addr, _ := s.serve(testutil.Must(threadpool.New(1)), secret)
	s.dial([]string{addr})
	_, err := call(s, multiplier{2}.apply, 3)
	require.ErrorIs(t, err, remote.ErrNotRegistered)
	_, err = call(s, echo, any(square))
	require.ErrorContains(t, err, "cannot leave its process")

	type (
		hidden  struct{ n int }
		library struct{ held any }
	)
	remote.RegisterTypesIn(library{hidden{}})
	assert.Equal(t, library{hidden{3}}, testutil.Must(call(s, echo, any(library{hidden{3}}))))
	assert.Panics(t, func() { remote.RegisterTypesIn(make(chan int)) })
}
