package threadpool_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type complaint struct{ Codes []int }

func TestAPanicArrivesAsARemoteException(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, quiet)
		loop := map[string]any{}
		loop["self"] = loop
		zero := 0
		for _, c := range []struct {
			class, message string
			value          any
			do             func()
		}{
			{"string", `two\nlines`, "two\nlines", func() { panic("two\nlines") }},
			{"*threadpool_test.complaint", "[4]", &complaint{[]int{4}}, func() { panic(&complaint{[]int{4}}) }},
			{"*errors.errorString", "EOF", io.EOF, func() { panic(io.EOF) }},
			{"chan int", "0x", nil, func() { panic(make(chan int)) }},
			{"runtime.Goexit", "exited", nil, runtime.Goexit},
			{"runtime.errorString", "divide by zero", "any", func() { zero = 1 / zero }},
			{"map[string]interface {}", "too large", "any", func() { panic(loop) }},
		} {
			err := failure(ctx, t, submit(ctx, t, p, func(context.Context, int) (int, error) { c.do(); return 1, nil }, 0))
			var ex *supervision.RemoteException
			require.ErrorAs(t, err, &ex)
			assert.Equal(t, c.class, ex.RemoteClass())
			assert.Contains(t, ex.Error(), c.message)
			assert.Contains(t, ex.RemoteStack(), "failure_test.go")
			if c.value == "any" {
				assert.True(t, ex.RemoteValue() != nil)
			} else {
				assert.Equal(t, c.value, ex.RemoteValue())
			}
			if cause, ok := c.value.(error); ok {
				require.ErrorIs(t, err, cause)
			}
		}
		assert.Equal(t, 4, run(ctx, t, p, square, 2))
		assert.EqualValues(t, 7, p.Stats().Panics)
	})
}

// A resource records the threads on which it is made and closed.
type resource struct {
	uses   int
	thread uint64 // 0 on an unpinned worker
	closed *testutil.Trail[bool]
}

func (r *resource) Close() error {
	r.closed.Add(r.thread == 0 || r.thread == osthread.ID())
	return nil
}

func resources(at placement) (use func(context.Context, int) (int, error), closed *testutil.Trail[bool]) {
	closed = new(testutil.Trail[bool])
	local := actor.NewLocal(transfer.Trust(func(context.Context) (*resource, error) {
		r := &resource{closed: closed}
		if at.pinned {
			r.thread = osthread.ID()
		}
		return r, nil
	}))
	return func(ctx context.Context, _ int) (int, error) {
		r := testutil.Must(local.Get(ctx))
		r.uses++
		return r.uses, nil
	}, closed
}

func TestAFailedWorkerRestartsFreshAndRunsTheQueue(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for name, fail := range map[string]func(){"panic": func() { panic(errBoom) }, "Goexit": runtime.Goexit} {
			t.Run(name, func(t *testing.T) {
				var boots testutil.Trail[uint64]
				ctx, p := at.start(t, 1, quiet, bootloader(func(context.Context) error { boots.Add(at.id()); return nil }))
				use, closed := resources(at)
				assert.Equal(t, 1, run(ctx, t, p, use, 0))
				assert.Equal(t, 2, run(ctx, t, p, use, 0))

				_, release := occupy(ctx, t, p, 1)
				bad := submit(ctx, t, p, func(context.Context, int) (int, error) { fail(); return 0, nil }, 0)
				rest := []*future.Future[int]{submit(ctx, t, p, use, 0), submit(ctx, t, p, use, 0)}
				release()
				require.Error(t, failure(ctx, t, bad))
				assert.Equal(t, []int{1, 2}, testutil.Must(future.All(ctx, rest...)))

				p.Close()
				assert.Equal(t, []bool{true, true}, closed.All(), "closed, each on its own thread")
				require.Len(t, boots.All(), 2)
				if at.pinned {
					assert.NotEqual(t, boots.All()[0], boots.All()[1])
				}
				at.threadsEnd(t, boots.All()...)
			})
		}
	})
}

func TestAPolicyCanResume(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 1, quiet, threadpool.WithPolicy(supervision.Policy{
			Decide: func(ex *supervision.RemoteException) supervision.Directive {
				if ex.RemoteClass() == "string" {
					return supervision.Stop // which a pool takes as Restart
				}
				return supervision.Resume
			},
		}))
		use, _ := resources(at)
		run(ctx, t, p, use, 0)
		submit(ctx, t, p, explode, 0)
		assert.Equal(t, 2, run(ctx, t, p, use, 0))
		submit(ctx, t, p, func(context.Context, int) (int, error) { runtime.Goexit(); return 0, nil }, 0)
		assert.Equal(t, 1, run(ctx, t, p, use, 0), "a Goexit always takes the thread")
		submit(ctx, t, p, func(context.Context, int) (int, error) { panic("stop") }, 0)
		assert.Equal(t, 1, run(ctx, t, p, use, 0))
	})
}

