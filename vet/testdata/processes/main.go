package main

import (
	"context"
	"os"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

var total int

func count(context.Context, any) (int, error)               { total++; return total, nil }
func add(_ context.Context, a, b int) (int, error)          { total += a + b; return total, nil }
func unregistered(context.Context, int) (int, error)        { total++; return total, nil }
func open(_ context.Context, name string) (*os.File, error) { return os.Open(name) }

func main() {
	ctx, args := context.Background(), os.Args
	remote.Register("count", count)
	remote.RegisterWith("add", add)
	remote.Register("open", open)                                                              // want `result cannot be sent`
	remote.Register("args", func(context.Context, int) (int, error) { return len(args), nil }) // want `task captures args .*another process`

	p, _ := remote.Processes(ctx, 1, remote.WithBootloader(count, any(os.Stdin))) // want `argument cannot be sent`
	threadpool.Submit(ctx, p, count, nil)
	threadpool.MapWith(ctx, p, 1, nil, add)
	threadpool.Submit(ctx, p, unregistered, 0)
	remote.WithBootloader(unregistered, 0)

	threads, _ := threadpool.New(1)
	threadpool.Submit(ctx, threads, unregistered, 0) // want `main.total`
}
