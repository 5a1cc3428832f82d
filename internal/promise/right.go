package promise

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
)

// Why a State cannot be used, and the outcome when nobody uses it.
var (
	ErrMoved     = errors.New("future: the State has already moved to another thread; make one State for each receiver")
	ErrAbandoned = errors.New("future: the State was dropped, or its thread ended, before Complete or Fail was called")
)

func init() { deepcopy.RegisterMover(moveRight) }

// A Right is the right to settle a promise. A transfer moves it. Once it is
// unreachable, or its holder has ended, the promise fails with ErrAbandoned.
type Right struct{ lease *lease }

// A lease is what outlives a Right: the garbage collector and the holder keep
// this, so that neither keeps the Right reachable.
type lease struct {
	deal    *deal
	held    atomic.Bool
	movable atomic.Bool
}

// A deal is the Producer of a promise that has a Right.
type deal struct {
	Unaided
	core    *Core
	target  any                   // the *Of[T] around core
	carrier atomic.Pointer[Core]  // the task that the Right travels in
	refusal atomic.Pointer[error] // why the last value could not be copied
}

// NewRight makes p a promise that is settled through the returned Right.
func NewRight[T any](p *Of[T]) *Right {
	d := &deal{core: &p.core, target: p}
	p.core.Producer = d
	r := d.grant()
	r.lease.movable.Store(true)
	return r
}

func (d *deal) grant() *Right {
	r := &Right{lease: &lease{deal: d}}
	r.lease.held.Store(true)
	runtime.AddCleanup(r, (*lease).Abandon, r.lease)
	return r
}

func (d *deal) Abort(cause error) { d.core.Fail(cause) }

// Assist holds back until it is forced. The waiter wants the State and not the end of
// the task that carries it, which may go on to wait for the waiter.
func (d *deal) Assist(party *wait.Party, need Need) bool {
	task := d.carrier.Load()
	if task != nil && need == Forced {
		task.Assist(party, need)
	}
	return task != nil && task.Unstarted()
}

// Stuck knows nothing once the task has started: it may hand the State to anyone.
func (d *deal) Stuck(stuck wait.Probe) bool {
	task := d.carrier.Load()
	return task != nil && task.Unstarted() && task.Stuck(stuck)
}

// Target returns the promise, or ErrMoved if r is no longer the right to it.
func Target[T any](r *Right) (*Of[T], error) {
	if !r.lease.held.Load() {
		return nil, ErrMoved
	}
	return r.lease.deal.target.(*Of[T]), nil
}

// Settled reports whether the promise has its outcome.
func (r *Right) Settled() bool { return r.lease.deal.core.Ready() }

// Refused notes that a value could not be copied, to explain an abandonment.
func (r *Right) Refused(err error) { r.lease.deal.refusal.Store(&err) }

func (l *lease) Abandon() {
	if !l.held.Load() {
		return
	}
	err := ErrAbandoned
	if refusal := l.deal.refusal.Load(); refusal != nil {
		err = fmt.Errorf("%w: %w", err, *refusal)
	}
	l.deal.core.Fail(err)
}

func (l *lease) Discharged() bool { return !l.held.Load() || l.deal.core.Ready() }

// A move holds both Rights: while it can be undone, the collection of either would
// abandon the promise.
type move struct{ from, to *Right }

func moveRight(src *Right) (*Right, deepcopy.Effect, error) {
	if !src.lease.movable.Load() || !src.lease.held.CompareAndSwap(true, false) {
		return nil, nil, ErrMoved
	}
	dst := src.lease.deal.grant()
	return dst, &move{from: src, to: dst}, nil
}

func (m *move) Undo() {
	if m.to.lease.held.CompareAndSwap(true, false) {
		m.from.lease.held.Store(true)
	}
	runtime.KeepAlive(m)
}
