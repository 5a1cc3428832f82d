package remote_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// A life is one incarnation of a worker.
type life struct {
	Born    string // tells it from every other
	PID     int
	Setting string // its bootloader's argument
	Tasks   int
}

var lives = actor.NewLocal(func(context.Context) (*life, error) {
	l := &life{PID: os.Getpid()}
	l.Born = fmt.Sprintf("%d %p %d", l.PID, l, time.Now().UnixNano())
	return l, nil
})

func configure(ctx context.Context, setting string) error {
	if setting == "bad" {
		return errOwn
	}
	testutil.Must(lives.Get(ctx)).Setting = setting
	return nil
}

func visit(ctx context.Context, retire bool) (l life, err error) {
	mine := testutil.Must(lives.Get(ctx))
	if mine.Tasks++; retire {
		err = threadpool.Retire(ctx)
	}
	return *mine, err
}

// eachKindOfWorker runs one behaviour against pinned threads, unpinned workers and processes.
func eachKindOfWorker(t *testing.T, workers int, test func(s *scene), opts ...threadpool.Option) {
	opts = append(opts, threadpool.WithQueueSize(500))
	local := append(slices.Clip(opts), silent, threadpool.WithBootloader(configure, "first"))
	t.Run("pinned", func(t *testing.T) { test(newScene(t).use(threadpool.New(workers, local...))) })
	t.Run("unpinned", func(t *testing.T) {
		test(newScene(t).use(threadpool.New(workers, append(local, threadpool.WithoutPinning())...)))
	})
	t.Run("processes", func(t *testing.T) {
		boot := remote.WithBootloader(func(ctx context.Context, setting string) (int, error) { return 0, configure(ctx, setting) }, "first")
		test(newScene(t).processes(workers, boot, remote.WithPoolOptions(opts...), remote.WithGracePeriod(200*time.Millisecond)))
	})
}

func (s *scene) visit(retire bool, opts ...threadpool.TaskOption) *future.Future[life] {
	return testutil.Must(threadpool.Submit(s.ctx, s.pool, visit, retire, opts...))
}

func (s *scene) lives(futures ...*future.Future[life]) []life {
	s.Helper()
	all, err := future.All(s.ctx, futures...)
	require.NoError(s, err)
	return all
}

// gone waits until the process of a life has ended, unless that is this one.
func (s *scene) gone(pid int) {
	testutil.Until(s, "the process ends", func() bool { return pid == os.Getpid() || !alive(pid) })
}

func TestAKeyHasOneWorkerInOrder(t *testing.T) {
	eachKindOfWorker(t, 3, func(s *scene) {
		const keys = 30
		var futures []*future.Future[life]
		for i := range 10 * keys {
			futures = append(futures, s.visit(false, threadpool.WithKey(i%keys)))
		}
		all, workers := s.lives(futures...), map[string]bool{}
		for i, l := range all[keys:] {
			assert.Equal(s, all[i].Born, l.Born)
			assert.Greater(s, l.Tasks, all[i].Tasks)
			workers[l.Born] = true
		}
		assert.Greater(s, len(workers), 1)

		// The keys that shared a worker share the one that replaces it.
		s.lives(s.visit(true, threadpool.WithKey(0)))
		heir := s.lives(s.visit(false, threadpool.WithKey(0)))[0]
		assert.NotContains(s, workers, heir.Born)
		for key, before := range all[:keys] {
			if before.Born == all[0].Born {
				before = heir
			}
			assert.Equal(s, before.Born, s.lives(s.visit(false, threadpool.WithKey(key)))[0].Born)
		}
	})
}

