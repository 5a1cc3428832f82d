package closure

import (
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

type cursor struct {
	self  *cursor
	inner struct{ next func() (int, bool) }
}

func (c *cursor) all(func(int) bool) { c.inner.next() }

func TestHoldsPull(t *testing.T) {
	next, stop := iter.Pull(slices.Values([]int{1}))
	defer stop()
	next2, stop2 := iter.Pull2(maps.All(map[int]int{}))
	defer stop2()
	pulling, plain := new(cursor), new(cursor)
	pulling.self, pulling.inner.next = pulling, next
	plain.self, plain.inner.next = plain, func() (int, bool) { return 0, false }
	var assigned func()
	later := func() { assigned() }
	assigned = stop

	for i, fn := range []any{next, stop, next2, func() { next() }, later, pulling.all, one(pulling), one(one(stop2))} {
		assert.True(t, HoldsPull(fn), i)
	}
	for i, fn := range []any{nil, 1, (func())(nil), use, slices.Values([]int{1}), plain.all, one(plain), t.Fail} {
		assert.False(t, HoldsPull(fn), i)
	}
}

func TestHoldsPullReadsWhatOthersWrite(t *testing.T) {
	c, done := new(cursor), make(chan struct{})
	go func() { c.self = c; close(done) }()
	assert.False(t, HoldsPull(c.all))
	<-done
}
