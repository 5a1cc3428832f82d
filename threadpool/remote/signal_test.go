//go:build unix

package remote_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// alive is false for a zombie too: an orphan stays one where init does not reap.
func alive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

// freeze stops child processes. The signal alone would not do: it is delivered later,
// and until then a process goes on answering.
func freeze(t testing.TB, pids ...int) {
	for _, pid := range pids {
		require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
		var status syscall.WaitStatus
		testutil.Must(syscall.Wait4(pid, &status, syscall.WUNTRACED, nil))
		require.True(t, status.Stopped())
	}
}

func TestAFrozenWorkerIsReplaced(t *testing.T) {
	s := newScene(t).processes(1, impatient)
	held, queued := s.start("hold", 0), s.start("", 1)
	freeze(t, s.running(0))
	require.ErrorContains(t, s.failure(held), "stopped answering")
	assert.Equal(t, "1", testutil.Must(queued.Await(s.ctx)))
}

func TestAWorkerLeavesCtrlCToItsParentAndHasItsArgumentsAndEnvironment(t *testing.T) {
	s := newScene(t).processes(1)
	held := s.start("hold", 0)
	worker := s.running(0)
	require.NoError(t, syscall.Kill(worker, syscall.SIGINT))
	if cmdline, err := os.ReadFile("/proc/" + strconv.Itoa(worker) + "/cmdline"); err == nil {
		assert.Equal(t, strings.Join(os.Args, "\x00")+"\x00", string(cmdline))
		assert.Equal(t, testutil.Must(os.ReadFile("/proc/self/comm")), testutil.Must(os.ReadFile("/proc/"+strconv.Itoa(worker)+"/comm")))
		environ := testutil.Must(os.ReadFile("/proc/" + strconv.Itoa(worker) + "/environ"))
		assert.ElementsMatch(t, append(os.Environ(), "CLOISTER_WORKER=1", ""), strings.Split(string(environ), "\x00"))
	}
	s.release()
	assert.Equal(t, "released", testutil.Must(held.Await(s.ctx)))
}

func TestAFrozenNodeLosesOnlyWhatItStartedAndIsUsedAgain(t *testing.T) {
	s := newScene(t)
	addrs, _ := s.nodes(3)
	s.dial(addrs, impatient)
	held := []*future.Future[string]{s.start("hold", 0), s.start("hold", 1)}
	busy, spared := s.running(0), s.running(1)
	idle := testutil.Must(call(s, pid, 0))
	freeze(t, busy, idle)
	queued := []*future.Future[string]{s.start("", 2), s.start("", 3)}

	require.ErrorIs(t, s.failure(held[0]), remote.ErrNodeLost)
	s.release()
	assert.Equal(t, []string{"released", "2", "3"}, testutil.Must(future.All(s.ctx, held[1], queued[0], queued[1])))
	testutil.Until(t, "both are given up", func() bool { return s.pool.Workers() == 1 })
	for _, pid := range []int{busy, idle} {
		require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	}
	testutil.Until(t, "both are back", func() bool { return s.pool.Workers() == 3 })
	assert.Equal(t, []int{spared, spared}, append(s.runs(2), s.runs(3)...))
}

func TestACrashIsReportedWhereChildrenAreReapedUnseen(t *testing.T) {
	s := newScene(t)
	_, line := s.play("careless " + strconv.Itoa(int(syscall.SIGCHLD)))
	assert.Contains(t, line, "ended with")
}
