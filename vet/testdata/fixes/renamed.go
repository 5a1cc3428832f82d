package main

import (
	"context"
	"fmt"

	"github.com/cloister-go/cloister/threadpool"
	xfer "github.com/cloister-go/cloister/transfer"
)

type anyContext = context.Context

var background = context.Background()

func renamed(ctx context.Context, p *threadpool.Pool) {
	offsets, _ := xfer.Copy([]int{1})
	add := func(_ context.Context, n int) (int, error) { return n + offsets[0], nil }
	fmt.Println(threadpool.Map(ctx, p, []int{1, 2}, add)) // want `only reads`
}
