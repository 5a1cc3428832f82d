package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type server struct{ hits int }

func (s *server) handle(context.Context, int) (int, error) { return s.hits, nil }

func plain[T any](context.Context, T) (int, error) { return 0, nil }

func code(ctx context.Context, p *threadpool.Pool, s *server, a, b []int) {
	task := func(context.Context, int) (int, error) { return a[0] + b[0], nil }
	boot := func(context.Context, int) error { a[0]++; return nil }

	threadpool.Submit(ctx, p, task, 1)                           // want `^task captures a \(type \[\]int\), b \(type \[\]int\), which both threads would share; it only reads, so send a copy with transfer.Use$`
	threadpool.TrySubmit(ctx, p, s.handle, 1)                    // want `task captures s \(type \*main.server\)`
	threadpool.Map(ctx, p, a, task)                              // want `task captures a .*, b `
	threadpool.MapValues(ctx, p, map[int]int{}, task)            // want `task captures a .*, b `
	threadpool.Stream(ctx, p, slices.Values(a), task)            // want `task captures a .*, b `
	actor.SpawnThread(ctx, task, 1)                              // want `task captures a .*, b `
	threadpool.WithBootloader(boot, 1)                           // want `bootloader captures a .*it writes a \(main.go:24\)`
	actor.WithBootloader(boot, 1)                                // want `bootloader captures a .*it writes a \(main.go:24\)`
	go func() { threadpool.Submit[int, int](ctx, p, task, 1) }() // want `task captures a .*, b `

	threadpool.MapWith(ctx, p, 1, a, func(_ context.Context, _, _ int) (int, error) { return s.hits, ctx.Err() })      // want `task captures s \(type \*main.server\), which`
	threadpool.Go(ctx, p, func(context.Context) (int, error) { return a[0], nil })                                     // want `task captures a `
	actor.Go(ctx, func(context.Context) (int, error) { return a[0], nil })                                             // want `task captures a `
	actor.Start(ctx, func(context.Context, int) (actor.Actor[int, int], error) { return nil, fmt.Errorf("%v", a) }, 1) // want `constructor captures a `
	actor.NewLocal(func(context.Context) (*server, error) { return s, nil })                                           // want `initializer captures s`
	actor.Spawn(ctx, func(context.Context, int) (actor.Actor[int, int], error) {                                       // want `constructor captures s`
		return actor.Func[int, int](s.handle), nil
	}, 1)
}

func data(ctx context.Context, p *threadpool.Pool, f *os.File, files []*os.File, byName map[string]*os.File,
	ref *actor.Ref[any, int], ch *transfer.Channel[any], state *future.State[any], scope *transfer.Scope,
) {
	threadpool.Submit(ctx, p, plain, f)                    // want `argument cannot be sent: File \(type \*os.File\)`
	threadpool.Map(ctx, p, files, plain)                   // want `item cannot be sent: File `
	threadpool.MapValues(ctx, p, byName, plain)            // want `item cannot be sent: File `
	threadpool.Stream(ctx, p, slices.Values(files), plain) // want `item cannot be sent: File `
	threadpool.Map(ctx, p, []job{{}, {Out: f}}, plain)     // want `item cannot be sent: job.Out `
	actor.SpawnThread(ctx, plain, job{Out: f})             // want `argument cannot be sent: job.Out `
	ref.Tell(ctx, f)                                       // want `message cannot be sent`
	ref.TryTell(f)                                         // want `message cannot be sent`
	ref.Ask(ctx, f)                                        // want `message cannot be sent`
	ref.Request(ctx, f)                                    // want `message cannot be sent`
	ref.TellAfter(1, f)                                    // want `message cannot be sent`
	ref.TellEvery(1, f)                                    // want `message cannot be sent`
	(*actor.Ref[any, int]).TryTell(ref, f)                 // want `message cannot be sent`
	ch.Send(ctx, f)                                        // want `value cannot be sent`
	ch.TrySend(f)                                          // want `value cannot be sent`
	state.Complete(f)                                      // want `value cannot be sent`
	transfer.CopyIn(scope, f)                              // want `value cannot be sent`

	threadpool.Map(ctx, p, []*os.File{}, plain)
	threadpool.Map(ctx, p, []*os.File(nil), plain)
	tell := ref.Tell
	tell(ctx, 1)
}

type job struct{ Out *os.File }

func generic[T any, S ~[]T](ctx context.Context, p *threadpool.Pool, fn func(context.Context, T) (T, error), items S) {
	threadpool.Map(ctx, p, items, fn)
	threadpool.Submit(ctx, p, fn, items[0])
}

func owners(ctx context.Context, p *threadpool.Pool, f *future.Future[int], n int, local *actor.Local[*os.File]) {
	local.Set(ctx, os.Stdin)
	transfer.Share(os.Stdin)
	future.Then(f, func(int) (int, error) { return n, nil })
	future.Catch(f, func(error) (int, error) { return n, nil })
	future.Finally(f, func() error { n++; return nil })
	future.Completed(os.Stdin)
	threadpool.WithPanicHandler(func(*supervision.RemoteException) { n++ })
	actor.WithErrorHandler(func(error) { n++ })
	actor.WithDeadLetterHandler(func(actor.DeadLetter) { n++ })
	actor.WithPolicy(supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive { n++; return 0 }})
	threadpool.Stream(ctx, p, func(yield func(int) bool) { yield(n) }, plain)

	threadpool.Submit(ctx, p, transfer.Trust(func(context.Context, int) (int, error) { return n, nil }), 1)
	task := func(context.Context, int) (int, error) { return n, nil }
	vouch(task)
	threadpool.Submit(ctx, p, task, 1)

	actor.NewLocal[int](nil)
	actor.NewLocal(func(context.Context) (*os.File, error) { return os.Open("own") })
	actor.Spawn(ctx, func(_ context.Context, total int) (actor.Actor[int, int], error) {
		return actor.Func[int, int](func(_ context.Context, n int) (int, error) { total += n; return total, nil }), nil
	}, 0)
}

func vouch(fn any) { transfer.Trust(fn) }

func main() {}
