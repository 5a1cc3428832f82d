package main

import (
	"slices"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/sourcegraph/conc/stream"

	"github.com/cloister-go/cloister/threadpool"
)

func init() { register(30, streamRows) }

func streamRows() []row {
	return []row{
		streamRow("tiny items", 10_000, 0, nil, timesBest(2)),
		streamRow("tiny items, unordered", 10_000, 0, threadpool.WithUnordered()),
		streamRow("5 µs items", 2000, 5*time.Microsecond, nil),
		streamRow("100 µs items", 500, 100*time.Microsecond, nil),
	}
}

func streamRow(name string, n int, d time.Duration, opt threadpool.StreamOption, targets ...target) row {
	items := burnJob(n, d).args()
	return row{
		group: "Stream", name: name, ops: n, targets: targets,
		ours: withPool(func(p *threadpool.Pool) func() {
			return func() {
				got := 0
				for v, err := range threadpool.Stream(background, p, slices.Values(items), burnTask, opt) {
					got += must(v, err) & 1
				}
				expect(got, n)
			}
		}),
		peers: []contender{
			plain("conc stream", func() {
				s, got := stream.New().WithMaxGoroutines(2), 0
				for _, item := range items {
					s.Go(func() stream.Callback {
						v := burn(item)
						return func() { got += v & 1 }
					})
				}
				s.Wait()
				expect(got, n)
			}),
			{"pond group", func() (func(), func()) {
				p := pond.NewResultPool[int](2, pond.WithQueueSize(8))
				return func() {
					g := p.NewGroup()
					for _, item := range items {
						g.Submit(func() int { return burn(item) })
					}
					expect(len(must(g.Wait())), n)
				}, p.StopAndWait
			}},
		},
	}
}
