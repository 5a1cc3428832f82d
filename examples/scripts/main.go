// Scripts is an HTTP service that runs its tenants' Tcl scripts. It needs Debian's tcl-dev.
//
//	go run . -addr 127.0.0.1:8080
//
//	curl -d 'set x 6'         127.0.0.1:8080/tenants/ann
//	curl -d 'expr {$x * 7}'   127.0.0.1:8080/tenants/ann   # 42: a tenant keeps its variables
//	curl -d 'count visits'    127.0.0.1:8080/tenants/ann   # a command that asks an actor
//	curl -d 'while 1 {}'      127.0.0.1:8080/tenants/bob   # interrupted after a second
//	curl -T prelude.tcl       127.0.0.1:8080/prelude       # every interpreter starts afresh with it
//	curl 127.0.0.1:8080/workers
//
// A Tcl interpreter may be used only on the thread that made it. So each worker keeps the
// interpreters of its own tenants, and a key sends a tenant's scripts to that worker, in order.
//
// With -processes the workers are processes, and a crash in C fails one request. To see that, add
// -faulty and send the script "crash".
//
// Nobody is authenticated, so put it behind something that does that.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

var (
	addr      = flag.String("addr", "127.0.0.1:8080", "`host:port` to listen on")
	workers   = flag.Int("workers", 0, "how many scripts run at once; 0 for one a processor")
	limit     = flag.Duration("limit", time.Second, "how long a script may run")
	processes = flag.Bool("processes", false, "run the scripts in worker processes")
	faulty    = flag.Bool("faulty", false, "add the command crash, which stands for a bug in a C extension")
)

func main() {
	remote.ServeIfWorker()
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx)
	if stop(); err != nil {
		log.Fatal("scripts: ", err)
	}
}

func newPool(ctx context.Context, cfg config) (*threadpool.Pool, error) {
	opts := []threadpool.Option{
		threadpool.WithName("tcl"),
		threadpool.WithQueueSize(256),
		threadpool.WithTaskTimeout(*limit),
		threadpool.WithMaxTasks(100_000), // which bounds the interpreters that a worker collects
	}
	if !*processes {
		return threadpool.New(*workers, append(opts, threadpool.WithBootloader(boot, cfg))...)
	}
	return remote.Processes(ctx, *workers,
		remote.WithPoolOptions(opts...),
		remote.WithMemoryLimit(512<<20, 1<<30),
		remote.WithBootloader(func(ctx context.Context, cfg config) (struct{}, error) { return struct{}{}, boot(ctx, cfg) }, cfg))
}

// serve answers requests until ctx ends, and then finishes those it has.
func serve(ctx context.Context) error {
	cfg := config{Faulty: *faulty}
	pool, err := newPool(ctx, cfg)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		pool.Close()
		return err
	}
	log.Print("listening on ", listener.Addr())

	server := &http.Server{Handler: routes(pool, cfg), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(drain), pool.Shutdown(drain))
}
