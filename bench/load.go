package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// loadRows vary one thing at a time: the tasks' length, the number of submitters and
// of workers, and the processors that are free.
func loadRows(where placement) (rows []row) {
	for _, d := range []time.Duration{time.Microsecond, 3 * time.Microsecond, 20 * time.Microsecond, 100 * time.Microsecond, time.Millisecond} {
		rows = append(rows, taskRow(where, tasksOf(d), d, nil))
	}
	rows = append(rows,
		taskRow(where, "5 µs tasks, queue of 1,024", 5*time.Microsecond, func(j *job[int, int]) { j.queue = 1024 }),
		taskRow(where, "mixed tasks, 10 ns to 1 ms", 0, func(j *job[int, int]) { j.args = mixedLengths }),
	)
	for _, d := range []time.Duration{0, 50 * time.Microsecond} {
		for _, n := range []int{8, 64} {
			rows = append(rows, taskRow(where, fmt.Sprint(tasksOf(d), ", ", n, " submitters"), d, func(j *job[int, int]) { j.submitters = n }))
		}
		for _, n := range []int{1, 8, 64} {
			rows = append(rows, taskRow(where, fmt.Sprint(tasksOf(d), ", pool of ", n), d, func(j *job[int, int]) { j.workers = n }))
		}
		rows = append(rows, onOneProcessor(taskRow(where, tasksOf(d), d, nil)), besideBusy(taskRow(where, tasksOf(d), d, nil)))
	}

	ctx, cancel := context.WithCancel(background)
	_ = cancel // it lives as long as the run
	return append(rows, taskRow(where, "tiny tasks, cancellable context", 0, func(j *job[int, int]) { j.ctx = ctx }), basketRow(where))
}

func mixedLengths() []int {
	r, args := rand.New(rand.NewPCG(1, 1)), make([]int, tasksFor(0))
	for i := range args {
		args[i] = steps(time.Duration(1e6 / (1 + 1e5*r.Float64()*r.Float64()*r.Float64())))
	}
	return args
}

func onOneProcessor(r row) row {
	r.name, r.procs = r.name+", one processor", 1
	return r
}

// besideBusy keeps a goroutine computing while each contender runs. Its processor
// time is in the row's.
func besideBusy(r row) row {
	wrap := func(c contender) contender {
		return contender{c.name, func() (func(), func()) {
			var stop atomic.Bool
			var wg sync.WaitGroup
			run, done := c.setup()
			wg.Go(func() {
				for !stop.Load() {
					expect(burn(1000)&1, 1)
				}
			})
			return run, func() {
				stop.Store(true)
				if wg.Wait(); done != nil {
					done()
				}
			}
		}}
	}
	r.name, r.ours = r.name+", beside a busy goroutine", wrap(r.ours)
	for _, list := range [][]contender{r.peers, r.limits} {
		for i, c := range list {
			list[i] = wrap(c)
		}
	}
	return r
}

// A basket is 23 small objects. The peers share it, and Cloister copies it both ways.
type basket struct {
	Lines []*basketLine
	Tags  map[string]string
}

type basketLine struct {
	SKU   string
	Price *int
}

// basketRow aims at half the time and allocations of the first release, which took
// 75 allocations and ran at 0.28 times the speed of ants.
func basketRow(where placement) row {
	j := job[*basket, *basket]{fn: reprice, args: baskets}.withDefaults()
	r := j.row(where, "tasks", "pointer-rich argument and result", sized(200))
	if where == unpinned {
		r.targets = nil
	}
	r.targets = append(r.targets, allocsAtMost(37))
	return r.alsoAgainst(j.contender("ants", driveAnts), 0.56)
}

func baskets() []*basket {
	b := &basket{Tags: map[string]string{"channel": "web"}}
	for i := range 10 {
		b.Lines = append(b.Lines, &basketLine{strconv.Itoa(i), new(100 * i)})
	}
	return slices.Repeat([]*basket{b}, sized(200))
}

func reprice(_ context.Context, in *basket) (*basket, error) {
	out := &basket{Tags: in.Tags}
	for _, line := range in.Lines {
		out.Lines = append(out.Lines, &basketLine{line.SKU, new(*line.Price * 9 / 10)})
	}
	return out, nil
}
