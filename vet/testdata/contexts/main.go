// Writes to maps and slices that are taken from contexts.
package main

import (
	"context"
	"maps"
	"sort"
	"sync"
	"time"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
	"github.com/cloister-go/cloister/vet/testdata/store"
)

type (
	C   = context.Context
	key struct{}
)

var mu sync.Mutex

func tag(ctx C) {
	if tags, ok := ctx.Value(key{}).(map[string]int); ok {
		tags["seen"]++
	}
}

func reported() {
	threadpool.WithBootloader(func(ctx C, _ int) error { tag(ctx); return nil }, 0)                            // want `^bootloader writes a map\[string\]int taken from a context \(main.go:25, by way of func literal → main.tag\), which all threads share`
	threadpool.WithBootloader(func(ctx C, _ int) error { ctx.Value(key{}).([]int)[0] = 1; return nil }, 0)     // want `a \[\]int taken from a context`
	threadpool.WithBootloader(func(ctx C, _ int) error { sort.Ints(ctx.Value(key{}).([]int)); return nil }, 0) // want `a \[\]int taken`
	threadpool.WithBootloader(func(ctx C, _ int) error { delete(store.Labels(ctx), ""); return nil }, 0)       // want `a map\[string\]string taken`
	threadpool.WithBootloader(func(ctx C, _ int) error {                                                       // want `taken from a context`
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		tag(ctx)
		return nil
	}, 0)
}

func quiet(ctx C) {
	tag(ctx)
	labels := store.Labels(ctx)
	threadpool.WithBootloader(transfer.Use(func(C, int) error { labels[""] = ""; return nil }), 0)
	threadpool.WithBootloader(func(ctx C, _ int) error { println(store.Labels(ctx)[""]); return nil }, 0)
	threadpool.WithBootloader(func(ctx C, _ int) error { maps.Clone(store.Labels(ctx))[""] = ""; return nil }, 0)
	threadpool.WithBootloader(func(ctx C, _ int) error { mu.Lock(); defer mu.Unlock(); tag(ctx); return nil }, 0)
	threadpool.WithBootloader(func(ctx C, _ int) error { tag(context.WithValue(ctx, key{}, map[string]int{})); return nil }, 0)
}

func main() {}
