package queue

import (
	"time"

	"github.com/cloister-go/cloister/internal/wait"
)

// An end that follows the other item by item takes each cache line from it while it is
// still being written, which slows both several times over. So the end that has caught
// up stays away long enough for a run of items, or of free slots, to build up.
const (
	longestRun   = 32
	pausePerItem = 80 * time.Nanosecond
	// probeEvery is how many items a consumer takes after a pause that gained nothing,
	// before it tries another.
	probeEvery = 128
)

// run returns how many items or slots are worth waiting for.
func run(limit uint64) uint64 { return min(limit/2, longestRun) }

func pause(limit uint64) { wait.Pause(pausePerItem * time.Duration(run(limit))) }

// Pace is called by a consumer before each pop. It pauses if the consumer is close
// behind a producer that is sending fast.
func (q *Queue[T]) Pace() {
	if head := position(&q.head); head >= q.paceAt.Load() {
		q.pace(head)
	}
}

func (q *Queue[T]) pace(head uint64) {
	limit, tail := uint64(max(q.limit.Load(), 0)), position(&q.tail)
	if tail < head+run(limit) {
		pause(limit)
		before := tail
		if tail = position(&q.tail); tail < before+2 {
			tail += probeEvery
		}
	}
	q.paceAt.Store(tail)
}
