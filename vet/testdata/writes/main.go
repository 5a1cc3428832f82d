package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/vet/testdata/store"
)

type settings struct {
	Name string
	Tags map[string]int
}

var (
	total   int
	numbers []int
	seen    = map[int]bool{}
	config  = &settings{}
	buffer  bytes.Buffer
	names   store.List[string]
)

var (
	ctx  context.Context
	pool *threadpool.Pool
)

type C = context.Context

func bump()         { total++ }
func set(p *int)    { *p = 1 }
func ping(n int)    { pong(n) }
func pong(n int)    { ping(n); bump() }
func later(p *int)  { func() { *p = 2 }() }
func each[T any](T) { bump() }

func direct(C, int) (int, error) { total++; return 0, nil }

var variable = func(C, int) (int, error) { total++; return 0, nil }

func tasks() {
	threadpool.Submit(ctx, pool, direct, 0)   // want `task writes package variable main.total \(main.go:\d+, by way of main.direct\), which all threads share; keep it in an actor.Local`
	threadpool.Submit(ctx, pool, variable, 0) // want `main.total`

	threadpool.WithBootloader(func(C, int) error { bump(); return nil }, 0)         // want `bootloader writes .*func literal → main.bump\)`
	threadpool.WithBootloader(func(C, int) error { ping(1); return nil }, 0)        // want `main.ping → main.pong → main.bump\)`
	threadpool.WithBootloader(func(C, int) error { each(1); return nil }, 0)        // want `main.each → main.bump\)`
	threadpool.WithBootloader(func(C, int) error { store.Save(""); return nil }, 0) // want `cache.entries \(cache.go:7, by way of func literal → store.Save → store.remember → cache.Put\)`

	threadpool.WithBootloader(func(C, int) error { seen[1] = true; return nil }, 0)                 // want `main.seen`
	threadpool.WithBootloader(func(C, int) error { delete(seen, 1); return nil }, 0)                // want `main.seen`
	threadpool.WithBootloader(func(C, int) error { numbers[0] = 1; total = 1; return nil }, 0)      // want `main.numbers` `main.total`
	threadpool.WithBootloader(func(C, int) error { _ = append(numbers[:0], 1); return nil }, 0)     // want `main.numbers`
	threadpool.WithBootloader(func(C, int) error { m := config.Tags; m["a"]++; return nil }, 0)     // want `main.config`
	threadpool.WithBootloader(func(C, int) error { set(&total); return nil }, 0)                    // want `main.total .* → main.set\)`
	threadpool.WithBootloader(func(C, int) error { later(&total); return nil }, 0)                  // want `main.total .* → main.later\)`
	threadpool.WithBootloader(func(C, int) error { names.Add("a"); return nil }, 0)                 // want `main.names .* → store.List.Add\)`
	threadpool.WithBootloader(func(C, int) error { buffer.WriteString("a"); return nil }, 0)        // want `main.buffer .* → bytes.Buffer.WriteString\)`
	threadpool.WithBootloader(func(C, int) error { fmt.Fprint(&buffer, 1); return nil }, 0)         // want `main.buffer .* → fmt.Fprint → bytes.Buffer.Write\)`
	threadpool.WithBootloader(func(C, int) error { sort.Ints(numbers); return nil }, 0)             // want `main.numbers`
	threadpool.WithBootloader(func(C, int) error { return json.Unmarshal(nil, config) }, 0)         // want `main.config`
	threadpool.WithBootloader(func(C, int) error { store.Twice(bump); return nil }, 0)              // want `store.Twice → main.bump\)`
	threadpool.WithBootloader(func(C, int) error { defer bump(); return nil }, 0)                   // want `main.total`
	threadpool.WithBootloader(func(C, int) error { go bump(); return nil }, 0)                      // want `main.total`
	threadpool.WithBootloader(func(C, int) error { hits.Add(1); total++; return nil }, 0)           // want `main.total`
	threadpool.WithBootloader(func(C, int) error { fmt.Println(); total++; return nil }, 0)         // want `main.total`
	threadpool.WithBootloader(func(C, int) error { tally.Add(); total++; return nil }, 0)           // want `main.total`
	threadpool.WithBootloader(func(c C, _ int) error { <-c.Done(); total++; return nil }, 0)        // want `main.total`
	threadpool.WithBootloader(func(C, int) error { mu.Lock(); mu.Unlock(); bump(); return nil }, 0) // want `main.total`

	threadpool.WithBootloader(func(C, int) error { // want `main.total`
		for range maps.Keys(seen) {
			total++
		}
		return nil
	}, 0)
	actor.NewLocal(func(C) ([]int, error) { total++; return slices.Clone(numbers), nil }) // want `initializer writes`
}

type counter struct{ n int }

func (c *counter) Receive(C, int) (int, error) { c.n++; bump(); return c.n, nil }
func (c *counter) OnStop(C, error)             { clear(seen) }

type holder[T any] struct{}

func (holder[T]) Receive(C, T) (int, error) { bump(); return 0, nil }

func newHolder[T any](C, int) (actor.Actor[T, int], error) { return holder[T]{}, nil }

type classic struct{}

func (classic) Receive(proto.Context) { bump() }

func actors() {
	actor.Spawn(ctx, func(C, int) (actor.Actor[int, int], error) { return &counter{}, nil }, 0)                   // want `actor writes .*main.counter.Receive → main.bump` `main.seen .*main.counter.OnStop`
	actor.Spawn(ctx, func(C, int) (actor.Actor[int, int], error) { return actor.Func[int, int](direct), nil }, 0) // want `main.direct`

	actor.Spawn(ctx, store.NewSaver, 0)                                              // want `store.NewSaver → store.saver.Receive → store.Save`
	actor.Spawn(ctx, newHolder[string], 0)                                           // want `main.holder.Receive`
	actor.PinProps(proto.PropsFromProducer(func() proto.Actor { return classic{} })) // want `main.classic.Receive`
	actor.PinProps(proto.PropsFromFunc(func(proto.Context) { total++ }))             // want `main.total`
}

func main() {}
