package mainthread_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/mainthread"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

// onMain takes functions for the main goroutine to call.
var onMain = make(chan func())

func TestMain(m *testing.M) {
	go func() { os.Exit(m.Run()) }()
	for fn := range onMain {
		fn()
	}
}

// run calls Run from the main goroutine, and returns that goroutine's thread.
func run(fn func(g *actor.Group)) uint64 {
	thread := make(chan uint64)
	onMain <- func() {
		mainthread.Run(fn)
		thread <- osthread.ID()
	}
	return <-thread
}

type job = func(context.Context) (uint64, error)

func spawn(ctx context.Context, g *actor.Group) (*actor.Ref[job, uint64], error) {
	return actor.Spawn(ctx, func(context.Context, int) (actor.Actor[job, uint64], error) {
		return actor.Func[job, uint64](func(ctx context.Context, do job) (uint64, error) { return do(ctx) }), nil
	}, 0, actor.WithGroup(g))
}

func threadID(context.Context) (uint64, error) { return osthread.ID(), nil }

func TestActorsRunOnTheMainThreadUntilRunReturns(t *testing.T) {
	ctx := testutil.Start(t)
	for range 2 {
		var group *actor.Group
		var a *actor.Ref[job, uint64]
		var id uint64
		main := run(func(g *actor.Group) {
			b := testutil.Must(spawn(ctx, g))
			group, a = g, testutil.Must(spawn(ctx, g))
			id = testutil.Must(a.Ask(ctx, func(ctx context.Context) (uint64, error) { return b.Ask(ctx, threadID) }))
		})
		assert.Equal(t, main, id)
		require.ErrorIs(t, a.Tell(ctx, threadID), actor.ErrStopped)
		_, err := spawn(ctx, group)
		require.ErrorIs(t, err, actor.ErrStopped)
	}
}

func TestAnEventLoopOnTheMainThread(t *testing.T) {
	ctx := testutil.Start(t)
	var loops testutil.Trail[uint64]
	main := run(func(g *actor.Group) {
		a, woken := testutil.Must(spawn(ctx, g)), make(chan struct{}, 64)
		testutil.Must(a.Ask(ctx, transfer.Trust(func(ctx context.Context) (uint64, error) {
			return 0, actor.SetEventLoop(ctx, func(context.Context) { loops.Add(osthread.ID()); <-woken }, func() { woken <- struct{}{} })
		})))
		loops.Await(t, 1)
		testutil.Must(testutil.Must(spawn(ctx, g)).Ask(ctx, threadID))
	})
	assert.Equal(t, main, loops.All()[0])
}

func TestRunNeedsTheMainGoroutine(t *testing.T) {
	ctx := testutil.Start(t)
	assert.PanicsWithError(t, "mainthread: Run was called off the main goroutine; call it from main, or from TestMain",
		func() { mainthread.Run(func(*actor.Group) {}) })
	run(func(g *actor.Group) {
		testutil.Must(testutil.Must(spawn(ctx, g)).Ask(ctx, transfer.Trust(func(context.Context) (uint64, error) {
			assert.Panics(t, func() { mainthread.Run(func(*actor.Group) {}) }, "inside another")
			return 0, nil
		})))
	})
}

func TestNoOtherPackageTakesTheMainThread(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{range .Imports}}{{.}} {{end}}`, "./actor/...", "./threadpool/...", "./future", "./transfer", "./supervision", "./internal/...")
	list.Dir = "../.."
	imports, err := list.Output()
	require.NoError(t, err)
	assert.NotContains(t, string(imports), "cloister/actor/mainthread")
}