func TestKeyedTasksOutliveTheirWorkers(t *testing.T) {
	eachKindOfWorker(t, 3, func(s *scene) {
		var futures []*future.Future[string]
		for i := range 300 {
			futures = append(futures, testutil.Must(threadpool.Submit(s.ctx, s.pool, perform, act{Dir: s.dir, ID: i}, threadpool.WithKey(i%20))))
			switch i {
			case 100:
				require.NoError(s, s.pool.Resize(s.ctx, 1))
			case 200:
				require.NoError(s, s.pool.Reload(s.ctx))
			}
		}
		for i, f := range futures {
			assert.Equal(s, strconv.Itoa(i), testutil.Must(f.Await(s.ctx)))
			assert.Len(s, s.runs(i), 1)
		}
	})
}

func TestPriorityAndPause(t *testing.T) {
	eachKindOfWorker(t, 1, func(s *scene) {
		s.pool.Pause()
		futures := []*future.Future[life]{s.visit(false, threadpool.WithPriority(-1)), s.visit(false), s.visit(false, threadpool.WithPriority(1))}
		assert.Equal(s, 1, testutil.Must(threadpool.Broadcast(s.ctx, s.pool, visit, false))[0].Tasks, "only a Broadcast runs")
		assert.Equal(s, 3, s.pool.Pending())
		s.pool.Resume()
		for i, l := range s.lives(futures...) {
			assert.Equal(s, 4-i, l.Tasks)
		}
	})
}

func TestBroadcastReachesBusyWorkersToo(t *testing.T) {
	eachKindOfWorker(t, 3, func(s *scene) {
		s.start("hold", 1)
		pid := s.running(1)
		busy := slices.DeleteFunc(s.pool.Inspect(), func(w threadpool.WorkerInfo) bool { return w.State == threadpool.WorkerIdle })
		require.Len(s, busy, 1)
		assert.Contains(s, busy[0].Task, "remote_test.perform")
		assert.WithinDuration(s, time.Now(), busy[0].Since, time.Minute)
		assert.True(s, pid == os.Getpid() || busy[0].SystemID == uint64(pid))

		results := future.Then(future.Completed(0), func(int) ([]life, error) { return threadpool.Broadcast(s.ctx, s.pool, visit, false) })
		testutil.Until(s, "the free workers have run it", func() bool { return s.pool.Completed() == 2 })
		assert.False(s, results.IsCompleted())
		s.release()
		all := testutil.Must(results.Await(s.ctx))
		require.Len(s, all, 3)
		for _, l := range all {
			assert.Equal(s, 1, l.Tasks)
		}
	})
}

func TestReloadWithANewArgument(t *testing.T) {
	eachKindOfWorker(t, 1, func(s *scene) {
		require.NoError(s, threadpool.ReloadWith(s.ctx, s.pool, "second"))
		require.ErrorIs(s, threadpool.ReloadWith(s.ctx, s.pool, "bad"), errOwn)
		require.ErrorContains(s, threadpool.ReloadWith(s.ctx, s.pool, 3), "of type string, not int")
		s.lives(s.visit(true))
		require.NoError(s, s.pool.Resize(s.ctx, 2))
		for _, l := range testutil.Must(threadpool.Broadcast(s.ctx, s.pool, visit, false)) {
			assert.Equal(s, "second", l.Setting)
		}
	})
}

func TestMaxTasksLosesNothing(t *testing.T) {
	eachKindOfWorker(t, 1, func(s *scene) {
		var futures []*future.Future[life]
		for range 25 {
			futures = append(futures, s.visit(false))
		}
		all := s.lives(futures...)
		all = append(all, testutil.Must(threadpool.Map(s.ctx, s.pool, make([]bool, 20), visit))...)
		for i, l := range all {
			assert.Equal(s, i%10+1, l.Tasks)
			assert.Equal(s, all[i-i%10].Born, l.Born)
		}
		s.gone(all[0].PID)
		assert.Equal(s, threadpool.Stats{Workers: 1, Accepted: 45, Completed: 45, Succeeded: 45, Retired: 4}, s.pool.Stats())
	}, threadpool.WithMaxTasks(10))
}

