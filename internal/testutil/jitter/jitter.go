//go:build unix

// Package jitter stands in for sync and sync/atomic, and now and then stops the calling
// thread just before or after an operation, as a busy kernel might. That stretches races
// of a few nanoseconds until ordinary tests fall into them. The script .ci/jitter swaps
// it in.
package jitter

import (
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// visits counts the operations at each place in the code, by a hash of its callers.
var visits [1 << 14]atomic.Uint32

// stall sleeps less often the hotter the place is, so that rare paths get their share.
func stall() {
	var pcs [3]uintptr
	runtime.Callers(3, pcs[:])
	n := visits[(pcs[0]*31+pcs[1]*17+pcs[2])%uintptr(len(visits))].Add(1)
	if rand.Float64()*math.Pow(float64(n), 0.6) < 0.2 {
		// Not time.Sleep, which is coarse and which synctest replaces.
		pause := unix.NsecToTimeval(int64(20e3 * math.Exp2(rand.Float64()*6)))
		_, _ = unix.Select(0, nil, nil, nil, &pause) // a shorter stall is as good
	}
}

//nolint:revive // these are the types of package sync, unchanged
type (
	Cond      = sync.Cond
	Map       = sync.Map
	Once      = sync.Once
	Pool      = sync.Pool
	RWMutex   = sync.RWMutex
	WaitGroup = sync.WaitGroup
)

// OnceFunc is sync.OnceFunc.
func OnceFunc(f func()) func() { return sync.OnceFunc(f) }

// OnceValue is sync.OnceValue.
func OnceValue[T any](f func() T) func() T { return sync.OnceValue(f) }

// OnceValues is sync.OnceValues.
func OnceValues[T, U any](f func() (T, U)) func() (T, U) { return sync.OnceValues(f) }

// Mutex is sync.Mutex.
type Mutex struct{ mu sync.Mutex }

// Lock may stall first.
func (m *Mutex) Lock() { stall(); m.mu.Lock() }

// Unlock may stall afterwards.
func (m *Mutex) Unlock() { m.mu.Unlock(); stall() }

//nolint:revive // these stand for the types of sync/atomic
type (
	Bool           = word[bool, atomic.Bool, *atomic.Bool]
	Pointer[T any] = word[*T, atomic.Pointer[T], *atomic.Pointer[T]]
	Int32          = number[int32, atomic.Int32, *atomic.Int32]
	Int64          = number[int64, atomic.Int64, *atomic.Int64]
	Uint32         = number[uint32, atomic.Uint32, *atomic.Uint32]
	Uint64         = number[uint64, atomic.Uint64, *atomic.Uint64]
	Uintptr        = number[uintptr, atomic.Uintptr, *atomic.Uintptr]
)

type operations[T, A any] interface {
	*A
	Load() T
	Store(T)
	Swap(T) T
	CompareAndSwap(old, v T) bool
}

type word[T, A any, P operations[T, A]] struct{ inner A }

func (w *word[T, A, P]) Load() T {
	stall()
	defer stall()
	return P(&w.inner).Load()
}

func (w *word[T, A, P]) Store(v T) { w.Swap(v) }

func (w *word[T, A, P]) Swap(v T) T {
	stall()
	defer stall()
	return P(&w.inner).Swap(v)
}

func (w *word[T, A, P]) CompareAndSwap(old, v T) bool {
	stall()
	defer stall()
	return P(&w.inner).CompareAndSwap(old, v)
}

type number[T, A any, P interface {
	operations[T, A]
	Add(T) T
	And(T) T
	Or(T) T
}] struct{ word[T, A, P] }

func (n *number[T, A, P]) Add(delta T) T {
	stall()
	defer stall()
	return P(&n.inner).Add(delta)
}

func (n *number[T, A, P]) And(mask T) T {
	stall()
	defer stall()
	return P(&n.inner).And(mask)
}

func (n *number[T, A, P]) Or(mask T) T {
	stall()
	defer stall()
	return P(&n.inner).Or(mask)
}
