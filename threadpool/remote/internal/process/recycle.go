package process

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
)

// MemoryLimits are those of remote.WithMemoryLimit.
type MemoryLimits struct{ Soft, Hard int64 }

// memoryInterval is how often a running task's process is measured against the hard limit.
const memoryInterval = 10 * time.Millisecond

// hello returns the body of the first record for a slot's worker: the pool's name, the limits, and
// the call of the bootloader.
func (b *Backend) hello(slot *pool.Slot) []byte {
	body := transport.AppendString(nil, b.cfg.Pool.Name)
	for _, n := range []int64{int64(b.cfg.Pool.MaxTasks), b.limits.Soft, b.limits.Hard} {
		body = transport.AppendNumber(body, uint64(n))
	}
	if boot, reloaded := slot.Boot.([]byte); reloaded {
		return append(body, boot...)
	}
	return append(body, b.boot...)
}

// recycling is the part of a worker that decides when its process has served long enough. It then
// starts no more tasks, and says so in the shared memory. The pool takes back the rest, dismisses
// it, and starts another.
type recycling struct {
	tasksLeft uint64 // 0 for no limit
	limits    MemoryLimits
	retiring  bool
	watch     *time.Timer // runs while a task does, if there is a hard limit
}

// greet reads what hello wrote, and returns the pool's name.
func (w *worker) greet(body []byte) (name string) {
	fields := transport.Fields{Rest: body}
	name = string(fields.Bytes())
	w.tasksLeft, w.limits = fields.Number(), MemoryLimits{int64(fields.Number()), int64(fields.Number())}
	w.boot = slices.Clone(fields.Rest)
	if w.limits.Hard > 0 {
		w.watch = time.AfterFunc(time.Hour, w.checkMemory)
		w.watch.Stop()
	}
	return name
}

func (w *worker) retire() { w.retiring = true }

// retireIfDue is called after each task, before its outcome is written.
func (w *worker) retireIfDue() {
	if w.tasksLeft > 0 {
		w.tasksLeft--
		w.retiring = w.retiring || w.tasksLeft == 0
	}
	if w.watch != nil {
		w.watch.Stop()
	}
	if w.limits != (MemoryLimits{}) && residentBytes() > cmp.Or(w.limits.Soft, w.limits.Hard) {
		w.retiring = true
	}
	if w.retiring {
		w.memory.retiring.Store(1)
	}
}

// watchMemory is called as a task starts.
func (w *worker) watchMemory() {
	if w.watch != nil {
		w.watch.Reset(memoryInterval)
	}
}

func (w *worker) checkMemory() {
	resident := residentBytes()
	if w.current.Load() == nil {
		return
	}
	if resident > w.limits.Hard {
		quit(fmt.Errorf("the process has %d MiB resident, over its hard limit of %d MiB; see remote.WithMemoryLimit", resident>>20, w.limits.Hard>>20))
	}
	w.watchMemory()
}
