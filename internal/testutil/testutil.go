// Package testutil is what the tests of several packages have in common.
package testutil

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/cloister-go/cloister/internal/osthread"
)

// patience bounds every wait, so that a hang fails its own test. No passing test
// depends on it.
const patience = 30 * time.Second

// Start begins a test. If the test hangs, it prints the goroutines and ends the
// context that it returns. At the end, after the test's other clean-ups, it checks that
// no goroutine or pinned thread is left. Tests that call it cannot be parallel.
func Start(t *testing.T) context.Context {
	t.Helper()
	before, threads := goleak.IgnoreCurrent(), osthread.Reserved()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	hung := time.AfterFunc(patience-time.Second, func() { _ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1) })
	t.Cleanup(func() {
		defer cancel()
		hung.Stop()
		if t.Failed() {
			return
		}
		Until(t, "the pinned threads are given back", func() bool { return osthread.Reserved() <= threads })
		// goleak cannot parse the deep stack of a thread that is still unwinding from
		// many a Goexit, and gives the rest less time to end than a busy machine needs.
		Until(t, "no stack is too deep to print", func() bool { return !strings.Contains(stacks(), "frames elided") })
		expected := append(collectorGoroutines(), before)
		leaks := goleak.Find(expected...)
		for deadline := time.Now().Add(patience); leaks != nil && time.Now().Before(deadline); {
			runtime.Gosched()
			leaks = goleak.Find(expected...)
		}
		require.NoError(t, leaks)
	})
	return ctx
}

// Main runs a package's tests, and fails them if they leave a goroutine behind.
func Main(m *testing.M) { goleak.VerifyTestMain(m, collectorGoroutines()...) }

// collectorGoroutines matches the goroutines on which the runtime runs cleanups and
// finalizers. They are always there, but a stack dump shows them only while they work.
func collectorGoroutines() []goleak.Option {
	return []goleak.Option{
		goleak.IgnoreAnyFunction("runtime.runCleanups"),
		goleak.IgnoreAnyFunction("runtime.runFinalizers"),
	}
}

// Until waits for cond.
func Until(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !cond() {
		require.Eventually(t, cond, patience, 200*time.Microsecond, "waiting until %s", what)
	}
}

func stacks() string {
	dump := make([]byte, 1<<20)
	return string(dump[:runtime.Stack(dump, true)])
}

// Collected waits for cond, running the garbage collector.
func Collected(t testing.TB, what string, cond func() bool) {
	t.Helper()
	Until(t, what, func() bool {
		runtime.GC()
		return cond()
	})
}

// ThreadsEnd waits until the OS threads with these ids have exited. Only Linux
// can tell; elsewhere it returns at once.
func ThreadsEnd(t testing.TB, ids ...uint64) {
	t.Helper()
	for _, id := range ids {
		Until(t, "the thread exits", func() bool {
			_, err := os.Stat(fmt.Sprint("/proc/self/task/", id))
			return err != nil
		})
	}
}

// EachProcs runs test with GOMAXPROCS 1, 2 and 8.
func EachProcs(t *testing.T, test func(t *testing.T)) {
	for _, n := range []int{1, 2, 8} {
		t.Run(fmt.Sprint("procs=", n), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(n))
			test(t)
		})
	}
}

// Seed returns the seed for a random test: CLOISTER_SEED, or else 1.
func Seed(t testing.TB) uint64 {
	t.Helper()
	seed := uint64(1)
	if s := os.Getenv("CLOISTER_SEED"); s != "" {
		var err error
		seed, err = strconv.ParseUint(s, 10, 64)
		require.NoError(t, err, "CLOISTER_SEED")
	}
	return seed
}

// Heap returns the bytes of heap that are in use after a collection.
func Heap() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// A Log is what has been written to slog.Default.
type Log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

// CaptureLog redirects slog.Default until the test ends.
func CaptureLog(t testing.TB) *Log {
	l, old, out, flags := new(Log), slog.Default(), log.Writer(), log.Flags()
	slog.SetDefault(slog.New(slog.NewTextHandler(l, nil)))
	t.Cleanup(func() {
		slog.SetDefault(old)
		log.SetOutput(out)
		log.SetFlags(flags)
	})
	return l
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

// A Trail records events from any thread, in order.
type Trail[T any] struct {
	mu     sync.Mutex
	events []T
}

// Add records an event.
func (tr *Trail[T]) Add(event T) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.events = append(tr.events, event)
}

// All returns the events so far.
func (tr *Trail[T]) All() []T {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return append([]T(nil), tr.events...)
}

// Len returns the number of events so far.
func (tr *Trail[T]) Len() int { return len(tr.All()) }

// Await waits for n events, and returns them all.
func (tr *Trail[T]) Await(t testing.TB, n int) []T {
	t.Helper()
	Until(t, fmt.Sprint("there are ", n, " events"), func() bool { return tr.Len() >= n })
	return tr.All()
}

// Must returns v, and panics if err is not nil. It is for set-up that cannot fail.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Lagging returns a context whose deadline is d away, and whose timer is 100 ms late.
func Lagging(t testing.TB, parent context.Context, d time.Duration) context.Context {
	due := time.Now().Add(d)
	ctx, cancel := context.WithDeadline(parent, due.Add(100*time.Millisecond))
	t.Cleanup(cancel)
	return lagging{ctx, due}
}

type lagging struct {
	context.Context
	due time.Time
}

func (l lagging) Deadline() (time.Time, bool) { return l.due, true }
