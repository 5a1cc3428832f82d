package process

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	os.Exit(m.Run())
}

type exitError Exit

func (e exitError) Error() string { return e.Reason }

func TestAWorkerOfAnotherExecutableIsRefused(t *testing.T) {
	ctx := testutil.Start(t)
	cfg := &dispatch.Config{Codec: call.ForProcesses, Timeout: time.Minute, Grace: time.Minute}
	b := testutil.Must(New(cfg, nil, MemoryLimits{}, func(e Exit) error { return exitError(e) }))
	b.identity++
	e := pool.New(cfg.Pool, b, cfg.Codec)
	require.ErrorContains(t, e.Open(e.Resize(ctx, 1)), "the executable is no longer the one")
}
