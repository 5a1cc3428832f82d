package pool

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// activity is what a worker shows of itself.
type activity struct {
	since     atomic.Int64            // when its task started, by park.Now
	code      atomic.Uintptr          // of the task's function
	request   atomic.Pointer[Request] // that is running, elsewhere
	systemID  atomic.Uint64
	goroutine atomic.Int64
	down      atomic.Bool // it is booting, or waiting to
}

// SetSystemID says which thread or process the worker now has.
func (s *Slot) SetSystemID(id uint64) { s.systemID.Store(id) }

// SetDown says whether the worker is without a thread, process or node that has booted.
func (s *Slot) SetDown(down bool) {
	if s.down.Store(down); down {
		s.SetSystemID(0)
	}
}

// CodeOf returns the address of the code of fn, which is a function.
func CodeOf[F any](fn F) uintptr { return **(**uintptr)(unsafe.Pointer(&fn)) }

func (a *activity) show(code uintptr, since time.Duration) {
	if a.since.Store(int64(since)); a.code.Load() != code {
		a.code.Store(code)
	}
}

// running returns the context of the task that the worker is running, or nil.
func (s *Slot) running() *taskctx.Context {
	if r := s.request.Load(); r != nil {
		return r.ctx
	}
	if w := s.Engine.worker(s.caller); w != nil {
		if ctx := w.box.Entered(); ctx != nil && !ctx.Returned() {
			return ctx
		}
	}
	return nil
}

// overdue reports whether the worker is running a task whose context has ended, and that is not
// just a short one.
func (s *Slot) overdue() bool {
	ctx := s.running()
	return ctx != nil && park.Now()-time.Duration(s.since.Load()) >= minGrace && ctx.Err() != nil && !ctx.Returned()
}

func (s *Slot) taskName() string { return runtime.FuncForPC(s.code.Load()).Name() }

// everyWorker returns the workers that have not exited, written off or not.
func (e *Engine) everyWorker() []*Slot {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.AppendSeq(slices.Collect(maps.Keys(e.all)), maps.Keys(e.abandoned))
}

// A WorkerState is a threadpool.WorkerState.
type WorkerState string

// The states of a worker.
const (
	Starting  WorkerState = "starting"
	Idle      WorkerState = "idle"
	Running   WorkerState = "running"
	Stuck     WorkerState = "stuck"
	Abandoned WorkerState = "abandoned"
)

// WorkerInfo is the makings of a threadpool.WorkerInfo.
type WorkerInfo struct {
	ID       int
	SystemID uint64
	State    WorkerState
	Task     string
	Since    time.Time
	Leaving  bool
}

// Inspect describes each worker, oldest first.
func (e *Engine) Inspect() (infos []WorkerInfo) {
	for _, s := range e.everyWorker() {
		info := WorkerInfo{ID: s.number, SystemID: s.systemID.Load(), State: Idle}
		switch {
		case s.abandoned.Load():
			info.State = Abandoned
		case s.overdue():
			info.State = Stuck
		case s.running() != nil:
			info.State = Running
		case s.down.Load():
			info.State = Starting
		}
		if info.State != Idle && info.State != Starting {
			info.Task, info.Since = s.taskName(), time.Now().Add(time.Duration(s.since.Load())-park.Now())
		}
		e.mu.Lock()
		info.Leaving = s.dismissed || e.dismissed
		e.mu.Unlock()
		infos = append(infos, info)
	}
	slices.SortFunc(infos, func(a, b WorkerInfo) int { return cmp.Compare(a.ID, b.ID) })
	return infos
}

// labelsKey is what package pprof asks a context for.
var labelsKey = taskctx.KeyAskedBy(func(ctx context.Context) { pprof.Label(ctx, "") })

// labels are the profiler labels of a worker's goroutine.
type labels struct {
	pool      context.Context // has the pool's own
	submitted any             // the last that a task came with
	merged    context.Context // has both
}

// apply sets the labels for a task, or for nil those of the pool alone. It does so even if they
// are the last task's, which may have changed them.
func (l *labels) apply(ctx *taskctx.Context) {
	var submitted any
	if ctx != nil && !taskctx.IsBackground(ctx.Origin()) {
		submitted = ctx.Value(labelsKey)
	}
	if submitted == nil {
		pprof.SetGoroutineLabels(l.pool)
		return
	}
	if submitted != l.submitted {
		var pairs []string
		for _, from := range []context.Context{ctx, l.pool} {
			pprof.ForLabels(from, func(key, value string) bool {
				pairs = append(pairs, key, value)
				return true
			})
		}
		l.submitted, l.merged = submitted, pprof.WithLabels(context.Background(), pprof.Labels(pairs...))
	}
	pprof.SetGoroutineLabels(l.merged)
}
