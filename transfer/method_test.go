package transfer_test

import (
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/transfer"
)

// guarded copies its value under its lock, or runs hook instead.
type guarded struct {
	mu    sync.Mutex
	value any
	hook  func(*transfer.Scope) error
}

func (g *guarded) TransferCopy(dst *guarded, s *transfer.Scope) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hook != nil {
		return g.hook(s)
	}
	dst.value, err = transfer.CopyIn(s, g.value)
	return err
}

type stamp struct{ copies int }

func (s stamp) TransferCopy(dst *stamp, _ *transfer.Scope) error {
	dst.copies = s.copies + 1
	return nil
}

// inline passes CopyIn a reference to its own memory.
type inline struct {
	array [1]int
	slice []int
}

func (in *inline) TransferCopy(dst *inline, s *transfer.Scope) (err error) {
	dst.slice, err = transfer.CopyIn(s, in.array[:])
	return err
}

type misdeclared struct{}

func (*misdeclared) TransferCopy(*transfer.Scope) error { return nil }

func TestCopyMethodRunsWhereverTheTypeOccurs(t *testing.T) {
	type embedding struct {
		stamp
		Name string
	}
	once := stamp{1}
	assert.Equal(t,
		[]any{once, &once, []stamp{once}, [1]stamp{once}, map[stamp]stamp{once: once}, embedding{once, "kept"}},
		mustCopy(t, []any{stamp{}, &stamp{}, []stamp{{}}, [1]stamp{}, map[stamp]stamp{{}: {}}, embedding{Name: "kept"}}))
}

func TestCopyMethodSeesEachMapEntryAsItsOwnObject(t *testing.T) {
	out := mustCopy(t, map[int]inline{1: {array: [1]int{1}}, 2: {array: [1]int{2}}})
	assert.Equal(t, []int{1}, out[1].slice)
	assert.Equal(t, []int{2}, out[2].slice)
}

func TestCopyMethodIsNotReenteredThroughACycle(t *testing.T) {
	type server struct {
		name string
		g    guarded
	}
	s := &server{name: "s"}
	s.g.value = []any{s, &s.g}

	out := mustCopy(t, s)
	assert.Same(t, out, out.g.value.([]any)[0])
	assert.Same(t, &out.g, out.g.value.([]any)[1])

	inner := mustCopy(t, &s.g)
	assert.Same(t, inner, &inner.value.([]any)[0].(*server).g)
}

func TestCopyMethodMayRaceWithItsOwnWriters(t *testing.T) {
	m := map[int]int{}
	g := &guarded{value: m}
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 500 {
			g.mu.Lock()
			m[i], m[-i-1] = i, i
			g.mu.Unlock()
		}
	})
	for range 100 {
		assert.Zero(t, len(mustCopy(t, g).value.(map[int]int))%2)
	}
	wg.Wait()
}

func TestCopyMethodFailures(t *testing.T) {
	declined := mustRefuse(t, crate[*guarded]{&guarded{hook: func(*transfer.Scope) error { return io.EOF }}})
	assert.ErrorIs(t, declined, io.EOF)
	assert.EqualError(t, declined, "transfer: cannot send crate.Item (type transfer_test.guarded): its TransferCopy method failed: EOF")

	assert.Equal(t, "guarded[0].Log", mustRefuse(t, &guarded{value: []shipmentLine{{os.Stdin}}}).Path)

	swallowed := mustRefuse(t, &guarded{hook: func(s *transfer.Scope) error {
		_, _ = transfer.CopyIn(s, os.Stdin)
		return nil
	}})
	assert.Equal(t, "*os.File", swallowed.Type.String())

	assert.Contains(t, mustRefuse(t, &misdeclared{}).Fix, "TransferCopy(dst *T, s *transfer.Scope) error")

	restless := mustRefuse(t, &guarded{hook: func(s *transfer.Scope) error {
		fresh := make([]int, 2)
		_, err := transfer.CopyIn(s, [][]int{fresh, fresh[1:]})
		return err
	}})
	assert.Contains(t, restless.Reason, "different each time")
}

func TestScopeEndsWithItsMethod(t *testing.T) {
	var kept *transfer.Scope
	mustCopy(t, &guarded{hook: func(s *transfer.Scope) error { kept = s; return nil }})
	assert.Panics(t, func() { _, _ = transfer.CopyIn(kept, 1) })
}

func chainOfMethods(length int, hook func(*transfer.Scope) error) *guarded {
	g := &guarded{hook: hook}
	for range length - 1 {
		g = &guarded{value: g}
	}
	return g
}

func TestChainOfCopyMethodsNeedsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(8 << 20))
	length := 0
	for g := mustCopy(t, chainOfMethods(20_000, nil)); g != nil; g, _ = g.value.(*guarded) {
		length++
	}
	assert.Equal(t, 20_000, length)
}

func TestPanicAndGoexitInACopyMethodReachTheCaller(t *testing.T) {
	for _, length := range []int{1, 3000} {
		assert.PanicsWithValue(t, "boom", func() {
			_, _ = transfer.Copy(chainOfMethods(length, func(*transfer.Scope) error { panic("boom") }))
		})

		returned := false
		var wg sync.WaitGroup
		wg.Go(func() {
			_, _ = transfer.Copy(chainOfMethods(length, func(*transfer.Scope) error { runtime.Goexit(); return nil }))
			returned = true
		})
		wg.Wait()
		assert.False(t, returned)
		assert.Equal(t, []any{new(1)}, mustCopy(t, []any{new(1)}))
	}
}
