package remote_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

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

func TestAWorkerThatIsSlowToBootIsWaitedFor(t *testing.T) {
	const timeout = time.Second
	muteWorkers(t)
	s := newScene(t)
	s.release()
	s.processes(1, remote.WithBootloader(perform, act{"hold", s.dir, 0}), remote.WithTimeout(timeout))
	require.NoError(t, os.Remove(filepath.Join(s.dir, "release")))
	crashing, queued := s.start("exit", 1), s.start("", 2)
	require.ErrorContains(t, s.failure(crashing), "exit status 3")

	time.Sleep(3 * timeout) // longer than a pool waits for a worker that fails to start
	s.release()
	assert.Equal(t, "2", testutil.Must(queued.Await(s.ctx)))
	assert.Len(t, s.runs(0), 2)
}
