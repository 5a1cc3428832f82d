package main

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/router"
	"github.com/panjf2000/ants/v2"
	concpool "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
)

// A job is work for a pool: each submitter submits fn for each of args, and then
// collects all of its results.
type job[A, R any] struct {
	workers, queue, submitters int // 0 means 2, the default, and 1
	ctx                        context.Context
	args                       func() []A
	fn                         func(context.Context, A) (R, error)
}

// A driver makes a pool for a job. It returns a function that makes one
// submitter's round, and one that closes the pool.
type driver[A, R any] func(j job[A, R]) (submitter func(args []A, out []R) func(), done func())

func (j job[A, R]) contender(name string, drive driver[A, R]) contender {
	return contender{name, func() (func(), func()) {
		submitter, done := drive(j)
		rounds := make([]func(), j.submitters)
		for i := range rounds {
			args := j.args()
			rounds[i] = submitter(args, make([]R, len(args)))
		}
		return together(rounds), done
	}}
}

// together returns a function that calls all of fns at once and waits for them.
func together(fns []func()) func() {
	if len(fns) == 1 {
		return fns[0]
	}
	return func() {
		var wg sync.WaitGroup
		for _, fn := range fns {
			wg.Go(fn)
		}
		wg.Wait()
	}
}

func (j job[A, R]) withDefaults() job[A, R] {
	j.workers, j.submitters = cmp.Or(j.workers, 2), cmp.Or(j.submitters, 1)
	j.queue = cmp.Or(j.queue, 4*j.workers)
	if j.ctx == nil {
		j.ctx = background
	}
	return j
}

// row sets the job, of n tasks a submitter, before Cloister in a placement and that
// placement's peers. Its target is to match the best of them.
func (j job[A, R]) row(where placement, group, name string, n int) row {
	j = j.withDefaults()
	r := row{
		group: where.group(group), name: name, ops: n * j.submitters, targets: []target{timesBest(1)},
		ours: j.contender("Cloister", func(j job[A, R]) (func([]A, []R) func(), func()) { return driveCloister(j, where) }),
	}
	if where == pinned {
		r.peers = []contender{j.contender(locked, driveLocked)}
		return r
	}
	r.peers = []contender{
		j.contender("ants", driveAnts),
		j.contender("pond", drivePond),
		j.contender("conc", driveConc),
		j.contender("errgroup", driveErrgroup),
		j.contender("Proto.Actor", driveRouter),
	}
	r.limits = []contender{j.contender("channel pool", driveChannels)}
	return r
}

func driveCloister[A, R any](j job[A, R], where placement) (func([]A, []R) func(), func()) {
	p := where.newPool(j.workers, threadpool.WithQueueSize(j.queue))
	return func(args []A, out []R) func() {
		futures := make([]*future.Future[R], len(args))
		return func() {
			for i, arg := range args {
				futures[i] = must(threadpool.Submit(j.ctx, p, j.fn, arg))
			}
			for i, f := range futures {
				out[i] = must(f.Await(j.ctx))
			}
		}
	}, p.Close
}

// A call is a task for the pools that have no futures.
type call[A, R any] struct {
	arg  A
	out  *R
	done *sync.WaitGroup
}

func (j job[A, R]) handle(c call[A, R]) {
	*c.out = must(j.fn(j.ctx, c.arg))
	c.done.Done()
}

func sendCalls[A, R any](send func(call[A, R])) func([]A, []R) func() {
	return func(args []A, out []R) func() {
		var wg sync.WaitGroup
		return func() {
			wg.Add(len(args))
			for i, arg := range args {
				send(call[A, R]{arg, &out[i], &wg})
			}
			wg.Wait()
		}
	}
}

func driveAnts[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	p := must(ants.NewPoolWithFuncGeneric(j.workers, j.handle))
	return sendCalls(func(c call[A, R]) { check(p.Invoke(c)) }), p.Release
}

func driveChannels[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	return channelPool(j, func() {})
}

// driveLocked is what a user who needs pinning would write, with no library and no copy.
func driveLocked[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	return channelPool(j, runtime.LockOSThread)
}

func channelPool[A, R any](j job[A, R], prepare func()) (func([]A, []R) func(), func()) {
	calls := make(chan call[A, R], j.queue)
	for range j.workers {
		go func() {
			prepare()
			for c := range calls {
				j.handle(c)
			}
		}()
	}
	return sendCalls(func(c call[A, R]) { calls <- c }), func() { close(calls) }
}

func drivePond[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	p := pond.NewResultPool[R](j.workers, pond.WithQueueSize(j.queue))
	return func(args []A, out []R) func() {
		tasks := make([]pond.ResultTask[R], len(args))
		return func() {
			for i, arg := range args {
				tasks[i] = p.SubmitErr(func() (R, error) { return j.fn(j.ctx, arg) })
			}
			for i, t := range tasks {
				out[i] = must(t.Wait())
			}
		}
	}, p.StopAndWait
}

// A group cannot be waited for by several submitters, so they share one for its
// limit and each counts its own tasks.
func driveErrgroup[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	var g errgroup.Group
	g.SetLimit(j.workers)
	if j.submitters > 1 {
		return sendCalls(func(c call[A, R]) { g.Go(func() error { j.handle(c); return nil }) }), nil
	}
	return func(args []A, out []R) func() {
		return func() {
			for i, arg := range args {
				g.Go(func() (err error) {
					out[i], err = j.fn(j.ctx, arg)
					return err
				})
			}
			check(g.Wait())
		}
	}, nil
}

// A conc pool ends when it is waited for. Several submitters, or one whose tasks come
// singly, do better to keep one and count their own tasks.
func driveConc[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	if j.submitters > 1 || len(j.args()) == 1 {
		p := concpool.New().WithMaxGoroutines(j.workers)
		return sendCalls(func(c call[A, R]) { p.Go(func() { j.handle(c) }) }), p.Wait
	}
	return func(args []A, out []R) func() {
		return func() {
			p := concpool.New().WithMaxGoroutines(j.workers)
			for i, arg := range args {
				p.Go(func() { out[i] = must(j.fn(j.ctx, arg)) })
			}
			p.Wait()
		}
	}, nil
}

// sampleSystem lives for one sample. A system is 65,000 objects, and marking them
// would slow every other contender that allocates.
var sampleSystem *proto.ActorSystem

func protoSystem() *proto.ActorSystem {
	if sampleSystem == nil {
		sampleSystem = proto.NewActorSystem(proto.WithLoggerFactory(func(*proto.ActorSystem) *slog.Logger {
			return slog.New(slog.DiscardHandler)
		}))
	}
	return sampleSystem
}

func driveRouter[A, R any](j job[A, R]) (func([]A, []R) func(), func()) {
	root := protoSystem().Root
	pid := root.Spawn(router.NewRoundRobinPool(j.workers, proto.WithFunc(func(c proto.Context) {
		if arg, ok := c.Message().(A); ok {
			c.Respond(must(j.fn(j.ctx, arg)))
		}
	})))
	return func(args []A, out []R) func() {
		futures := make([]*proto.Future, len(args))
		return func() {
			for i, arg := range args {
				futures[i] = root.RequestFuture(pid, arg, time.Minute)
			}
			for i, f := range futures {
				out[i] = must(f.Result()).(R)
			}
		}
	}, protoStopping(pid)
}
