package threadpool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// awaitKeyed starts a task that, once gate is closed, waits for one with that key.
func awaitKeyed(ctx context.Context, p *threadpool.Pool, gate chan struct{}, key int, opts ...threadpool.TaskOption) *future.Future[int] {
	f := testutil.Must(threadpool.Go(ctx, p, transfer.Trust(func(ctx context.Context) (int, error) {
		<-gate
		return testutil.Must(threadpool.Submit(ctx, p, square, 3, threadpool.WithKey(key))).Await(ctx)
	}), opts...))
	synctest.Wait()
	return f
}

func TestATaskAwaitsAKeyedOneDuringAReload(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		for _, opts := range [][]threadpool.TaskOption{nil, {threadpool.WithKey(1)}, {threadpool.WithKey(2)}} {
			gate := make(chan struct{})
			f := awaitKeyed(ctx, p, gate, 1, opts...)
			reload := inBackground(func() error { return p.Reload(ctx) })
			synctest.Wait()
			close(gate)
			assert.Equal(t, 9, await(ctx, t, f))
			await(ctx, t, reload)
		}
	})
}

func TestATaskAwaitsItsOwnKeyAfterThatHasMoved(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1)
		for key := range 8 { // most of which move
			gate := make(chan struct{})
			f := awaitKeyed(ctx, p, gate, key, threadpool.WithKey(key))
			require.NoError(t, p.Resize(ctx, 6))
			close(gate)
			assert.Equal(t, 9, await(ctx, t, f))
			require.NoError(t, p.Resize(ctx, 1))
		}
	})
}

// The one member stands by for a worker of another seat, which is waiting for that member.
func TestARemovedWorkerAwaitsAKeyedTaskAfterAReload(t *testing.T) {
	eachPlacementInBubble(t, func(t *testing.T, at placement) {
		for _, waitsFirst := range []bool{false, true} {
			p := testutil.Must(at.newPool(1))
			ctx := t.Context()
			_, release := occupy(ctx, t, p, 1)
			require.NoError(t, p.Resize(ctx, 2))
			gate := make(chan struct{})
			f := awaitKeyed(ctx, p, gate, 1)
			resize := inBackground(func() error { return p.Resize(ctx, 1) })
			if synctest.Wait(); waitsFirst {
				close(gate)
				synctest.Wait()
			}
			reload := inBackground(func() error { return p.Reload(ctx) })
			synctest.Wait()
			release()
			if synctest.Wait(); !waitsFirst {
				close(gate)
			}
			assert.Equal(t, 9, await(ctx, t, f))
			await(ctx, t, resize)
			await(ctx, t, reload)
			require.NoError(t, p.Shutdown(ctx))
		}
	})
}
