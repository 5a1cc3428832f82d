package actor_test

import (
	"context"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

func spawnThread[A, R any](ctx context.Context, fn func(context.Context, A) (R, error), arg A, opts ...actor.Option) *actor.Thread[R] {
	return testutil.Must(actor.SpawnThread(ctx, transfer.Trust(fn), arg, opts...))
}

func TestThreadsRunAtOnceEachOnItsOwnThread(t *testing.T) {
	ctx := testutil.Start(t)
	gate := make(chan struct{})
	var ids testutil.Trail[uint64]
	var threads []*actor.Thread[int]
	var futures []*future.Future[int]
	for i := range 5 {
		th := spawnThread(ctx, func(_ context.Context, i int) (int, error) { ids.Add(osthread.ID()); <-gate; return i, nil }, i)
		threads, futures = append(threads, th), append(futures, th.Future)
	}
	distinct := map[uint64]bool{}
	for _, id := range ids.Await(t, 5) {
		distinct[id] = true
	}
	assert.Len(t, distinct, 5)
	th := threads[3]
	assert.True(t, th.IsRunning())
	_, err := th.Result()
	require.ErrorIs(t, err, actor.ErrRunning)
	seen := future.Then(th.Future, func(int) (bool, error) { return th.IsCompleted(), nil })

	close(gate)
	assert.Equal(t, []int{0, 1, 2, 3, 4}, testutil.Must(future.All(ctx, futures...)))
	th.Cancel()
	assert.Equal(t, [3]bool{false, true, false}, [3]bool{th.IsRunning(), th.IsCompleted(), th.IsCanceled()})
	assert.Equal(t, 3, testutil.Must(th.Result()))
	assert.True(t, testutil.Must(seen.Await(ctx)))
	testutil.ThreadsEnd(t, ids.All()...)
}

func TestAThreadsFailureCanBeReadAgain(t *testing.T) {
	ctx := testutil.Start(t)
	for _, fail := range failures {
		var reports testutil.Trail[*supervision.RemoteException]
		th := spawnThread(ctx, func(context.Context, int) (int, error) { fail(); return 1, nil }, 0, actor.WithPanicHandler(reports.Add))
		_, err := th.Await(ctx)
		require.Len(t, reports.All(), 1)
		assert.Same(t, reports.All()[0], err)
		_, again := th.Result()
		assert.Same(t, err, again)
		assert.False(t, th.IsCanceled())
	}
}

func TestCancelIsCooperative(t *testing.T) {
	ctx := testutil.Start(t)
	var steps testutil.Trail[error]
	gate := make(chan struct{})
	th := spawnThread(ctx, func(ctx context.Context, _ int) (int, error) {
		steps.Add(nil)
		<-ctx.Done()
		<-gate
		steps.Add(context.Cause(ctx))
		return 1, nil
	}, 0)
	steps.Await(t, 1)
	th.Cancel()
	assert.True(t, th.IsCanceled())
	close(gate)
	require.NoError(t, th.Join(ctx))
	require.ErrorIs(t, steps.All()[1], future.ErrCanceled)
}

func TestAThreadsBootloader(t *testing.T) {
	ctx := testutil.Start(t)
	local := actor.NewLocal[string](nil)
	body := func(ctx context.Context, _ int) (string, error) { return local.Get(ctx) }
	th := spawnThread(ctx, body, 0, actor.WithBootloader(transfer.Trust(local.Set), "booted"))
	assert.Equal(t, "booted", testutil.Must(th.Await(ctx)))
	assert.Empty(t, testutil.Must(spawnThread(ctx, body, 0).Await(ctx)), "the next thread starts afresh")

	_, err := spawnThread(ctx, body, 0, actor.WithBootloader(func(context.Context, int) error { return errBoom }, 0)).Await(ctx)
	require.ErrorIs(t, err, errBoom)

	own, cancel := context.WithCancel(ctx)
	th = spawnThread(own, body, 0, actor.WithBootloader(func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() }, 0))
	cancel()
	require.NoError(t, th.Join(ctx))
	assert.True(t, th.IsCanceled())
}