func TestNoNumberOfPanicsShrinksThePool(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		ctx, p := at.start(t, 3, quiet)
		for range 200 {
			submit(ctx, t, p, explode, 0)
		}
		occupy(ctx, t, p, 3)
		assert.Equal(t, 3, p.Workers())
		assert.EqualValues(t, 200, p.Stats().Restarts)
	})
}

func TestAPanicIsLoggedOnceWithoutTheMessage(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		log := testutil.CaptureLog(t)
		ctx, p := at.start(t, 1, threadpool.WithName("logged"))
		submit(ctx, t, p, func(context.Context, string) (int, error) { return 0, errBoom }, "secret")
		run(ctx, t, p, square, 1)
		assert.Empty(t, log.String())

		submit(ctx, t, p, func(context.Context, string) (int, error) { panic("unread") }, "secret")
		p.Close()
		assert.Equal(t, 1, strings.Count(log.String(), "\n"))
		assert.Contains(t, log.String(), "panic=unread")
		assert.Contains(t, log.String(), "logged")
		assert.NotContains(t, log.String(), "secret")
	})
}

func TestAFailingPanicHandlerWedgesNothing(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		for name, fail := range map[string]func(){"panic": func() { panic("handler") }, "Goexit": runtime.Goexit} {
			t.Run(name, func(t *testing.T) {
				log := testutil.CaptureLog(t)
				ctx, p := at.start(t, 1, threadpool.WithPanicHandler(func(*supervision.RemoteException) { fail() }))
				require.ErrorIs(t, failure(ctx, t, submit(ctx, t, p, explode, 0)), errBoom)
				assert.Equal(t, 4, run(ctx, t, p, square, 2))
				assert.Contains(t, log.String(), "the panic handler of")
			})
		}
	})
}

func TestTheBootloaderRunsOncePerWorkerWithItsOwnCopy(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var seen testutil.Trail[int]
		arg := []int{0}
		at.start(t, 4, threadpool.WithBootloader(transfer.Trust(func(_ context.Context, s []int) error {
			s[0]++
			seen.Add(s[0])
			return nil
		}), arg))
		assert.Equal(t, []int{1, 1, 1, 1}, seen.All())
		assert.Equal(t, []int{0}, arg)
	})
}

func TestAFailingBootloaderFailsNew(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		testutil.Start(t)
		var calls atomic.Int32
		_, err := at.newPool(3, bootloader(func(ctx context.Context) error {
			if calls.Add(1) == 2 {
				return errBoom
			}
			<-ctx.Done() // the others are told to give up
			return ctx.Err()
		}))
		require.ErrorIs(t, err, errBoom)

		_, err = at.newPool(2, quiet, bootloader(func(context.Context) error { runtime.Goexit(); return nil }))
		var ex *supervision.RemoteException
		require.ErrorAs(t, err, &ex)
	})
}

func TestABootloaderThatFailsOnRestartIsRetried(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		var calls atomic.Int32
		ctx, p := at.start(t, 1, quiet, bootloader(func(context.Context) error {
			if n := calls.Add(1); n == 2 || n == 3 {
				return fmt.Errorf("attempt %d", n)
			}
			return nil
		}))
		submit(ctx, t, p, explode, 0)
		assert.Equal(t, 4, run(ctx, t, p, square, 2))
		assert.EqualValues(t, 4, calls.Load())
	})
}

func TestAPoolWithNoLiveWorkerFailsItsTasksUntilOneBoots(t *testing.T) {
	eachPlacement(t, func(t *testing.T, at placement) {
		log := testutil.CaptureLog(t)
		var broken atomic.Bool
		ctx, p := at.start(t, 1, quiet, bootloader(func(context.Context) error {
			if broken.Load() {
				return io.ErrClosedPipe
			}
			return nil
		}))
		_, release := occupy(ctx, t, p, 1)
		broken.Store(true)
		submit(ctx, t, p, explode, 0)
		queued := submit(ctx, t, p, square, 2)
		mapping := background(func() ([]int, error) { return threadpool.Map(ctx, p, upTo(3), square) })
		release()
		require.ErrorIs(t, failure(ctx, t, queued), io.ErrClosedPipe)
		require.ErrorIs(t, failure(ctx, t, mapping), io.ErrClosedPipe)
		_, err := threadpool.Submit(ctx, p, square, 2)
		require.ErrorIs(t, err, io.ErrClosedPipe)

		assert.Equal(t, 1, strings.Count(log.String(), io.ErrClosedPipe.Error()))

		broken.Store(false)
		testutil.Until(t, "the pool recovers", func() bool {
			_, err := threadpool.Map(ctx, p, upTo(3), square)
			return err == nil
		})
	})
}
