package actor_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type state = future.State[int]

func complete(_ context.Context, s *state) (int, error) { return 0, s.Complete(7) }

func TestAStateMovesOnce(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[int]()
	doubled := future.Then(f, func(n int) (int, error) { return 2 * n, nil })
	gate := make(chan struct{})
	th := spawnThread(ctx, func(ctx context.Context, s *state) (int, error) {
		<-gate
		_, err := actor.SpawnThread(ctx, complete, s)
		assert.ErrorIs(t, err, future.ErrMoved)
		assert.False(t, s.IsCompleted())
		assert.NoError(t, s.Complete(21))
		assert.True(t, s.IsCompleted())
		return 0, s.Complete(22)
	}, s)

	require.ErrorIs(t, s.Complete(1), future.ErrMoved)
	require.ErrorIs(t, s.Fail(errBoom), future.ErrMoved)
	_, err := actor.SpawnThread(ctx, complete, s)
	var refusal *transfer.Error
	require.ErrorAs(t, err, &refusal)
	close(gate)
	assert.Equal(t, 42, testutil.Must(doubled.Await(ctx)))
	_, err = th.Await(ctx)
	require.ErrorIs(t, err, future.ErrCompleted)
}

func TestARefusedSendLeavesTheStateWithItsSender(t *testing.T) {
	ctx := testutil.Start(t)
	f, s := future.New[int]()
	_, err := actor.SpawnThread(ctx, func(context.Context, []any) (int, error) { return 0, nil }, []any{s, make(chan int)})
	require.Error(t, err)

	full := testutil.Must(transfer.NewChannel[*state](1))
	require.NoError(t, full.TrySend(nil))
	require.ErrorIs(t, full.TrySend(s), transfer.ErrFull)

	_, err = actor.Spawn(ctx, func(context.Context, *state) (actor.Actor[int, int], error) { return nil, errBoom }, s,
		actor.WithBootloader(func(context.Context, int) error { return errBoom }, 0))
	require.ErrorIs(t, err, errBoom)

	testutil.Must(spawnThread(ctx, complete, s).Await(ctx))
	assert.Equal(t, 7, testutil.Must(f.Await(ctx)))
}

func TestAStateDoesNotOutliveItsHolder(t *testing.T) {
	var kept testutil.Trail[*state] // so that the garbage collector is not what notices
	keep := transfer.Trust(func(_ context.Context, s *state) (int, error) { kept.Add(s); return 0, nil })
	newKeeper := transfer.Trust(func(ctx context.Context, s *state) (actor.Actor[*state, int], error) {
		_, err := keep(ctx, s)
		return actor.Func[*state, int](keep), err
	})
	for name, send := range map[string]func(ctx context.Context, s *state) error{
		"thread": func(ctx context.Context, s *state) error { return spawnThread(ctx, keep, s).Join(ctx) },
		"channel": func(ctx context.Context, s *state) error {
			ch := testutil.Must(transfer.NewChannel[*state](1))
			spawnThread(ctx, func(ctx context.Context, _ int) (int, error) { return keep(ctx, testutil.Must(ch.Recv(ctx))) }, 0)
			return ch.Send(ctx, s)
		},
		"worker": func(ctx context.Context, s *state) error {
			p := testutil.Must(threadpool.New(1))
			testutil.Must(threadpool.Submit(ctx, p, keep, s))
			return p.Shutdown(ctx)
		},
		"constructor": func(ctx context.Context, s *state) error {
			return testutil.Must(actor.Spawn(ctx, newKeeper, s)).Stop(ctx)
		},
		"message": func(ctx context.Context, s *state) error {
			r := testutil.Must(actor.Spawn(ctx, newKeeper, nil))
			testutil.Must(r.Ask(ctx, s))
			return r.Stop(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := testutil.Start(t)
			f, s := future.New[int]()
			require.NoError(t, send(ctx, s))
			_, err := f.Await(ctx)
			require.ErrorIs(t, err, future.ErrAbandoned)
			runtime.KeepAlive(s)
		})
	}
}

func TestATimerThatIsStoppedWhileItWaitsForRoomAbandonsItsState(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		gate, open := future.New[int]()
		r := testutil.Must(actor.Spawn(s.ctx, transfer.Trust(func(context.Context, int) (actor.Actor[*state, int], error) {
			return actor.Func[*state, int](func(context.Context, *state) (int, error) { return gate.Await(s.ctx) }), nil
		}), 0, s.home, actor.WithMailboxSize(1)))
		for range 2 {
			require.NoError(s, r.Tell(s.ctx, nil))
		}
		for range 50 {
			f, st := future.New[int]()
			stop := testutil.Must(r.TellAfter(0, st))
			synctest.Wait()
			stop()
			_, err := f.Await(s.ctx)
			require.ErrorIs(s, err, future.ErrAbandoned)
		}
		require.NoError(s, open.Complete(0))
		require.NoError(s, r.Stop(s.ctx))
	})
}
