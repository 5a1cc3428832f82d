package main

import (
	"context"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/cloister-go/cloister/threadpool"
)

func init() { register(20, mapRows) }

// withPool is a Cloister contender that has a default pool of two workers.
func withPool(prepare func(p *threadpool.Pool) (run func())) contender {
	return contender{"Cloister", func() (func(), func()) {
		p := must(threadpool.New(2))
		return prepare(p), p.Close
	}}
}

// loop maps items on the calling goroutine, through the function value.
//
//go:noinline
func loop[A, R any](items []A, fn func(context.Context, A) (R, error)) []R {
	out := make([]R, len(items))
	for i, item := range items {
		v, err := fn(background, item)
		check(err)
		out[i] = v
	}
	return out
}

func mapRow[A, R any](group, name string, n int, items func() []A, fn func(context.Context, A) (R, error), targets ...target) row {
	over := func(name string, run func([]A) []R) contender {
		return contender{name, func() (func(), func()) {
			items := items()
			return func() { expect(len(run(items)), n) }, nil
		}}
	}
	return row{
		group: group, name: name, ops: n, targets: targets,
		ours: withPool(func(p *threadpool.Pool) func() {
			items := items()
			return func() { expect(len(must(threadpool.Map(background, p, items, fn))), n) }
		}),
		peers: []contender{over("conc", func(items []A) []R {
			return iter.Mapper[A, R]{MaxGoroutines: 2}.Map(items, func(item *A) R { return must(fn(background, *item)) })
		})},
		limits: []contender{over("plain loop", func(items []A) []R { return loop(items, fn) })},
	}
}

// unevenRow has one item in a hundred cost a hundred times the rest. Two workers
// at 90% of the limit are 1.8 times as fast as one loop.
func unevenRow(name string, n int, light time.Duration, heavy func(i int) bool) row {
	return mapRow("Map", name, n, func() []int {
		items := slices.Repeat([]int{steps(light)}, n)
		for i := range items {
			if heavy(i) {
				items[i] *= 100
			}
		}
		return items
	}, burnTask, times(1.8, "plain loop"))
}

func mapRows() []row {
	const n = 100_000
	return []row{
		mapRow("Map", "100,000 items of 7 ns", n, burnJob(n, 7*time.Nanosecond).args, burnTask, times(5, "conc"), times(1.5, "plain loop")),
		mapRow("Map", "10 tiny items", 10, burnJob(10, 0).args, burnTask),
		mapRow("Map", "1,000 items of 100 ns", 1000, burnJob(1000, 100*time.Nanosecond).args, burnTask),
		mapRow("Map", "5 million items of 20 ns", 5_000_000, burnJob(5_000_000, 20*time.Nanosecond).args, burnTask),
		unevenRow("uneven, spread", 10_000, time.Microsecond, func(i int) bool { return i%100 == 50 }),
		unevenRow("uneven, bunched", 10_000, time.Microsecond, func(i int) bool { return i/100 == 90 }),
		unevenRow("uneven and tiny, bunched", n, 50*time.Nanosecond, func(i int) bool { return i/1000 == 90 }),
	}
}
