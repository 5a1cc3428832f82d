package main

import (
	"slices"
	"time"
)

func init() {
	register(10, inBothPlacements(func(where placement) []row {
		return slices.Concat([]row{tinyTasksRow(where)}, loadRows(where), latencyRows(where))
	}))
}

// burnJob is n tasks of length d.
func burnJob(n int, d time.Duration) job[int, int] {
	return job[int, int]{fn: burnTask, args: func() []int { return slices.Repeat([]int{steps(d)}, n) }}
}

// tasksFor returns how many tasks of length d make a round of a few milliseconds.
func tasksFor(d time.Duration) int {
	return sized(int(min(max(10*time.Millisecond/max(d, 1), 8), 1000)))
}

func tasksOf(d time.Duration) string {
	if d == 0 {
		return "tiny tasks"
	}
	return duration(float64(d)) + " tasks"
}

// taskRow is a round of tasks of length d, shared among the submitters. adjust may be nil.
func taskRow(where placement, name string, d time.Duration, adjust func(*job[int, int])) row {
	var n int
	j := job[int, int]{fn: burnTask, args: func() []int { return burnJob(n, d).args() }}
	if adjust != nil {
		adjust(&j)
	}
	n = max(tasksFor(d)/max(j.submitters, 1), tasksFor(d)/10, 1)
	r := j.row(where, "tasks", name, n)
	r.targets = where.usualTargets(d)
	return r
}

func tinyTasksRow(where placement) row {
	n := tasksFor(0)
	j := burnJob(n, 0).withDefaults()
	r := j.row(where, "tasks", count(n)+" tiny tasks", n)
	if where == unpinned {
		r.targets = []target{timesBest(2), allocsAtMost(1)}
		return r
	}
	r.targets = []target{timesBest(6)}
	return r.alsoAgainst(j.contender("conc", driveConc), 1.07)
}

// latencyRows wait for each round of tasks before the next.
func latencyRows(where placement) []row {
	round := func(name string, tasks int, length, gap time.Duration) row {
		r := burnJob(tasks, length).row(where, "tasks", name, tasks)
		r.targets, r.latency, r.gap = where.usualTargets(length), true, gap
		return r
	}
	const single = "one tiny task at a time"
	first := round(single, 1, 0, 0)
	if where == pinned {
		first.targets = []target{timesBest(6)}
	}
	return []row{
		first,
		onOneProcessor(round(single, 1, 0, 0)),
		besideBusy(round(single, 1, 0, 0)),
		round("one 50 µs task at a time", 1, 50*time.Microsecond, 0),
		round("one tiny task after 1 ms idle", 1, 0, time.Millisecond),
		round(count(sized(100))+" tiny tasks after 1 ms idle", sized(100), 0, time.Millisecond),
	}
}
