package remote

import (
	"context"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/process"
)

// ServeIfWorker must be the first line of main, or of TestMain, in a program that uses
// [Processes]. In a worker process it runs tasks, and then exits. Anywhere else it returns
// at once.
func ServeIfWorker() { process.ServeIfWorker() }

// Processes returns a pool of that many worker processes; 0 means GOMAXPROCS. Each is this
// same program, and runs one task at a time on a pinned thread. Every one of them, however
// much later, starts with the arguments, environment, directory and output that the program
// has at this call. The program must call [ServeIfWorker]. Nothing needs registering.
//
// If a worker crashes, exits, is killed or freezes, the task that it was running fails with
// a *supervision.RemoteException whose value is a [*Crash]. The programs that it had started
// are killed, another process takes its place, and no other task is affected.
//
// Workers leave SIGINT, SIGTERM and SIGHUP to this process, and end when it does, however
// it does.
//
// ctx bounds the start, and nothing more.
func Processes(ctx context.Context, workers int, opts ...Option) (*threadpool.Pool, error) {
	workers, err := pool.Size(workers)
	if err != nil {
		return nil, err
	}
	cfg, err := configure(forProcesses, opts)
	if err != nil {
		return nil, err
	}
	cfg.Codec, cfg.Pool.Rebind = call.ForProcesses, cfg.rebind
	backend, err := process.New(&cfg.Config, cfg.boot, cfg.memory, func(exit process.Exit) error { return (*Crash)(&exit) })
	if err != nil {
		return nil, err
	}
	e := pool.New(cfg.Pool, backend, cfg.Codec)
	if err := e.Open(e.Resize(ctx, workers)); err != nil {
		return nil, err
	}
	return pool.Wrap(e).(*threadpool.Pool), nil
}
