package main

import (
	"context"
	"fmt"

	"github.com/cloister-go/cloister/threadpool"
)

type table struct{ values []int }

func (t *table) lookUp(_ context.Context, i int) (int, error) { return t.values[i], nil }

func main() {
	ctx := context.Background()
	p, _ := threadpool.New(1)
	defer p.Close()

	scale := map[bool]int{true: 10}
	fmt.Println(threadpool.Map(ctx, p, []int{1, 2}, func(_ context.Context, n int) (int, error) { // want `only reads`
		return n * scale[true], nil
	}))
	t := &table{[]int{3, 4}}
	fmt.Println(threadpool.Map(ctx, p, []int{0, 1}, t.lookUp)) // want `only reads`
	renamed(ctx, p)
	single(p)
}

func notFixed(ctx context.Context, p *threadpool.Pool, items []int, out fmt.Stringer) {
	threadpool.Map(ctx, p, items, func(context.Context, int) (int, error) { items[0]++; return 0, nil })              // want `it writes`
	threadpool.Map(ctx, p, items, func(context.Context, int) (string, error) { return out.String()[items[0]:], nil }) // want `or share`

	transfer := 0
	threadpool.Map(ctx, p, items, func(context.Context, int) (int, error) { return items[transfer], nil }) // want `only reads`
}
