package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func init() {
	register(90, inBothPlacements(callRows))
	register(95, futureRows)
}

var counter = actor.NewLocal[int](nil)

func readLocal(ctx context.Context, _ int) (int, error) { return counter.Get(ctx) }

func addEnv(_ context.Context, env, n int) (int, error) { return env + n, nil }

func fails(context.Context, int) (int, error) { panic("on purpose") }

type split struct {
	Pool  *threadpool.Pool
	Depth int
}

func forkJoin(ctx context.Context, s split) (int, error) {
	if s.Depth == 0 {
		return 1, nil
	}
	s.Depth--
	left, right := must(threadpool.Submit(ctx, s.Pool, forkJoin, s)), must(threadpool.Submit(ctx, s.Pool, forkJoin, s))
	return must(left.Await(ctx)) + must(right.Await(ctx)), nil
}

func (where placement) onPool(name string, ops int, run func(p *threadpool.Pool), opts ...threadpool.Option) row {
	return row{group: where.group("calls"), name: name, ops: ops, ours: where.withPool(func(p *threadpool.Pool) func() {
		return func() { run(p) }
	}, opts...)}
}

func (where placement) onActor(name string, run func(r *actor.Ref[note, int])) row {
	return row{group: where.group("calls"), name: name, ops: 1, ours: where.withActors(func(home actor.Option) (func(), func()) {
		r := must(actor.Spawn(background, newAdder, 0, home, actor.WithName("adder")))
		return func() { run(r) }, stopping(r)
	})}
}

func alone(name string, ops int, run func()) row {
	return row{group: "Futures and channels", name: name, ops: ops, ours: plain("Cloister", run)}
}

func submitAll(p *threadpool.Pool, n int, submit func(context.Context, *threadpool.Pool, func(context.Context, int) (int, error), int, ...threadpool.TaskOption) (*future.Future[int], error)) {
	fs := make([]*future.Future[int], n)
	for i := range fs {
		fs[i] = must(submit(background, p, burnTask, 0))
	}
	must(future.All(background, fs...))
}

// callRows time the calls that have no counterpart among the peers.
func callRows(where placement) []row {
	items, keyed := make([]int, sized(10_000)), map[int]int{}
	for i := range items {
		keyed[i] = 0
	}
	return []row{
		where.onPool("New and Close, 2 workers", 1, func(*threadpool.Pool) { where.newPool(2).Close() }),
		where.onPool("Reload, 2 workers", 1, func(p *threadpool.Pool) { check(p.Reload(background)) }),
		where.onPool("Resize by one worker", 2, func(p *threadpool.Pool) { check(p.Resize(background, 3)); check(p.Resize(background, 2)) }),
		where.onPool("Stats", 1, func(p *threadpool.Pool) { p.Stats() }),
		where.onPool("TrySubmit and All, per task", 1000, func(p *threadpool.Pool) { submitAll(p, 1000, threadpool.TrySubmit) }, threadpool.WithQueueSize(1000)),
		where.onPool("Submit with metrics on, per task", 1000, func(p *threadpool.Pool) { submitAll(p, 1000, threadpool.Submit) },
			threadpool.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(metric.NewManualReader())))),
		where.onPool("Submit and Cancel", 1, func(p *threadpool.Pool) { must(threadpool.Submit(background, p, burnTask, 0)).Cancel() }),
		where.onPool("nested Submit and Await, per task", 2047, func(p *threadpool.Pool) {
			expect(must(must(threadpool.Submit(background, p, forkJoin, split{p, 10})).Await(background)), 1024)
		}),
		where.onPool("a panic and the restart", 1, func(p *threadpool.Pool) { <-must(threadpool.Submit(background, p, fails, 0)).Done() },
			threadpool.WithPanicHandler(func(*supervision.RemoteException) {})),
		where.onPool("MapWith, per item", len(items), func(p *threadpool.Pool) { must(threadpool.MapWith(background, p, 1, items, addEnv)) }),
		where.onPool("MapValues, per item", len(items), func(p *threadpool.Pool) { must(threadpool.MapValues(background, p, keyed, burnTask)) }),
		where.onPool("Stream with a live source, per item", len(items), func(p *threadpool.Pool) {
			for v, err := range threadpool.Stream(background, p, slices.Values(items), burnTask, threadpool.WithLiveSource()) {
				must(v, err)
			}
		}),
		where.onPool("Local.Get, in a Map on 2 workers", len(items), func(p *threadpool.Pool) { must(threadpool.Map(background, p, items, readLocal)) }),
		where.onActor("Request and Await", func(r *actor.Ref[note, int]) { must(must(r.Request(background, note{})).Await(background)) }),
		where.onActor("Lookup", func(*actor.Ref[note, int]) { must(actor.Lookup[note, int]("adder")) }),
		where.onActor("TellAfter and its stop", func(r *actor.Ref[note, int]) { must(r.TellAfter(time.Hour, note{}))() }),
	}
}

// futureRows time the calls that involve no worker or actor.
func futureRows() []row {
	ch := must(transfer.NewChannel[note](0))
	rows := []row{
		alone("Channel TrySend and TryRecv", 1, func() { check(ch.TrySend(note{})); must(ch.TryRecv()) }),
		alone("future.New, Complete and Await", 1, func() {
			f, s := future.New[int]()
			check(s.Complete(1))
			must(f.Await(background))
		}),
		alone("Then and Await", 1, func() {
			must(future.Then(future.Completed(1), func(n int) (int, error) { return n, nil }).Await(background))
		}),
	}
	for _, n := range []int{sized(10), sized(100_000)} {
		rows = append(rows, alone(fmt.Sprint("New, Complete and AsCompleted over ", count(n), ", per future"), n, func() { completeInTurn(n) }))
	}
	return rows
}

func completeInTurn(n int) {
	fs, states := make([]*future.Future[int], n), make([]*future.State[int], n)
	for i := range n {
		fs[i], states[i] = future.New[int]()
	}
	check(states[0].Complete(0))
	for r, err := range future.AsCompleted(background, fs...) {
		if next := must(r, err).Index + 1; next < n {
			check(states[next].Complete(next))
		}
	}
}