func TestPipeAndForEach(t *testing.T) {
	eachKindOfWorker(t, 2, func(s *scene) {
		var got []int
		for n, err := range threadpool.Pipe(s.ctx, s.pool, threadpool.Stream(s.ctx, s.pool, slices.Values([]int{1, 2, 3}), square), square) {
			require.NoError(s, err)
			got = append(got, n)
		}
		assert.Equal(s, []int{1, 16, 81}, got)
		require.NoError(s, threadpool.ForEach(s.ctx, s.pool, []string{"a", "b"}, configure))
		require.ErrorIs(s, threadpool.ForEach(s.ctx, s.pool, []string{"a", "bad"}, configure), errOwn)
	})
}

func TestATimeLimitKillsAProcess(t *testing.T) {
	s := newScene(t).processes(1, remote.WithPoolOptions(threadpool.WithTaskTimeout(1500*time.Millisecond)), remote.WithGracePeriod(50*time.Millisecond))
	hung, next := s.start("hang", 1), s.start("", 2)
	require.ErrorIs(t, s.failure(hung), context.DeadlineExceeded)
	assert.Equal(t, "2", testutil.Must(next.Await(s.ctx)))
	s.gone(s.running(1))

	_, err := threadpool.Map(s.ctx, s.pool, []act{{Do: "hang"}}, perform)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, threadpool.Stats{Workers: 1, Accepted: 3, Completed: 3, Succeeded: 1, Failed: 2, Restarts: 2}, s.pool.Stats())
}

func TestATaskElsewhereSeesThatItsTimeLimitHasPassed(t *testing.T) {
	s := newScene(t).processes(1, remote.WithPoolOptions(threadpool.WithTaskTimeout(1500*time.Millisecond)))
	testutil.Must(threadpool.Submit(context.Background(), s.pool, perform, act{"say why", s.dir, 0}))
	assert.Contains(t, s.why(), "context deadline exceeded, ")
}

var hoard [][]byte

func leak(_ context.Context, mib int) (int, error) {
	for range mib {
		hoard = append(hoard, slices.Repeat([]byte{1}, 1<<20))
	}
	return os.Getpid(), nil
}

func TestMemoryLimits(t *testing.T) {
	if testutil.Race {
		t.Skip("the race detector multiplies the memory")
	}
	s := newScene(t).processes(1, remote.WithMemoryLimit(100<<20, 200<<20))
	first := testutil.Must(call(s, leak, 1))
	assert.Equal(t, first, testutil.Must(call(s, leak, 100)), "the result stands")
	assert.NotEqual(t, first, testutil.Must(call(s, leak, 1)))
	s.gone(first)

	_, err := call(s, func(ctx context.Context, mib int) (int, error) {
		testutil.Must(leak(ctx, mib))
		<-ctx.Done()
		return 0, nil
	}, 200)
	var crash *remote.Crash
	require.ErrorAs(t, err, &crash)
	assert.Contains(t, fmt.Sprintf("%+v", err), "over its hard limit of 200 MiB")

	_, err = remote.Processes(s.ctx, 1, remote.WithMemoryLimit(2, 1))
	require.ErrorContains(t, err, "at most the hard one")
}

