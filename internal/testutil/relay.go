package testutil

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type hopKey int

// Hops returns the ways in which work that hands on to more work wraps its context. Each is
// given the number of the hop.
func Hops() map[string]func(ctx context.Context, hop int) context.Context {
	cancelPrevious := func() {}
	return map[string]func(context.Context, int) context.Context{
		"as it is":      func(ctx context.Context, _ int) context.Context { return ctx },
		"WithoutCancel": func(ctx context.Context, _ int) context.Context { return context.WithoutCancel(ctx) },
		"WithValue":     func(ctx context.Context, hop int) context.Context { return context.WithValue(ctx, hopKey(hop%3), hop) },
		"WithTimeout": func(ctx context.Context, _ int) context.Context {
			// Without WithoutCancel, the holder of any earlier hop's cancel could end this one,
			// so the chain would be the program's own.
			timed, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
			cancelPrevious()
			cancelPrevious = cancel
			return timed
		},
	}
}

// A Relay measures work that hands on to more work, hop after hop.
type Relay struct {
	// Context is for the first hop.
	Context context.Context

	heap, depth [2]int64 // early on, and at the end
	done        chan struct{}
}

const (
	earlyHop   = 100
	lastHop    = 1100
	resultSize = 4 << 10
)

// NewRelay returns a Relay whose first hop runs under ctx.
func NewRelay(ctx context.Context) *Relay {
	return &Relay{Context: WithDepthGauge(ctx), done: make(chan struct{})}
}

// Pass is called by each hop, counting from 0, and reports whether another is to follow.
func (r *Relay) Pass(ctx context.Context, hop int) bool {
	switch hop {
	case earlyHop:
		r.heap[0], r.depth[0] = Heap(), int64(CallDepth(ctx))
	case lastHop:
		r.heap[1], r.depth[1] = Heap(), int64(CallDepth(ctx))
		close(r.done)
	}
	return hop < lastHop
}

// Result returns what a hop is to return, which is large enough to notice if it is kept.
func (*Relay) Result() []byte { return make([]byte, resultSize) }

// CheckFlat waits for the last hop, and checks that it found neither a longer chain of
// contexts than an early one did nor more memory in use.
func (r *Relay) CheckFlat(t *testing.T) {
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		require.Fail(t, "the last hop was never reached")
	}
	assert.Equal(t, r.depth[0], r.depth[1], "calls that ctx.Value takes")
	assert.Less(t, (r.heap[1]-r.heap[0])/(lastHop-earlyHop), int64(100), "bytes kept for each hop")
}
