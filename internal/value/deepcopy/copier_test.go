package deepcopy_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/transfer"
)

func TestMain(m *testing.M) { testutil.Main(m) }

type (
	// A right moves once, and a ticket is the public type around it.
	right  struct{ moves, undone int }
	ticket struct{ right *right }

	pool struct {
		size int
		_    rules.Handle
		jobs chan int
	}

	core    struct{}
	promise struct {
		core  core
		value int
	}
	thread struct{ promise }

	fuse struct{}
)

func (r *right) Undo() { r.undone++ }

func (*fuse) TransferCopy(*fuse, *transfer.Scope) error { panic("blown") }

var errMoved = errors.New("already moved")

func init() {
	deepcopy.RegisterRefusal[core]("it waits here", "send the other end")
	deepcopy.RegisterMover(func(src *right) (*right, deepcopy.Effect, error) {
		if src.moves++; src.moves-src.undone > 1 {
			return nil, nil, errMoved
		}
		return &right{}, src, nil
	})
}

func copyOf[T any](v T) (T, *deepcopy.Receipt, error) { return deepcopy.For[T]().Copy(v) }

func refusalOf[T any](t *testing.T, v T) *transfer.Error {
	t.Helper()
	_, receipt, err := copyOf(v)
	var refusal *transfer.Error
	require.ErrorAs(t, err, &refusal)
	assert.Nil(t, receipt)
	return refusal
}

func TestMoverRunsOnceAcrossRoutesAndPasses(t *testing.T) {
	r, overlapping := &right{}, make([]int, 2)
	out, receipt, err := copyOf([]any{weak.Make(r), &ticket{r}, ticket{r}, ticket{}, overlapping, overlapping[1:]})
	require.NoError(t, err)
	assert.Equal(t, right{moves: 1}, *r)
	moved := out[1].(*ticket).right
	assert.NotSame(t, r, moved)
	assert.Same(t, moved, out[2].(ticket).right)
	assert.Same(t, moved, out[0].(weak.Pointer[right]).Value())
	assert.Equal(t, []deepcopy.Effect{r}, receipt.Effects())

	receipt.Undo()
	receipt.Undo()
	assert.Equal(t, 1, r.undone)
}

func TestNoMoveNoReceipt(t *testing.T) {
	_, receipt, err := copyOf([]ticket{{}})
	require.NoError(t, err)
	assert.Nil(t, receipt)
	assert.Empty(t, receipt.Effects())
	assert.NotPanics(t, receipt.Undo)
}

func TestMovesAreUndoneByARefusalOrAPanic(t *testing.T) {
	r := &right{}
	assert.Equal(t, "value[1]", refusalOf(t, []any{ticket{r}, make(chan int)}).Path)
	assert.Equal(t, right{moves: 1, undone: 1}, *r)

	assert.Panics(t, func() { _, _, _ = copyOf([]any{ticket{r}, &fuse{}}) })
	assert.Equal(t, right{moves: 2, undone: 2}, *r)
}

func TestMoverErrorNamesTheEnclosingStruct(t *testing.T) {
	type order struct {
		ID    int
		Reply *ticket
	}
	r := &right{moves: 1}
	refusal := refusalOf(t, order{Reply: &ticket{r}})
	assert.ErrorIs(t, refusal, errMoved)
	assert.Equal(t, "order.Reply", refusal.Path)
	assert.Equal(t, "deepcopy_test.ticket", refusal.Type.String())
	assert.Equal(t, right{moves: 2}, *r)
}

func TestHandlesCrossOnlyByPointer(t *testing.T) {
	p := &pool{size: 1, jobs: make(chan int)}
	out, _, err := copyOf(map[string]any{"p": p})
	require.NoError(t, err)
	assert.Same(t, p, out["p"])
	assert.Contains(t, refusalOf(t, *p).Fix, "pointer")
}

func TestRegisteredRefusalNamesTheOutermostType(t *testing.T) {
	for _, v := range []any{core{}, &core{}, promise{core: core{}, value: 1}, &thread{promise{}}} {
		refusal := refusalOf(t, []any{v})
		assert.Equal(t, "value[0]", refusal.Path)
		assert.Equal(t, fmt.Sprintf("%T", v), refusal.Type.String())
		assert.Equal(t, "send the other end", refusal.Fix)
	}
	_, _, err := copyOf((*thread)(nil))
	assert.NoError(t, err)
}

func TestFlat(t *testing.T) {
	type event struct {
		Sizes [2]int
		At    time.Time
		Pool  *pool
	}
	assert.True(t, deepcopy.For[int]().Flat())
	assert.True(t, deepcopy.For[event]().Flat())
	assert.False(t, deepcopy.For[string]().Flat())
	assert.False(t, deepcopy.For[[]byte]().Flat())
	assert.False(t, deepcopy.For[any]().Flat())
	assert.False(t, deepcopy.For[func()]().Flat())
	assert.False(t, deepcopy.For[sync.Mutex]().Flat())
}

func TestCopierMadeBeforeShareTypeFollowsIt(t *testing.T) {
	type client struct{ n int }
	copier, c := deepcopy.For[[]*client](), &client{n: 1}
	rules.ShareType[client]()
	out, _, err := copier.Copy([]*client{c})
	require.NoError(t, err)
	assert.Same(t, c, out[0])
}

//go:noinline
func closure(n int) func() int { return func() int { n++; return n } }

func TestCommonCasesAllocateNothing(t *testing.T) {
	type point struct {
		X, Y float64
		Name string
	}
	p, trusted := &pool{}, closure(1)
	deepcopy.Trust(trusted)
	for name, fn := range map[string]func(){
		"flat":         func() { _, _, _ = copyOf(point{1, 2, "p"}) },
		"nil":          func() { _, _, _ = copyOf[error](nil) },
		"sentinel":     func() { _, _, _ = copyOf(io.EOF) },
		"handle":       func() { _, _, _ = copyOf[any](p) },
		"plain func":   func() { _ = deepcopy.CheckFunc(runtime.GC) },
		"trusted func": func() { _ = deepcopy.CheckFunc(trusted) },
	} {
		assert.Zero(t, testing.AllocsPerRun(100, fn), name)
	}
}

func TestCheckFunc(t *testing.T) {
	assert.NoError(t, deepcopy.CheckFunc(closure))
	assert.ErrorContains(t, deepcopy.CheckFunc(closure(1)), "closure.func1")
	assert.ErrorContains(t, deepcopy.CheckFunc(1), "not a function")
}

func TestTrustDoesNotPassToALaterClosureAtTheSameAddress(t *testing.T) {
	for i := range 2000 {
		deepcopy.Trust(closure(i))
	}
	runtime.GC()
	for i := range 2000 {
		require.Error(t, deepcopy.CheckFunc(closure(i)))
	}
}
