//go:build unix

package remote_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// These tests treat a program as a service manager or a terminal would.

var (
	ownGroup     = &syscall.SysProcAttr{Setpgid: true}
	drainSignals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}
)

func init() {
	// A service has one task that waits and one that runs a program, and drains on a signal.
	roles["service"] = func(ctx context.Context, dir string) {
		signaled, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		defer stop()
		p := testutil.Must(remote.Processes(ctx, 2))
		held := testutil.Must(threadpool.Submit(ctx, p, perform, act{"hold", dir, 0}))
		ran := testutil.Must(threadpool.Submit(ctx, p, perform, act{"run", dir, 1}))
		<-signaled.Done()
		fmt.Println("draining")
		p.Close()
		fmt.Println(future.All(ctx, held, ran))
	}
	roles["limited"] = func(ctx context.Context, _ string) {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 32, Max: 32}); err != nil {
			panic(err)
		}
		_, err := remote.Processes(ctx, 30)
		fmt.Println(err)
	}
}

func TestADrainSurvivesASignalToTheGroupAndToEachProcess(t *testing.T) {
	for _, sig := range drainSignals {
		t.Run(sig.String(), func(t *testing.T) {
			s := newScene(t)
			service, next := s.playWith("service "+s.dir, ownGroup)
			workers := []int{s.running(0), s.running(1)}
			s.running(programID)
			for _, pid := range append(workers, -service.Process.Pid) {
				require.NoError(t, syscall.Kill(pid, sig))
			}
			assert.Equal(t, "draining", next())
			s.release()
			assert.Equal(t, "[released ran] <nil>", next())
		})
	}
}

func TestWorkersAndTheirProgramsEndWithTheParentEvenIfFrozen(t *testing.T) {
	s := newScene(t)
	service, _ := s.playWith("service "+s.dir, ownGroup)
	family := []int{s.running(0), s.running(1), s.running(programID)}
	require.NoError(t, syscall.Kill(s.running(1), syscall.SIGSTOP))
	require.NoError(t, service.Process.Kill())
	for _, pid := range family {
		testutil.Until(t, "each ends", func() bool { return !alive(pid) })
	}
}

func TestAProgramEndsWithTheWorkerThatStartedIt(t *testing.T) {
	for name, end := range map[string]func(*scene, *future.Future[string]){
		"canceled": func(_ *scene, f *future.Future[string]) { f.Cancel() },
		"crashed":  func(s *scene, _ *future.Future[string]) { kill(s, s.running(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t).processes(1, remote.WithGracePeriod(20*time.Millisecond))
			f := s.start("run", 0)
			program := s.running(programID)
			end(s, f)
			testutil.Until(t, "the program ends", func() bool { return !alive(program) })
		})
	}
}

func TestRunningOutOfDescriptorsNamesTheLimit(t *testing.T) {
	_, line := newScene(t).play("limited")
	assert.Contains(t, line, "ulimit -n")
}

// stdinAtInit is what a reader that is made at package level has.
var stdinAtInit = os.Stdin

func TestAWorkersInputIsTheNullDevice(t *testing.T) {
	s := newScene(t).processes(1)
	assert.True(t, testutil.Must(call(s, func(context.Context, int) (bool, error) {
		runtime.GC()
		data, err := io.ReadAll(stdinAtInit)
		return len(data) == 0 && os.SameFile(testutil.Must(os.Stdin.Stat()), testutil.Must(os.Stat(os.DevNull))), err
	}, 0)))
}

func describeProcess(context.Context, int) (string, error) {
	dir, err := os.Getwd()
	umask := syscall.Umask(0)
	return fmt.Sprint(os.Args, os.Getenv("CLOISTER_TEST_SETTING"), dir, umask, testutil.Must(os.Stdout.Stat()).Mode()), err
}

func TestEveryWorkerStartsAlike(t *testing.T) {
	t.Setenv("CLOISTER_TEST_SETTING", "before")
	s := newScene(t).processes(1)
	first := testutil.Must(call(s, describeProcess, 0))

	t.Setenv("CLOISTER_TEST_SETTING", "after")
	t.Chdir(s.dir)
	args, stdout, umask := os.Args, os.Stdout, syscall.Umask(0o027)
	os.Args, os.Stdout = []string{"changed"}, testutil.Must(os.Create(filepath.Join(s.dir, "out")))
	err := s.pool.Reload(s.ctx)
	_, _, os.Args, os.Stdout = os.Stdout.Close(), syscall.Umask(umask), args, stdout

	require.NoError(t, err)
	assert.Equal(t, first, testutil.Must(call(s, describeProcess, 0)))
}

func TestAPoolLeavesNoDescriptorOpen(t *testing.T) {
	s := newScene(t)
	open := func() int { return len(testutil.Must(os.ReadDir("/dev/fd"))) }
	testutil.Must(remote.Processes(s.ctx, 1)).Close() // which starts the runtime's poller
	before := open()
	s.processes(2)
	held := s.start("hold", 0)
	kill(t, s.running(0))
	require.ErrorContains(t, s.failure(held), strconv.Itoa(s.running(0)))
	s.pool.Close()
	assert.LessOrEqual(t, open(), before)
}
