package main

import (
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
)

func init() { register(15, inBothPlacements(optionRows)) }

// optionRows set tasks that have a key or a priority beside plain ones.
func optionRows(where placement) (rows []row) {
	const plain = "plain tasks"
	costs := func(r result) verdict { return atMost(1.25, r.figures[0].wall/r.best().wall, "a plain task's time") }
	for _, kind := range []struct {
		name   string
		option func(i int) threadpool.TaskOption
	}{
		{"with 64 keys", func(i int) threadpool.TaskOption { return threadpool.WithKey(i % 64) }},
		{"with 3 priorities", func(i int) threadpool.TaskOption { return threadpool.WithPriority(1 + i%3) }},
	} {
		for _, n := range []int{tasksFor(0), 1} {
			name := count(n) + " tiny tasks "
			if n == 1 {
				name = "one tiny task at a time "
			}
			j := burnJob(n, 0).withDefaults()
			rows = append(rows, row{
				group: where.group("keys and priorities"), name: name + kind.name, ops: n, targets: []target{costs},
				ours:  j.contender("Cloister", driveWithOption(where, kind.option)),
				peers: []contender{j.contender(plain, func(j job[int, int]) (func(args, out []int) func(), func()) { return driveCloister(j, where) })},
			})
		}
	}
	return rows
}

func driveWithOption(where placement, option func(i int) threadpool.TaskOption) driver[int, int] {
	return func(j job[int, int]) (func(args, out []int) func(), func()) {
		p := where.newPool(j.workers, threadpool.WithQueueSize(j.queue))
		return func(args, out []int) func() {
			futures, sent := make([]*future.Future[int], len(args)), 0
			return func() {
				for i, arg := range args {
					futures[i] = must(threadpool.Submit(j.ctx, p, j.fn, arg, option(sent)))
					sent++
				}
				for i, f := range futures {
					out[i] = must(f.Await(j.ctx))
				}
			}
		}, p.Close
	}
}
