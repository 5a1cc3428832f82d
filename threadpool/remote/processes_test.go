package remote_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

// muteWorkers keeps the workers' crash dumps out of the test's output.
func muteWorkers(t *testing.T) {
	stderr := os.Stderr
	os.Stderr = testutil.Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	t.Cleanup(func() { _, os.Stderr = os.Stderr.Close(), stderr })
}

func kill(t testing.TB, pid int) { require.NoError(t, testutil.Must(os.FindProcess(pid)).Kill()) }

func TestAProcessHasItsOwnGlobals(t *testing.T) {
	s := newScene(t).processes(1)
	assert.Equal(t, "1", testutil.Must(s.do("count")))
	assert.Equal(t, "2", testutil.Must(s.do("count")))
	assert.Zero(t, globalN)

	_, err := s.do("panic strangely")
	var ex *supervision.RemoteException
	require.ErrorAs(t, err, &ex)
	assert.Equal(t, "remote_test.stranger", ex.RemoteClass())
	assert.Nil(t, ex.RemoteValue(), "the type is not registered")
}

func TestACrashSaysHowTheWorkerEnded(t *testing.T) {
	muteWorkers(t)
	var reports testutil.Trail[*supervision.RemoteException]
	s := newScene(t)
	s.use(remote.Processes(s.ctx, 1, remote.WithPoolOptions(threadpool.WithPanicHandler(reports.Add))))
	var crash *remote.Crash
	_, err := s.do("exit")
	require.ErrorAs(t, err, &crash)
	assert.Equal(t, 3, crash.ExitCode)
	assert.Contains(t, crash.Output, "last words")

	_, err = s.do("overflow")
	require.ErrorContains(t, err, "exit status 2: fatal error: stack overflow")
	assert.Contains(t, reports.All()[1].RemoteStack(), "remote_test.descend")

	held := s.start("hold", 0)
	kill(t, s.running(0))
	require.ErrorAs(t, s.failure(held), &crash)
	assert.Equal(t, s.running(0), crash.PID)
	assert.Equal(t, 4, testutil.Must(call(s, square, 2)))
	assert.Equal(t, 3, reports.Len())
	assert.EqualValues(t, 3, s.pool.Stats().Restarts)
}

func TestACrashAmongTasksSentAheadFailsOnlyItself(t *testing.T) {
	muteWorkers(t)
	s := newScene(t).processes(2, remote.WithPoolOptions(threadpool.WithQueueSize(1000)))
	s.warm()
	var fs []*future.Future[string]
	for id := range 600 {
		do := map[int]string{50: "exit", 7: "long", 49: "long"}[id%100]
		if id%200 == 49 {
			do = ""
		}
		fs = append(fs, s.start(do, id))
	}
	for id, r := range testutil.Must(future.AllSettled(s.ctx, fs...)) {
		require.Equal(t, id%100 == 50, r.Err != nil, "task %d: %v", id, r.Err)
		require.True(t, r.Err != nil || r.Value == strconv.Itoa(id) || len(r.Value) == 2000)
		require.Len(t, s.runs(id), 1, "task %d", id)
	}
}

func TestKillingAnIdleWorkerFailsNothing(t *testing.T) {
	s := newScene(t).processes(1)
	for range 3 {
		victim := testutil.Must(os.FindProcess(testutil.Must(call(s, pid, 0))))
		require.NoError(t, victim.Kill())
		testutil.Until(t, "it is dead", func() bool { return !alive(victim.Pid) })
	}
	assert.Equal(t, 4, testutil.Must(call(s, square, 2)))
}

func TestRetriesRunACrashedTaskAgain(t *testing.T) {
	muteWorkers(t)
	s := newScene(t).processes(1, remote.WithRetries(2))
	require.ErrorContains(t, s.failure(s.start("exit", 0)), "exit status 3")
	assert.Len(t, s.runs(0), 3)
	require.Error(t, s.failure(s.start("panic", 1)))
	assert.Len(t, s.runs(1), 1)
}

func TestATaskThatIgnoresItsContextIsKilled(t *testing.T) {
	s := newScene(t).processes(1, remote.WithGracePeriod(20*time.Millisecond))
	own, cancel := context.WithCancel(s.ctx)
	hung := testutil.Must(threadpool.Submit(own, s.pool, perform, act{"hang", s.dir, 0}))
	victim, next := s.running(0), s.start("", 1)
	cancel()
	require.ErrorIs(t, s.failure(hung), context.Canceled)
	require.ErrorContains(t, s.failure(hung), "killed")
	assert.Equal(t, "1", testutil.Must(next.Await(s.ctx)))
	assert.False(t, alive(victim))
}

func TestBootloaderResizeAndReload(t *testing.T) {
	s := newScene(t)
	path := filepath.Join(s.dir, "config")
	_, err := remote.Processes(s.ctx, 2, remote.WithBootloader(boot, path))
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.WriteFile(path, []byte("one"), 0o600))
	s.processes(1, remote.WithBootloader(boot, path))
	assert.Equal(t, "one", testutil.Must(s.do("booted")))
	old := testutil.Must(call(s, pid, 0))

	require.NoError(t, os.Remove(path))
	require.ErrorIs(t, s.pool.Reload(s.ctx), os.ErrNotExist)
	assert.Equal(t, old, testutil.Must(call(s, pid, 0)))

	require.NoError(t, os.WriteFile(path, []byte("two"), 0o600))
	require.NoError(t, s.pool.Reload(s.ctx))
	assert.Equal(t, "two", testutil.Must(s.do("booted")))
	assert.False(t, alive(old))

	require.NoError(t, s.pool.Resize(s.ctx, 2))
	held := []*future.Future[string]{s.start("hold", 0), s.start("hold", 1)}
	assert.NotEqual(t, s.running(0), s.running(1))
	s.release()
	require.NoError(t, s.pool.Resize(s.ctx, 1))
	testutil.Must(future.All(s.ctx, held...))
	assert.Equal(t, 1, s.pool.Workers())
	s.pool.Close()
	assert.False(t, alive(s.running(0)) || alive(s.running(1)))
}

