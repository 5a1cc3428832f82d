package survey_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

func TestMain(m *testing.M) {
	remote.ServeIfWorker()
	testutil.Main(m)
}

func echo(_ context.Context, v any) (any, error) { return v, nil }

func newThreads(t *testing.T) *threadpool.Pool {
	t.Helper()
	pool, err := threadpool.New(1)
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func newProcesses(t *testing.T) *threadpool.Pool {
	t.Helper()
	pool, err := remote.Processes(t.Context(), 1)
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

// run runs one task and waits for its outcome.
func run[A, R any](t *testing.T, pool *threadpool.Pool, fn func(context.Context, A) (R, error), arg A) (result R, err error) {
	f, err := threadpool.Submit(t.Context(), pool, fn, arg)
	if err != nil {
		return result, err
	}
	return f.Await(t.Context())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A transcript records what a value does when it is used.
type transcript struct{ strings.Builder }

func (log *transcript) add(observations ...any) { fmt.Fprintln(&log.Builder, observations...) }

// record returns the transcript of use, including any panic.
func record(use func(*transcript)) (text string) {
	var log transcript
	defer func() {
		if p := recover(); p != nil {
			log.add("panic:", p)
		}
		text = log.String()
	}()
	use(&log)
	return
}
