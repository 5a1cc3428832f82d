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

func init() { register(60, loadRows) }

// tasksFor returns how many tasks of length d make a round of a few milliseconds.
func tasksFor(d time.Duration) int { return int(min(max(10*time.Millisecond/max(d, 1), 8), 1000)) }

func loadRow(name string, d time.Duration, adjust func(*job[int, int])) row {
	n := tasksFor(d)
	j := burnJob(n, d)
	if adjust != nil {
		adjust(&j)
	}
	return j.row("Load", name, n)
}

func loadRows() (rows []row) {
	for _, d := range []time.Duration{10, 300, 1500, 20 * time.Microsecond, time.Millisecond, 10 * time.Millisecond} {
		rows = append(rows, loadRow(duration(float64(d))+" tasks", d, nil))
	}
	rows = append(rows, loadRow("mixed tasks, 10 ns to 1 ms", 0, func(j *job[int, int]) {
		j.args = func() []int {
			r, args := rand.New(rand.NewPCG(1, 1)), make([]int, 1000)
			for i := range args {
				args[i] = steps(time.Duration(1e6 / (1 + 1e5*r.Float64()*r.Float64()*r.Float64())))
			}
			return args
		}
	}))
	for _, d := range []time.Duration{10, 50 * time.Microsecond} {
		length := ", " + duration(float64(d)) + " tasks"
		for _, n := range []int{8, 64} {
			rows = append(rows, loadRow(fmt.Sprint(n, " submitters", length), d, func(j *job[int, int]) { j.submitters = n }))
		}
		for _, n := range []int{1, 8, 64} {
			rows = append(rows, loadRow(fmt.Sprint(n, " workers", length), d, func(j *job[int, int]) { j.workers = n }))
		}
		alone := loadRow("GOMAXPROCS=1"+length, d, nil)
		alone.procs = 1
		rows = append(rows, alone, besideBusy(loadRow("beside a busy goroutine"+length, d, nil)))
	}

	ctx, cancel := context.WithCancel(background)
	_ = cancel // it lives as long as the run
	rows = append(rows,
		loadRow("cancellable context, 10 ns tasks", 10, func(j *job[int, int]) { j.ctx = ctx }),
		job[*basket, *basket]{fn: reprice, args: baskets}.row("Load", "pointer-rich argument and result", 200),
	)

	for _, c := range []struct {
		name   string
		tasks  int
		length time.Duration
		gap    time.Duration
	}{
		{"one tiny task at a time", 1, 0, 0},
		{"one 50 µs task at a time", 1, 50 * time.Microsecond, 0},
		{"one tiny task after 1 ms idle", 1, 0, time.Millisecond},
		{"100 tiny tasks after 1 ms idle", 100, 0, time.Millisecond},
	} {
		r := burnJob(c.tasks, c.length).row("Latency", c.name, c.tasks)
		r.latency, r.gap = true, c.gap
		rows = append(rows, r)
	}
	alone := burnJob(1, 0).row("Latency", "one tiny task at a time, GOMAXPROCS=1", 1)
	busy := besideBusy(burnJob(1, 0).row("Latency", "one tiny task at a time, beside a busy goroutine", 1))
	alone.procs, alone.latency, busy.latency = 1, true, true
	return append(rows, alone, busy)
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
	r.ours = wrap(r.ours)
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

func baskets() []*basket {
	b := &basket{Tags: map[string]string{"channel": "web"}}
	for i := range 10 {
		b.Lines = append(b.Lines, &basketLine{strconv.Itoa(i), new(100 * i)})
	}
	return slices.Repeat([]*basket{b}, 200)
}

func reprice(_ context.Context, in *basket) (*basket, error) {
	out := &basket{Tags: in.Tags}
	for _, line := range in.Lines {
		out.Lines = append(out.Lines, &basketLine{line.SKU, new(*line.Price * 9 / 10)})
	}
	return out, nil
}
