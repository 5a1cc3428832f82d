package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// A scaling is work whose time and memory must be linear in its size.
type scaling struct {
	name string
	size int
	work func(where placement, n int)
}

func scalings(where placement) []scaling {
	actors := sizedLong(5000)
	if where == pinned {
		actors = min(sized(50), 500) // each is a thread
	}
	return []scaling{
		{"depth of nested tasks", sized(500), nestTasks},
		{"tasks in the queue", sizedLong(20_000), queueTasks},
		{"depth of a chain of Asks", min(actors, sized(500)), chainAsks},
		{"children of one actor", actors, startChildren},
	}
}

// measure compares the cost of one unit at two sizes, ten times apart. Quadratic work
// would give 10. Caches and the collector can account for up to about 2.
func (s scaling) measure(where placement) verdict {
	cost := func(n int) (wall, bytes float64) {
		wall, bytes = math.Inf(1), math.Inf(1)
		for range min(*rounds, 3) {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			start := time.Now()
			s.work(where, n)
			wall = min(wall, float64(time.Since(start))/float64(n))
			runtime.ReadMemStats(&after)
			bytes = min(bytes, float64(after.TotalAlloc-before.TotalAlloc)/float64(n))
		}
		return wall, bytes
	}
	smallWall, smallBytes := cost(s.size)
	wall, bytes := cost(10 * s.size)
	return verdict{
		measured: fmt.Sprintf("%.2f× the time (%s), %.2f× the bytes allocated (%s)", wall/smallWall, duration(wall), bytes/smallBytes, byteSize(bytes)),
		target:   "≤ 2×", reached: wall <= 2*smallWall && bytes <= 2*smallBytes,
	}
}

func descend(ctx context.Context, s split) (int, error) {
	if s.Depth == 0 {
		return 0, nil
	}
	return must(must(threadpool.Submit(ctx, s.Pool, descend, split{s.Pool, s.Depth - 1})).Await(ctx)) + 1, nil
}

func nestTasks(where placement, depth int) {
	p := where.newPool(2)
	defer p.Close()
	expect(must(descend(background, split{p, depth})), depth)
}

func awaitGate(_ context.Context, gate transfer.Shared[chan int]) (int, error) {
	return <-gate.Value(), nil
}

// queueTasks holds the workers back until all n tasks have been submitted.
func queueTasks(where placement, n int) {
	p := where.newPool(2, threadpool.WithQueueSize(n))
	defer p.Close()
	gate := transfer.Share(make(chan int))
	futures := make([]*future.Future[int], n)
	for i := range futures {
		futures[i] = must(threadpool.Submit(background, p, awaitGate, gate))
	}
	close(gate.Value())
	expect(len(must(future.All(background, futures...))), n)
}

// newLink answers with one more than next does.
func newLink(_ context.Context, next *actor.Ref[int, int]) (actor.Actor[int, int], error) {
	return actor.Func[int, int](func(ctx context.Context, n int) (int, error) {
		if next == nil {
			return 1, nil
		}
		return must(next.Ask(ctx, n)) + 1, nil
	}), nil
}

func chainAsks(where placement, depth int) {
	home, done := where.actorOption()
	defer done()
	links := make([]*actor.Ref[int, int], depth+1)
	for i := range depth {
		links[i+1] = must(actor.Spawn(background, newLink, links[i], home))
	}
	defer stopping(links[1:]...)()
	expect(must(links[depth].Ask(background, 0)), depth)
}

func newParent(_ context.Context, home transfer.Shared[actor.Option]) (actor.Actor[int, int], error) {
	return actor.Func[int, int](func(ctx context.Context, children int) (int, error) {
		for range children {
			must(actor.Spawn(ctx, newAdder, 0, home.Value()))
		}
		return children, nil
	}), nil
}

func startChildren(where placement, n int) {
	home, done := where.actorOption()
	defer done()
	parent := must(actor.Spawn(background, newParent, transfer.Share(home), home))
	defer stopping(parent)()
	expect(must(parent.Ask(background, n)), n)
}

// A user keeps one core busy with a pool or an actor of its own, for selfSteps steps a call.
type user func(where placement) (run, done func())

const selfSteps = 10_000

// feedOwnPool awaits each task that it submits, so its worker has to run them.
func feedOwnPool(ctx context.Context, p *threadpool.Pool) (sum int, _ error) {
	for range selfSteps {
		sum += must(must(threadpool.Submit(ctx, p, burnTask, 0)).Await(ctx))
	}
	return sum, nil
}

func poolUser(where placement) (run, done func()) {
	p := where.newPool(1)
	return func() {
		expect(must(must(threadpool.Submit(background, p, feedOwnPool, p)).Await(background)), selfSteps)
	}, p.Close
}

func actorUser(where placement) (run, done func()) {
	return where.withActors(func(home actor.Option) (func(), func()) {
		circulate, stop := cloisterRing(home, 1)
		return func() { circulate(1, selfSteps) }, stop
	}).setup()
}

// interference looks for a lock or a written cache line that all users share. It
// compares one user with one on each core, in processor time for each step, and allows
// for what the same does to plain computation.
func interference(where placement, u user) verdict {
	cores := runtime.NumCPU()
	slowdown := func(u user) float64 {
		crowd := contender{"all", func() (func(), func()) {
			runs, dones := make([]func(), cores), make([]func(), cores)
			for i := range cores {
				runs[i], dones[i] = u(where)
			}
			return together(runs), together(dones)
		}}
		lone := contender{"one", func() (func(), func()) { return u(where) }}
		f := measure(row{ops: 1, procs: cores, ours: crowd, peers: []contender{lone}}, *rounds, *sampleTime)
		return f[0].cpu / float64(cores) / f[1].cpu
	}
	computation := slowdown(func(placement) (func(), func()) {
		return func() { expect(burn(steps(time.Millisecond))&1, 1) }, func() {}
	})
	return atMost(1.25, slowdown(u)/max(computation, 1), "the CPU that each takes alone")
}
