package main

import (
	"slices"
	"time"
)

func init() { register(10, submitRows) }

// burnJob is n tasks of length d.
func burnJob(n int, d time.Duration) job[int, int] {
	return job[int, int]{fn: burnTask, args: func() []int { return slices.Repeat([]int{steps(d)}, n) }}
}

func submitRows() []row {
	tiny := burnJob(1000, 0).withDefaults()
	tinyRow := tiny.row("Submit", "1,000 tiny tasks", 1000, timesBest(2), times(2, "errgroup"), allocsAtMost(1))
	tinyRow.peers = append(tinyRow.peers, tiny.contender("conc", driveConc), tiny.contender("Proto.Actor router", driveRouter))

	deep := burnJob(1000, 5*time.Microsecond)
	deep.queue = 1024

	return []row{
		tinyRow,
		burnJob(1000, 5*time.Microsecond).row("Submit", "5 µs tasks", 1000, timesBest(1)),
		deep.row("Submit", "5 µs tasks, queue of 1,024", 1000, timesBest(1.25)),
		burnJob(1000, 100*time.Microsecond).row("Submit", "100 µs tasks", 1000, times(0.95, "channel pool")),
		burnJob(1, 0).row("Submit", "one at a time", 1, timesBest(1), times(5, "pond")),
	}
}
