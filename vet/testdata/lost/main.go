// Writes to the copies that transfer.Use makes.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type C = context.Context

var (
	ctx  C
	pool *threadpool.Pool
)

type job struct {
	name    string
	scratch []byte
	runs    int
}

func (j *job) run(C) (int, error) { j.runs++; return 0, nil }
func (j *job) count() int         { return j.runs }

func results(items []int) []int {
	out := make([]int, len(items))
	for i, n := range items {
		threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { // want `^task writes its own copy of out \(main.go:38\), so the read at main.go:42 will not see the change; return the new value`
			out[i] = n * n
			return 0, nil
		}))
	}
	return out
}

func locked(items []int) {
	var mu sync.Mutex
	var counted int64
	total := 0
	threadpool.Map(ctx, pool, items, transfer.Use(func(_ C, n int) (int, error) { // want `copy of total` `copy of counted`
		mu.Lock()
		defer mu.Unlock()
		total += n
		atomic.AddInt64(&counted, 1)
		return 0, nil
	}))
	fmt.Println(total, atomic.LoadInt64(&counted))
}

func inIteratorLoop(words []string) int {
	seen := map[string]bool{}
	for word := range slices.Values(words) {
		threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { seen[word] = true; return 0, nil })) // want `copy of seen`
	}
	return len(seen)
}

func others(numbers []int, j *job) (err error) {
	var log bytes.Buffer
	var found []int
	sorter := transfer.Use(func(C) (int, error) { sort.Ints(numbers); return 0, nil })
	threadpool.Go(ctx, pool, sorter)                                                                         // want `copy of numbers`
	threadpool.Go(ctx, pool, transfer.Use(j.run))                                                            // want `copy of j `
	threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { return log.WriteString("") }))              // want `copy of log`
	threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { found = append(found, 1); return 0, nil })) // want `copy of found`
	threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { err = io.EOF; return 0, nil }))             // want `copy of err`
	fmt.Println(numbers[0], j.count(), log.String(), len(found))
	return
}

func neverRead(numbers []int) int {
	fmt.Println(numbers)
	threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { sort.Ints(numbers); return numbers[0], nil }))
	return len(numbers)
}

func otherPart(j *job) string {
	threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { j.scratch = nil; return 0, nil }))
	return j.name
}

func replaced(numbers []int) []int {
	f, _ := threadpool.Go(ctx, pool, transfer.Use(func(C) ([]int, error) { sort.Ints(numbers); return numbers, nil }))
	numbers, _ = f.Await(ctx)
	return numbers
}

func newEachTime(rows [][]int) {
	for _, row := range rows {
		fmt.Println(row)
		threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { sort.Ints(row); return row[0], nil }))
	}
}

func refilled(r io.Reader) {
	buf := make([]byte, 512)
	for range 10 {
		r.Read(buf)
		threadpool.Go(ctx, pool, transfer.Use(func(C) (byte, error) { slices.Sort(buf); return buf[0], nil }))
	}
}

func shared(numbers []int) {
	var count atomic.Int64
	held := transfer.Share(numbers)
	threadpool.Go(ctx, pool, transfer.Use(func(C) (int, error) { count.Add(1); held.Value()[0]++; return numbers[0], nil }))
	threadpool.Go(ctx, pool, transfer.Trust(func(C) (int, error) { numbers[1]++; return 0, nil }))
	fmt.Println(count.Load(), held.Value(), numbers)
}

func main() {}