func TestNodesDoWhatTheyCanAndRefuseTheRest(t *testing.T) {
	s := newScene(t)
	addr, _ := s.serve(testutil.Must(threadpool.New(1)), secret)
	_, err := remote.Dial(s.ctx, []string{addr}, secret, remote.WithPoolOptions(threadpool.WithMaxTasks(1)))
	require.ErrorContains(t, err, "on each node")
	s.dial([]string{addr}, remote.WithPoolOptions(threadpool.WithTaskTimeout(1500*time.Millisecond)))
	_, err = threadpool.Submit(s.ctx, s.pool, square, 1, threadpool.WithKey(1))
	require.ErrorContains(t, err, "on each node")
	_, err = threadpool.Broadcast(s.ctx, s.pool, square, 1)
	require.ErrorContains(t, err, "on each node")
	require.ErrorContains(t, threadpool.ReloadWith(s.ctx, s.pool, 1), "on each node")
	require.ErrorContains(t, threadpool.ForEach(s.ctx, s.pool, []string{"a"}, configure), "use Map")

	s.pool.Pause()
	low := testutil.Must(threadpool.Submit(s.ctx, s.pool, perform, act{Do: "count"}))
	high := testutil.Must(threadpool.Submit(s.ctx, s.pool, perform, act{Do: "count"}, threadpool.WithPriority(1)))
	s.pool.Resume()
	turn := func(f *future.Future[string]) int { return testutil.Must(strconv.Atoi(testutil.Must(f.Await(s.ctx)))) }
	assert.Less(t, turn(high), turn(low))
	require.ErrorIs(t, s.failure(s.start("hold", 1)), context.DeadlineExceeded)
}

func TestTasksThatWereSentAheadKeepTheirPriorityAndObeyPause(t *testing.T) {
	s := newScene(t).processes(1, remote.WithPoolOptions(threadpool.WithQueueSize(10)))
	count := func(opt threadpool.TaskOption) *future.Future[string] {
		return testutil.Must(threadpool.Submit(s.ctx, s.pool, perform, act{Do: "count"}, opt))
	}
	s.warm()
	held := s.start("hold", 0)
	s.running(0)
	lowest, keyed, highest := count(threadpool.WithPriority(-1)), count(threadpool.WithKey(1)), count(threadpool.WithPriority(2))
	testutil.Until(s, "they have had time to be sent", func() bool { return time.Since(s.pool.Inspect()[0].Since) > 20*time.Millisecond })
	s.pool.Pause()
	plain, high := count(threadpool.WithPriority(0)), count(threadpool.WithPriority(1))
	held.Cancel() // which the worker hears of only after it has given back the others
	assert.Equal(s, []string{"1"}, testutil.Must(threadpool.Broadcast(s.ctx, s.pool, perform, act{Do: "count"})))
	s.pool.Resume()
	assert.Equal(s, []string{"2", "3", "4", "5", "6"}, testutil.Must(future.All(s.ctx, highest, high, keyed, plain, lowest)))
}

func TestATaskThatPauseRecallsAgainAndAgainGainsNoPriority(t *testing.T) {
	s := newScene(t)
	served := testutil.Must(threadpool.New(1))
	addr, _ := s.serve(served, secret)
	served.Pause()
	s.dial([]string{addr})
	count := func(priority int) *future.Future[string] {
		return testutil.Must(threadpool.Submit(s.ctx, s.pool, perform, act{Do: "count"}, threadpool.WithPriority(priority)))
	}
	low := count(-1)
	for range 2 {
		s.pool.Resume()
		testutil.Until(s, "the node has it", func() bool { return served.Pending() == 1 })
		s.pool.Pause()
		testutil.Until(s, "it is back", func() bool { return served.Pending() == 0 && s.pool.Pending() == 1 })
	}
	high := count(9)
	served.Resume()
	s.pool.Resume()
	turns := testutil.Must(future.All(s.ctx, high, low))
	assert.Less(t, testutil.Must(strconv.Atoi(turns[0])), testutil.Must(strconv.Atoi(turns[1])))
}

func TestALowPriorityDoesNotStarveThoughItIsGivenBack(t *testing.T) {
	s := newScene(t).processes(1, remote.WithPoolOptions(threadpool.WithQueueSize(32)))
	s.warm()
	var low *future.Future[int]
	for sent := 0; low == nil || !low.IsCompleted(); sent++ {
		require.Less(s, sent, 5000)
		testutil.Must(threadpool.Submit(s.ctx, s.pool, perform, act{Dir: s.dir}, threadpool.WithPriority(1)))
		if sent == 100 { // its length is unknown, so a busy worker gives it back
			low = testutil.Must(threadpool.Submit(s.ctx, s.pool, square, 2))
		}
	}
}
