package remote_test

import (
	"context"
	"os"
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

func kill(t testing.TB, pid int) {
	victim := testutil.Must(os.FindProcess(pid))
	require.NoError(t, victim.Kill())
	require.NoError(t, victim.Release())
}

func TestAProcessHasItsOwnGlobals(t *testing.T) {
	s := newScene(t).processes(1)
	assert.Equal(t, "1", testutil.Must(s.do("count")))
	assert.Equal(t, "2", testutil.Must(s.do("count")))
	assert.Zero(t, globalN)

	_, err := s.do("panic strangely")
	var ex *supervision.RemoteException
	require.ErrorAs(t, err, &ex)
	assert.Equal(t, "remote_test.stranger", ex.RemoteClass())
	assert.Equal(t, stranger{1}, ex.RemoteValue())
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

func TestAMapWhoseWorkersKeepUpStopsAtAFailure(t *testing.T) {
	s := newScene(t).processes(1)
	_, err := threadpool.Map(s.ctx, s.pool, make([]int, 50), func(context.Context, int) (int, error) { return 0, errOwn })
	require.ErrorIs(t, err, errOwn)
	assert.Equal(t, threadpool.Stats{Workers: 1, Accepted: 50, Completed: 50, Failed: 1, Canceled: 49}, s.pool.Stats())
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
	f, state := future.New[int]()
	for _, v := range []any{s.pool, transfer.Share(1), state, testutil.Must(transfer.NewChannel[int](1))} {
		_, err := call(s, echo, v)
		var refusal *transfer.Error
		require.ErrorAs(t, err, &refusal, "%T", v)
	}
	require.NoError(t, state.Complete(1))
	assert.True(t, f.IsCompleted())

	_, err := call(s, reverse, make([]byte, remote.MaxMessageSize+1))
	require.ErrorIs(t, err, remote.ErrTooLarge)
	assert.Zero(t, s.pool.Stats().Accepted)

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
