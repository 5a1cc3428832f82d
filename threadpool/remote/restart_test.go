package remote_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

var bootedBefore bool // in this worker process

// onReboot is a bootloader that performs its act on every run but a process's first.
func onReboot(ctx context.Context, a act) (string, error) {
	if !bootedBefore {
		bootedBefore = true
		return "", nil
	}
	return perform(ctx, a)
}

func TestNoTaskStartsWhileItsWorkerRebootsAfterAPanic(t *testing.T) {
	s := newScene(t)
	s.processes(1, remote.WithBootloader(onReboot, act{Do: "hold", Dir: s.dir}))
	_, err := s.do("panic")
	require.ErrorAs(s, err, new(*quotaError))
	next := s.start("", 1)
	s.running(0)
	assert.Never(s, func() bool { return s.pool.Stats().Running > 0 }, 50*time.Millisecond, time.Millisecond, "its time limit would run")
	s.release()
	assert.Equal(s, "1", testutil.Must(next.Await(s.ctx)))
}

func TestCloseDoesNotWaitForARebootThatNoTaskNeeds(t *testing.T) {
	s := newScene(t)
	s.processes(1, remote.WithBootloader(onReboot, act{Do: "hang"}), remote.WithGracePeriod(10*time.Millisecond))
	_, err := s.do("panic")
	require.ErrorAs(s, err, new(*quotaError))
	s.start("", 1).Cancel()
	short, cancel := context.WithTimeout(s.ctx, time.Millisecond)
	defer cancel()
	_, err = threadpool.Map(short, s.pool, []int{1, 2}, square)
	require.ErrorIs(s, err, context.DeadlineExceeded)
	require.NoError(s, s.pool.Shutdown(s.ctx))
}

func TestPauseReachesATaskThatWaitsOnANode(t *testing.T) {
	s := newScene(t)
	served := testutil.Must(threadpool.New(1))
	t.Cleanup(served.Close)
	addr, _ := s.serve(served, secret)
	served.Pause()
	s.dial([]string{addr})
	waiting := s.start("", 1)
	testutil.Until(s, "the node has it", func() bool { return served.Pending() == 1 })
	s.pool.Pause()
	testutil.Until(s, "it is back", func() bool { return s.pool.Pending() == 1 })
	served.Resume()
	s.pool.Resume()
	assert.Equal(s, "1", testutil.Must(waiting.Await(s.ctx)))
}

func TestARebootThatFailsDoesNotHideThePanic(t *testing.T) {
	s := newScene(t)
	s.processes(1, remote.WithBootloader(onReboot, act{Do: "fail"}))
	for range 15 {
		_, err := s.do("panic")
		require.ErrorAs(s, err, new(*quotaError))
	}
}

// A lastAct is a Local's value, which performs the act when it is closed and then leaves act 1's mark.
type lastAct struct{ act }

func (l *lastAct) Close() {
	testutil.Must(perform(context.Background(), l.act))
	testutil.Must(perform(context.Background(), act{Dir: l.Dir, ID: 1}))
}

var lastActs = actor.NewLocal(func(context.Context) (*lastAct, error) { return new(lastAct), nil })

func onClose(ctx context.Context, a act) (int, error) {
	testutil.Must(lastActs.Get(ctx)).act = a
	return 0, nil
}

func TestAWorkerProcessHasTimeToCloseItsLocalsUntilShutdownGivesUp(t *testing.T) {
	const grace = 10 * time.Millisecond
	for _, patient := range []bool{true, false} {
		s := newScene(t)
		s.processes(1, remote.WithBootloader(onClose, act{Do: "hold", Dir: s.dir}), remote.WithGracePeriod(grace))
		ctx, giveUp := context.WithCancel(s.ctx)
		stopped := make(chan error)
		go func() { stopped <- s.pool.Shutdown(ctx) }()
		pid := s.running(0)
		if patient {
			assert.Never(s, func() bool { return !alive(pid) }, 10*grace, grace)
			s.release()
			require.NoError(s, <-stopped)
			assert.Len(s, s.runs(1), 1)
		}
		if giveUp(); !patient {
			require.ErrorIs(s, <-stopped, context.Canceled)
			s.gone(pid)
		}
	}
}
