package main

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
)

func init() { register(55, closureRows) }

type terms struct{ a, b, c int }

func addTerms(_ context.Context, t terms) (int, error) { return t.a + t.b + t.c, nil }

// closureRows set a new closure for each task beside a declared function that takes
// the same numbers as its argument.
func closureRows() []row {
	tasks := sized(1000)
	round := func(name string, submit func(p *threadpool.Pool, a, b, c int) (*future.Future[int], error)) contender {
		return contender{name, func() (func(), func()) {
			p, futures := must(threadpool.New(2)), make([]*future.Future[int], tasks)
			return func() {
				for i := range futures {
					futures[i] = must(submit(p, i, 1, 2))
				}
				for _, f := range futures {
					must(f.Await(background))
				}
			}, p.Close
		}}
	}
	return []row{{
		group: "Copy", name: "a task that is a closure over three numbers", ops: tasks,
		targets: []target{within(20 * time.Nanosecond)},
		ours: round("Cloister", func(p *threadpool.Pool, a, b, c int) (*future.Future[int], error) {
			return threadpool.Submit(background, p, func(context.Context, struct{}) (int, error) { return a + b + c, nil }, struct{}{})
		}),
		limits: []contender{round("as the argument", func(p *threadpool.Pool, a, b, c int) (*future.Future[int], error) {
			return threadpool.Submit(background, p, addTerms, terms{a, b, c})
		})},
	}}
}
