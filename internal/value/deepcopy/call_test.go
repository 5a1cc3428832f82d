package deepcopy_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

//go:noinline
func scaler(by, plus int) func(int) int { return func(n int) int { return n*by + plus } }

//go:noinline
func prefixer(prefix string) func(int) int { return func(n int) int { return n + len(prefix) } }

//go:noinline
func genericScaler[T int | float64](by T) func(T) T { return func(n T) T { return n * by } }

func use[F any](fn F) F {
	deepcopy.Use(fn)
	return fn
}

func TestAFunctionAndItsArgumentAreOneTransfer(t *testing.T) {
	shared := []int{0}
	fn := use(func(arg []int) int { arg[0]++; return shared[0] })
	copier := deepcopy.ForCall[func([]int) int, []int]()
	kept, keptArg, _, err := copier.Copy(fn, shared)
	require.NoError(t, err)
	assert.False(t, deepcopy.Stateless(kept))

	for range 2 {
		fn, arg, _, err := copier.Recopy(kept, keptArg)
		require.NoError(t, err)
		assert.Equal(t, 1, fn(arg))
	}
	assert.Equal(t, []int{0, 0}, []int{shared[0], keptArg[0]})
}

func TestACapturedLockFollowsTheArgumentThatHoldsIt(t *testing.T) {
	type guarded struct {
		mu sync.Mutex
		n  int
	}
	g := &guarded{n: 1}
	mu := &g.mu
	fn, arg, _, err := deepcopy.ForCall[func() *sync.Mutex, *guarded]().Copy(func() *sync.Mutex { return mu }, g)
	require.NoError(t, err)
	assert.Same(t, &arg.mu, fn())
}

func TestARefusalSaysWhichOfTheTwoIsAtFault(t *testing.T) {
	copier := deepcopy.ForCall[func() int, chan int]()
	_, _, _, err := copier.Copy(closure(1), nil)
	assert.ErrorContains(t, err, "cannot send function (type func() int)")
	_, _, _, err = copier.Copy(use(closure(1)), make(chan int))
	assert.ErrorContains(t, err, "cannot send value (type chan int)")
	assert.NotContains(t, err.Error(), "Trust")
}

func TestACalledCopyCanSendItselfAgain(t *testing.T) {
	var self func() error
	self = use(func() error {
		_, _, err := deepcopy.For[func() error]().Copy(self)
		return err
	})
	copier := deepcopy.ForCall[func() error, int]()
	kept, _, _, err := copier.Copy(self, 0)
	require.NoError(t, err)
	fn, _, _, err := copier.Recopy(kept, 0)
	require.NoError(t, err)
	assert.NoError(t, fn())
}

func TestStateless(t *testing.T) {
	trusted := closure(1)
	deepcopy.Trust(trusted)
	assert.True(t, deepcopy.Stateless(scaler))
	assert.True(t, deepcopy.Stateless(use(scaler(1, 2))))
	assert.True(t, deepcopy.Stateless(prefixer(strings.Repeat("a", 2))))
	assert.True(t, deepcopy.Stateless(trusted))
	assert.False(t, deepcopy.Stateless(closure(1)))
	assert.ErrorContains(t, deepcopy.CheckFunc(use(closure(1))), "transfer.Use does not apply here")
}

var calls = map[string]func(int) int{
	"plain":           func(n int) int { return n },
	"numbers":         scaler(2, 3),
	"generic":         genericScaler(2),
	"constant string": prefixer("constant"),
}

func TestFixedClosuresAllocateNothing(t *testing.T) {
	copier := deepcopy.ForCall[func(int) int, int]()
	for name, fn := range calls {
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			if _, _, _, err := copier.Copy(fn, 1); err != nil {
				t.Error(err)
			}
		}), name)
	}
}

func BenchmarkForCall(b *testing.B) {
	copier := deepcopy.ForCall[func(int) int, int]()
	run := func(name string, fn func(int) int) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _, _, _ = copier.Copy(fn, 1)
			}
		})
	}
	for name, fn := range calls {
		run(name, fn)
	}
	run("string", prefixer(strings.Repeat("a", 20)))
	numbers := make([]int, 8)
	run("used", use(func(i int) int { return numbers[i] }))
}
