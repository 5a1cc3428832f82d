package main

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
)

func fixed(ctx context.Context, p *threadpool.Pool, delay time.Duration, items []int) {
	for i := 0; i < 3; i++ {
		threadpool.Submit(ctx, p, func(context.Context, struct{}) (int, error) { // want `captures i`
			return i * i, nil
		}, struct{}{})
	}
	actor.SpawnThread(ctx, func(_ context.Context, unused int) (string, error) { // want `captures delay`
		return delay.String(), nil
	}, 0)
	threadpool.Map(ctx, p, items, func(_ context.Context, n int) (int, error) { // want `captures delay`
		return n * int(delay), nil
	})
}

func notFixed(ctx context.Context, p *threadpool.Pool, written, read int, items []int) {
	threadpool.Submit(ctx, p, func(context.Context, int) (int, error) { // want `captures written`
		written++
		return 0, nil
	}, 0)
	threadpool.Submit(ctx, p, func(context.Context, int) (int, error) { // want `captures items`
		items[0]++
		return 0, nil
	}, 0)
	threadpool.Submit(ctx, p, func(_ context.Context, n int) (int, error) { // want `captures read`
		return n + read, nil
	}, 0)
	threadpool.Submit(ctx, p, func(context.Context, int) (int, error) { // want `captures read`
		return read, nil
	}, copy(items, items))
	threadpool.Submit[int](ctx, p, func(context.Context, int) (int, error) { // want `captures read`
		return read, nil
	}, 0)
}

func main() {}
