package testutil

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A countingContext counts the calls that reach it.
type countingContext struct {
	context.Context
	calls *atomic.Int64
}

func (c countingContext) Done() <-chan struct{} { c.calls.Add(1); return c.Context.Done() }
func (c countingContext) Err() error            { c.calls.Add(1); return c.Context.Err() }
func (c countingContext) Value(key any) any     { c.calls.Add(1); return c.Context.Value(key) }

// Linear checks that job costs no more for each of 16n steps than for each of n, give or take
// a factor of three. It counts and does not time: the bytes allocated, and the calls that
// reach the context that job is given.
func Linear(t *testing.T, n int, job func(ctx context.Context, n int)) {
	t.Helper()
	cost := func(n int) (bytes, calls float64) {
		parent, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		ctx := countingContext{parent, new(atomic.Int64)}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		job(ctx, n)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc-before.TotalAlloc) / float64(n), float64(ctx.calls.Load()) / float64(n)
	}
	cost(n) // caches fill here
	bytes, calls := cost(n)
	moreBytes, moreCalls := cost(16 * n)
	assert.Less(t, moreBytes, 3*bytes, "bytes allocated for each step")
	assert.Less(t, moreCalls, 3*calls+1, "calls of the context for each step")
}

// CallDepth returns how deep the stack is when a call of ctx.Value reaches the context that
// WithDepthGauge made, which tells how long the chain of contexts in between is.
func CallDepth(ctx context.Context) int { return ctx.Value(depthKey{}).(int) - stackDepth() }

// WithDepthGauge returns a context that CallDepth can measure the way to.
func WithDepthGauge(ctx context.Context) context.Context { return depthGauge{ctx} }

type (
	depthKey   struct{}
	depthGauge struct{ context.Context }
)

func (g depthGauge) Value(key any) any {
	if key == (depthKey{}) {
		return stackDepth()
	}
	return g.Context.Value(key)
}

func stackDepth() int { return runtime.Callers(0, make([]uintptr, 1<<16)) }
