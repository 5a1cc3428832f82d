package main

import (
	"context"
	"sync"
	"time"
)

var background = context.Background()

// burn is a task that computes for n steps. The result is never 0.
func burn(n int) int {
	x := uint64(n) | 1
	for range n {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return int(x | 1)
}

func burnTask(_ context.Context, n int) (int, error) { return burn(n), nil }

var stepTime = sync.OnceValue(func() float64 {
	const n = 1 << 20
	best := time.Hour
	for range 10 {
		start := time.Now()
		expect(burn(n)&1, 1)
		best = min(best, time.Since(start))
	}
	return float64(best) / n
})

// steps returns the argument that makes burn take d on this machine.
func steps(d time.Duration) int { return int(float64(d) / stepTime()) }
