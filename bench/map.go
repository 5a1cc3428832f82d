package main

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/cloister-go/cloister/threadpool"
)

func init() { register(20, inBothPlacements(mapRows)) }

// mapping is a Cloister contender that maps fn over items.
func mapping[A, R any](where placement, items func() []A, fn func(context.Context, A) (R, error)) contender {
	return where.withPool(func(p *threadpool.Pool) func() {
		items := items()
		return func() { expect(len(must(threadpool.Map(background, p, items, fn))), len(items)) }
	})
}

// loop fills out on the calling goroutine, through the function value.
//
//go:noinline
func loop(items, out []int, fn func(context.Context, int) (int, error)) {
	for i, item := range items {
		out[i] = must(fn(background, item))
	}
}

func mapInALoop(items func() []int) contender {
	return contender{"plain loop", func() (func(), func()) {
		items := items()
		return func() { loop(items, make([]int, len(items)), burnTask) }, nil
	}}
}

func mapWithConc(items func() []int) contender {
	return contender{"conc", func() (func(), func()) {
		items, mapper := items(), iter.Mapper[int, int]{MaxGoroutines: 2}
		return func() { expect(len(mapper.Map(items, func(item *int) int { return burn(*item) })), len(items)) }, nil
	}}
}

// mapOnLockedGoroutines wakes two workers, which take chunks until none is left.
func mapOnLockedGoroutines(items func() []int) contender {
	return contender{locked, func() (func(), func()) {
		items, outs := items(), make(chan []int, 2)
		chunk := len(items)/256 + 1
		var next atomic.Int64
		var wg sync.WaitGroup
		for range 2 {
			go func() {
				runtime.LockOSThread()
				for out := range outs {
					for {
						end := int(next.Add(int64(chunk)))
						if end-chunk >= len(items) {
							break
						}
						loop(items[end-chunk:min(end, len(items))], out[end-chunk:], burnTask)
					}
					wg.Done()
				}
			}()
		}
		return func() {
			out := make([]int, len(items))
			next.Store(0)
			wg.Add(2)
			outs <- out
			outs <- out
			wg.Wait()
			expect(out[len(out)-1]&1, 1)
		}, func() { close(outs) }
	}}
}

func mapRow(where placement, name string, n int, items func() []int) row {
	r := row{
		group: where.group("Map and Stream"), name: "Map, " + count(n) + " " + name, ops: n, targets: []target{timesBest(1)},
		ours: mapping(where, items, burnTask), peers: []contender{mapWithConc(items)}, limits: []contender{mapInALoop(items)},
	}
	if where == pinned {
		r.peers = []contender{mapOnLockedGoroutines(items)}
	}
	return r
}

func mapRows(where placement) []row {
	even := func(name string, n int, d time.Duration) row {
		return mapRow(where, name, sized(n), burnJob(sized(n), d).args)
	}
	// In an uneven row one item in a hundred costs a hundred times the rest.
	uneven := func(name string, n int, light time.Duration, heavy func(i, n int) bool) row {
		n = sized(n)
		return mapRow(where, name, n, func() []int {
			items := slices.Repeat([]int{steps(light)}, n)
			for i := range items {
				if heavy(i, n) {
					items[i] *= 100
				}
			}
			return items
		})
	}
	bunched := func(i, n int) bool { return i*100/n == 90 }

	first := even("items of 7 ns", 100_000, 7*time.Nanosecond)
	if where == unpinned {
		first.targets = []target{timesBest(8), times(1.5, "plain loop")}
	} else {
		first = first.alsoAgainst(mapWithConc(burnJob(first.ops, 7*time.Nanosecond).args), 4.7)
	}
	return []row{
		first,
		even("tiny items", 10, 0),
		even("items of 100 ns", 1000, 100*time.Nanosecond),
		even("items of 20 ns", 1_000_000, 20*time.Nanosecond),
		uneven("uneven items, spread", 10_000, time.Microsecond, func(i, _ int) bool { return i%100 == 50 }),
		uneven("uneven items, bunched", 10_000, time.Microsecond, bunched),
		uneven("uneven tiny items, bunched", 100_000, 50*time.Nanosecond, bunched),
	}
}
