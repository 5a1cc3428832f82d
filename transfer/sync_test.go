package transfer_test

import (
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
)

func TestLocksArriveUnlocked(t *testing.T) {
	type renamed sync.Mutex
	type locks struct {
		mu    sync.Mutex
		rw    [2]sync.RWMutex
		other renamed
		wg    sync.WaitGroup
		n     int
	}
	src := &locks{n: 1}
	src.mu.Lock()
	src.rw[1].RLock()
	(*sync.Mutex)(&src.other).Lock()
	src.wg.Add(1)

	assert.Equal(t, &locks{n: 1}, mustCopy(t, src))
	assert.False(t, src.mu.TryLock())
}

func TestFreeStandingLocksAndCountersAreHandles(t *testing.T) {
	type handles struct {
		Mu     *sync.Mutex
		Locker sync.Locker
		WG     *sync.WaitGroup
		Counts []*atomic.Int64
		Flag   any
		None   *sync.Mutex
	}
	var owner struct {
		name string
		mu   sync.RWMutex
	}
	src := handles{new(sync.Mutex), &owner.mu, new(sync.WaitGroup), []*atomic.Int64{{}}, new(atomic.Bool), nil}
	out := mustCopy(t, src)
	assert.Same(t, src.Mu, out.Mu)
	assert.Same(t, src.Locker, out.Locker)
	assert.Same(t, src.WG, out.WG)
	assert.Same(t, src.Counts[0], out.Counts[0])
	assert.Same(t, src.Flag, out.Flag)
	assert.Nil(t, out.None)
	assert.Same(t, src.Mu, mustCopy(t, src.Mu))
	assert.Same(t, src.Mu, mustCopy(t, weak.Make(src.Mu)).Value())
}

func TestALockInACopiedObjectIsCopiedWithIt(t *testing.T) {
	type account struct {
		mu sync.Mutex
		n  atomic.Int32
	}
	a := &account{}
	a.n.Store(3)
	for at, src := range [][]any{{a, &a.mu, &a.n}, {&a.mu, &a.n, a}} {
		out := mustCopy(t, src)
		got := out[2*at].(*account)
		assert.NotSame(t, a, got)
		assert.Same(t, &got.mu, out[1-at])
		assert.Same(t, &got.n, out[2-at])
		assert.EqualValues(t, 3, got.n.Load())
	}
}

func TestALoggerIsAHandle(t *testing.T) {
	for _, logger := range []*slog.Logger{slog.Default(), slog.New(slog.NewJSONHandler(os.Stderr, nil)).With("a", 1)} {
		assert.Same(t, logger, mustCopy(t, []any{logger})[0])
	}
}

func TestCondUsesTheCopiedLockAndHasNoWaiters(t *testing.T) {
	type monitor struct {
		mu    sync.Mutex
		cond  *sync.Cond
		ready bool
	}
	src := &monitor{}
	src.cond = sync.NewCond(&src.mu)
	src.cond.Broadcast() // arms the check against copying

	out := mustCopy(t, src)
	assert.Same(t, &out.mu, out.cond.L)
	var wg sync.WaitGroup
	out.mu.Lock()
	wg.Go(func() {
		out.mu.Lock()
		defer out.mu.Unlock()
		out.ready = true
		out.cond.Signal()
	})
	for !out.ready {
		out.cond.Wait()
	}
	out.mu.Unlock()
	wg.Wait()
}

func TestOnceRemembersWhetherItRan(t *testing.T) {
	src := new([2]sync.Once)
	src[0].Do(func() {})
	out := mustCopy(t, src)
	var ran [2]bool
	for i := range out {
		out[i].Do(func() { ran[i] = true })
	}
	assert.Equal(t, [2]bool{false, true}, ran)
}

func TestPoolArrivesEmpty(t *testing.T) {
	src := &sync.Pool{New: func() any { return &Config{"new"} }}
	src.Put(&Config{"pooled"})
	assert.Equal(t, &Config{"new"}, mustCopy(t, src).Get())
}

type atomics struct {
	flag        atomic.Bool
	count       atomic.Int64
	pointer     atomic.Pointer[Config]
	full, empty atomic.Value
	table       sync.Map
	mu          sync.Mutex
}

func TestAtomicContentsAreCopiedWithTheirIdentity(t *testing.T) {
	src, config := &atomics{}, &Config{"a"}
	src.flag.Store(true)
	src.count.Store(1 << 40)
	src.pointer.Store(config)
	src.full.Store(config)
	src.table.Store(config, config)

	out := mustCopy(t, src)
	got := out.pointer.Load()
	assert.True(t, out.flag.Load())
	assert.EqualValues(t, 1<<40, out.count.Load())
	assert.Equal(t, config, got)
	assert.NotSame(t, config, got)
	assert.Same(t, got, out.full.Load())
	value, _ := out.table.LoadAndDelete(got)
	assert.Same(t, got, value)
	assert.True(t, out.empty.CompareAndSwap(nil, 1))

	_, kept := src.table.Load(config)
	assert.True(t, kept)
	assert.Nil(t, src.empty.Load())
}

func TestAtomicsMayBeInUseDuringACopy(t *testing.T) {
	src := &atomics{}
	src.pointer.Store(&Config{"a"})
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 1000 {
			src.mu.Lock()
			src.count.Add(1)
			src.pointer.Store(&Config{"a"})
			src.full.Store([]int{i})
			src.table.Store(i%10, []int{i})
			src.mu.Unlock()
		}
	})
	for range 200 {
		out := mustCopy(t, src)
		assert.Equal(t, "a", out.pointer.Load().Name)
		assert.True(t, out.mu.TryLock())
	}
	wg.Wait()
}