func TestSpawnThreadRefusesBadInput(t *testing.T) {
	ctx := testutil.Start(t)
	echo := func(_ context.Context, v any) (any, error) { return v, nil }
	var refusal *transfer.Error
	_, err := actor.SpawnThread(ctx, echo, any(make(chan int)))
	require.ErrorAs(t, err, &refusal)
	_, err = actor.SpawnThread(ctx, echo, any(future.Completed(1)))
	require.ErrorContains(t, err, "future.State")
	_, err = actor.SpawnThread(ctx, func(context.Context, int) (any, error) { return refusal, nil }, 0)
	require.ErrorAs(t, err, &refusal)
	_, err = actor.SpawnThread[int, int](ctx, nil, 0)
	require.ErrorContains(t, err, "nil")
	_, err = actor.SpawnThread(ctx, echo, 1, actor.WithMailboxSize(3))
	require.ErrorContains(t, err, "WithMailboxSize does not apply to SpawnThread")
}

type closer struct {
	name   string
	closed *testutil.Trail[string]
	fail   func()
}

func (c *closer) Close() error {
	c.closed.Add(c.name)
	if c.fail != nil {
		c.fail()
	}
	return nil
}

func TestLocalsAreClosedNewestFirstWhateverOneDoes(t *testing.T) {
	ctx := testutil.Start(t)
	for _, fail := range failures {
		var closed testutil.Trail[string]
		a, b, unset := actor.NewLocal[*closer](nil), actor.NewLocal[*closer](nil), actor.NewLocal[*closer](nil)
		testutil.Must(spawnThread(ctx, func(ctx context.Context, _ int) (int, error) {
			kept := &closer{"a", &closed, nil}
			assert.NoError(t, a.Set(ctx, &closer{"replaced", &closed, nil}))
			assert.NoError(t, a.Set(ctx, kept))
			assert.NoError(t, a.Set(ctx, kept))
			assert.Nil(t, testutil.Must(unset.Get(ctx)))
			return 0, b.Set(ctx, &closer{"b", &closed, fail})
		}, 0, quiet).Await(ctx))
		assert.Equal(t, []string{"replaced", "b", "a"}, closed.All())
	}
}

func TestALocalExistsOnlyOnItsThread(t *testing.T) {
	ctx := testutil.Start(t)
	attempts := 0
	local := actor.NewLocal(transfer.Trust(func(context.Context) (int, error) {
		if attempts++; attempts == 1 {
			return 0, errBoom
		}
		return attempts, nil
	}))
	_, err := local.Get(ctx)
	require.ErrorIs(t, err, actor.ErrNoThread)

	assert.Equal(t, 2, testutil.Must(spawnThread(ctx, func(ctx context.Context, local *actor.Local[int]) (int, error) {
		_, err := inBackground(func() error { return local.Set(ctx, 9) }).Await(ctx)
		assert.ErrorIs(t, err, actor.ErrNoThread)
		_, err = local.Get(ctx)
		assert.ErrorIs(t, err, errBoom)
		testutil.Must(local.Get(ctx))
		return local.Get(ctx)
	}, local).Await(ctx)))
}

func TestANilPointerAsAnErrorIsJustAnError(t *testing.T) {
	ctx := testutil.Start(t)
	th := spawnThread(ctx, func(ctx context.Context, _ int) (int, error) {
		assert.NotNil(t, ctx.Done())
		return 1, (*fs.PathError)(nil)
	}, 0)
	_, err := th.Await(ctx)
	assert.IsType(t, (*fs.PathError)(nil), err)
	assert.False(t, th.IsCanceled())
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

func TestLocalsThatUseEachOtherAsTheyCloseComeToAnEnd(t *testing.T) {
	eachHome(t, func(s stage) {
		var locals [2]*actor.Local[closerFunc]
		for i := range locals {
			locals[i] = actor.NewLocal(transfer.Trust(func(context.Context) (closerFunc, error) {
				return func() error {
					if s.ctx.Err() == nil {
						_, _ = locals[1-i].Get(s.ctx)
					}
					return nil
				}, nil
			}))
		}
		r := s.spawn(hooks{})
		use := do(func(ctx context.Context) error { _, err := locals[0].Get(ctx); return err })
		s.ask(r, use)
		s.tell(r, explode)
		s.ask(r, use)
		require.NoError(s, r.Stop(s.ctx))
	})
}
