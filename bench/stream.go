package main

import (
	"runtime"
	"slices"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/sourcegraph/conc/stream"

	"github.com/cloister-go/cloister/threadpool"
)

func init() { register(30, inBothPlacements(streamRows)) }

func streamRows(where placement) []row {
	first := streamRow(where, "tiny items", 5000, 0, nil)
	if where == unpinned {
		first.targets = []target{timesBest(2)}
	}
	return []row{
		first,
		streamRow(where, "tiny items, unordered", 5000, 0, threadpool.WithUnordered()),
		streamRow(where, "5 µs items", 2000, 5*time.Microsecond, nil),
		streamRow(where, "100 µs items", 200, 100*time.Microsecond, nil),
	}
}

// A streamer's setup returns a function that burns items, and counts the results.
type streamer func(items []int) (run func() (results int), done func())

func streamRow(where placement, name string, n int, d time.Duration, opt threadpool.StreamOption) row {
	n = sized(n)
	over := func(name string, setup streamer) contender {
		return contender{name, func() (func(), func()) {
			run, done := setup(burnJob(n, d).args())
			return func() { expect(run(), n) }, done
		}}
	}
	r := row{
		group: where.group("Map and Stream"), name: "Stream, " + name, ops: n, targets: where.usualTargets(d),
		ours: over("Cloister", func(items []int) (func() int, func()) {
			p := where.newPool(2)
			return func() (got int) {
				for v, err := range threadpool.Stream(background, p, slices.Values(items), burnTask, opt) {
					got += must(v, err) & 1
				}
				return got
			}, p.Close
		}),
		peers: []contender{over("conc", streamWithConc), over("pond", streamWithPond)},
	}
	if where == pinned {
		r.peers = []contender{over(locked, streamOnLockedGoroutines)}
	}
	return r
}

func streamWithConc(items []int) (func() int, func()) {
	return func() (got int) {
		s := stream.New().WithMaxGoroutines(2)
		for _, item := range items {
			s.Go(func() stream.Callback {
				v := burn(item)
				return func() { got += v & 1 }
			})
		}
		s.Wait()
		return got
	}, nil
}

func streamWithPond(items []int) (func() int, func()) {
	p := pond.NewResultPool[int](2, pond.WithQueueSize(8))
	return func() int {
		g := p.NewGroup()
		for _, item := range items {
			g.Submit(func() int { return burn(item) })
		}
		return len(must(g.Wait()))
	}, p.StopAndWait
}

// streamOnLockedGoroutines keeps a window of items in flight, and reads their results in order.
func streamOnLockedGoroutines(items []int) (func() int, func()) {
	const workers, queue = 2, 8
	var results [workers + queue]chan int
	for i := range results {
		results[i] = make(chan int, 1)
	}
	indexes := make(chan int, queue)
	for range workers {
		go func() {
			runtime.LockOSThread()
			for i := range indexes {
				results[i%len(results)] <- burn(items[i])
			}
		}()
	}
	return func() (got int) {
		for i := range len(items) + len(results) {
			if i >= len(results) {
				got += <-results[i%len(results)] & 1
			}
			if i < len(items) {
				indexes <- i
			}
		}
		return got
	}, func() { close(indexes) }
}
