package threadpool

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/supervision"
)

// A TaskOption says where or when one task of [Submit], [TrySubmit] or [Go] starts.
type TaskOption struct {
	key                uint64
	priority           int
	keyed, prioritised bool
	err                error
}

var keySeed = maphash.MakeSeed()

// WithKey runs the tasks of equal keys on one worker, one at a time, in the order that they were
// accepted. So a worker's Locals can keep a tenant's or a session's state.
//
// A key keeps its worker across restarts and reloads. A Resize moves only the keys that it must,
// and a key that moves starts on its new worker when its running task has returned. Tasks that
// wait for their key take places in the queue. While there is room, others pass them by. A task
// that [WithTaskTimeout] has written off may still be running when its key's next task starts.
//
// A task should call a function directly rather than wait for a child of its own key. It runs such
// a child itself, as a nested call, only if nobody else's task of the key is queued between them.
// Otherwise the child fails with actor.ErrDeadlock, since that task may neither be passed nor run
// in the middle of the waiter.
func WithKey[K comparable](key K) (opt TaskOption) {
	defer func() {
		if v := recover(); v != nil {
			opt.err = fmt.Errorf("threadpool: the key cannot be compared (%v); use a string, a number, or a struct of those", v)
		}
	}()
	return TaskOption{key: maphash.Comparable(keySeed, key), keyed: true}
}

// WithPriority starts a task before those of a lower priority. The default is 0, which is also
// that of the items of a Map or Stream. A running Map makes way for a positive priority between
// two items.
//
// Nothing starves: while tasks keep coming that overtake others, a worker starts the oldest
// after every 16 of them. A task never overtakes one of its own key.
func WithPriority(n int) TaskOption {
	return TaskOption{priority: min(n, pool.MaxPriority), prioritised: true}
}

func combine(opts []TaskOption) (all pool.TaskOptions, _ error) {
	for i := range opts {
		switch opt := &opts[i]; {
		case opt.err != nil:
			return all, opt.err
		case opt.keyed:
			all.Key, all.Keyed = opt.key, true
		case opt.prioritised:
			all.Priority = opt.priority
		}
	}
	return all, nil
}

// Retire has the calling task's worker replaced once the task returns. The task's result stands.
// The worker's Locals are closed and its thread, or its process, ends. A new one runs the
// bootloader, and takes over its keys. Outside a task, Retire returns an error.
func Retire(context.Context) error { return pool.Retire() }

// OnCancel calls interrupt, on another goroutine, if ctx ends before stop is called. It is how a
// task breaks out of a call that knows nothing of contexts:
//
//	defer threadpool.OnCancel(ctx, interp.Interrupt)()
//
// Unlike that of context.AfterFunc, stop waits for an interrupt that has begun. So none can reach
// the worker's next task, or an interpreter that has been closed. It reports whether interrupt
// was called, and may be repeated.
func OnCancel(ctx context.Context, interrupt func()) (stop func() (interrupted bool)) {
	var over promise.Latch
	prevent := context.AfterFunc(ctx, func() {
		defer over.Open()
		fault.Run(interrupt, func(ex *supervision.RemoteException) { fault.Reporter(nil).Report("a function given to OnCancel", ex) })
	})
	return sync.OnceValue(func() bool {
		if prevent() {
			return false
		}
		await.Outlast(&over, nil)
		return true
	})
}