func TestChangesThatOverlapACloseLoseNothing(t *testing.T) {
	s := newScene(t).processes(1)
	var changes []*future.Future[int]
	for i := range 6 {
		changes = append(changes, future.Then(future.Completed(i), func(i int) (int, error) {
			if i%2 == 0 {
				return i, s.pool.Reload(s.ctx)
			}
			return i, s.pool.Resize(s.ctx, 1+i%3)
		}))
	}
	var tasks []*future.Future[string]
	for id := range 20 {
		tasks = append(tasks, s.start("", id))
	}
	testutil.Must(future.Race(s.ctx, changes...))
	s.pool.Close()

	for _, change := range testutil.Must(future.AllSettled(s.ctx, changes...)) {
		if change.Err != nil {
			require.ErrorIs(t, change.Err, threadpool.ErrClosed)
		}
	}
	for id, result := range testutil.Must(future.All(s.ctx, tasks...)) {
		assert.Equal(t, strconv.Itoa(id), result)
		require.Len(t, s.runs(id), 1)
		assert.False(t, alive(s.running(id)))
	}
}

func TestAResizeThatACloseOvertakesSaysSo(t *testing.T) {
	s := newScene(t)
	s.release()
	s.processes(1, remote.WithBootloader(perform, act{"hold", s.dir, 0}))
	require.NoError(t, os.Remove(filepath.Join(s.dir, "release")))
	resizing := future.Then(future.Completed(0), func(int) (string, error) { return "", s.pool.Resize(s.ctx, 2) })
	testutil.Until(t, "the second worker is booting", func() bool { return len(s.runs(0)) == 2 })
	s.pool.Close()
	require.ErrorIs(t, s.failure(resizing), threadpool.ErrClosed)
}

func TestAPanicHandlerCanCloseThePool(t *testing.T) {
	s := newScene(t)
	var closed atomic.Bool
	s.use(remote.Processes(s.ctx, 1, remote.WithGracePeriod(time.Millisecond), remote.WithPoolOptions(threadpool.WithPanicHandler(func(*supervision.RemoteException) {
		s.pool.Close()
		closed.Store(true)
	}))))
	require.ErrorContains(t, s.failure(s.start("panic", 0)), "over 7")
	testutil.Until(t, "Close returns", closed.Load)
}

func TestWorkersEndWithTheirParent(t *testing.T) {
	s := newScene(t)
	parent, line := s.play("parent")
	require.NoError(t, parent.Process.Kill())
	testutil.Until(t, "the worker ends", func() bool { return !alive(testutil.Must(strconv.Atoi(line))) })
}

func TestAMissingServeIfWorkerIsNamed(t *testing.T) {
	_, line := newScene(t).play("forgetful")
	assert.Contains(t, line, "make remote.ServeIfWorker() the first line of main")
}

func TestWhatCannotLeaveTheProcessIsRefused(t *testing.T) {
	s := newScene(t).processes(1)
	_, err := call(s, func(context.Context, int) (int, error) { return 0, nil }, 0)
	require.ErrorIs(t, err, remote.ErrNotRegistered)
	_, err = call(s, localOnly, 0)
	require.ErrorIs(t, err, remote.ErrNotRegistered)
	require.ErrorContains(t, err, "before ServeIfWorker")

	f, state := future.New[int]()
	for _, v := range []any{s.pool, transfer.Share(1), state, testutil.Must(transfer.NewChannel[int](1)), square} {
		_, err = call(s, echo, v)
		var refusal *transfer.Error
		require.ErrorAs(t, err, &refusal, "%T", v)
	}
	require.NoError(t, state.Complete(1))
	assert.True(t, f.IsCompleted())

	_, err = call(s, reverse, make([]byte, remote.MaxMessageSize+1))
	require.ErrorIs(t, err, remote.ErrTooLarge)
	assert.EqualValues(t, 1, s.pool.Stats().Accepted)

	assert.Panics(t, func() { remote.Register("square", localOnly) })
	assert.Panics(t, func() { remote.Register[int, int]("nil", nil) })
	assert.NotPanics(t, func() { remote.Register("square", square) })
}

func TestALargeMessagePasses(t *testing.T) {
	size := 257 << 20
	if testutil.Race {
		size = 9 << 20
	}
	s := newScene(t).processes(1)
	data := make([]byte, size)
	data[0], data[size/2], data[size-1] = 1, 2, 3
	back := testutil.Must(call(s, reverse, data))
	assert.Equal(t, [4]int{size, 3, 2, 1}, [4]int{len(back), int(back[0]), int(back[size/2]), int(back[size-1])})
}

func TestCloseWaitsForATaskThatIsRetried(t *testing.T) {
	muteWorkers(t)
	for range 5 {
		s := newScene(t).processes(1, remote.WithRetries(1))
		s.warm()
		fs := []*future.Future[string]{s.start("", 0), s.start("", 1), s.start("exit", 2)}
		require.NoError(t, s.pool.Shutdown(s.ctx))
		assert.True(t, fs[0].IsCompleted() && fs[1].IsCompleted() && fs[2].IsCompleted())
		assert.Len(t, s.runs(2), 2)
	}
}
