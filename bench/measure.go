package main

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

// figures are per op, but p99 is per call, and peak is in bytes.
type figures struct {
	name                         string
	wall, cpu, allocs, p99, peak float64
}

const (
	// A call that takes this long needs no warm-up, and is a sample by itself.
	longCall = 250 * time.Millisecond
	// A row that has taken this long stops at three rounds.
	longRow = 4 * time.Second
)

// sample times a contender for about d.
func sample(r row, c contender, d time.Duration) figures {
	defer func() { sampleSystem = nil }()
	run, done := c.setup()
	if done != nil {
		defer done()
	}
	runtime.GC()
	f := timeCalls(r, run, d/8, 1)
	if call := time.Duration(f.wall * float64(r.ops)); call < max(longCall, d) {
		// That was the warm-up. It shows how many calls make reading the clock negligible.
		stride := int(100*time.Microsecond/max(call, 1)) + 1
		if r.latency || r.gap > 0 {
			stride = 1
		}
		f = timeCalls(r, run, d, stride)
	}
	f.name = c.name
	return f
}

// timeCalls calls run, stride times between looks at the clock, until d has passed.
func timeCalls(r row, run func(), d time.Duration, stride int) (f figures) {
	var laps []time.Duration
	if r.latency {
		laps = make([]time.Duration, 0, 1<<17)
	}
	if r.memory {
		stop := watchMemory()
		defer func() { f.peak = stop() }()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	calls, cpu, start := 0, cpuTime(), time.Now()
	var wall, slept time.Duration
	for calls == 0 || wall+slept < d {
		if r.gap > 0 {
			time.Sleep(r.gap)
			slept = time.Since(start) - wall
		}
		for range stride {
			run()
		}
		calls += stride
		last := wall
		if wall = time.Since(start) - slept; len(laps) < cap(laps) {
			laps = append(laps, wall-last)
		}
	}
	cpu = cpuTime() - cpu
	runtime.ReadMemStats(&after)

	ops := float64(calls * r.ops)
	f.wall, f.cpu, f.allocs = float64(wall)/ops, float64(cpu)/ops, float64(after.Mallocs-before.Mallocs)/ops
	if len(laps) > 0 {
		slices.Sort(laps)
		f.p99 = float64(laps[len(laps)*99/100])
	}
	return f
}

// measure samples the contenders in turn, round after round, so that a noisy
// moment hits them all, and returns the medians: ours first.
func measure(r row, rounds int, d time.Duration) []figures {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cmp.Or(r.procs, 2)))
	contenders, start := r.contenders(), time.Now()
	samples := make([][]figures, len(contenders))
	for round := range rounds {
		if elapsed := time.Since(start); round == 3 && elapsed > longRow || *quick && elapsed > time.Second {
			break
		}
		for k := range contenders {
			i := (k + round) % len(contenders)
			samples[i] = append(samples[i], sample(r, contenders[i], d))
		}
	}
	medians := make([]figures, len(contenders))
	for i, s := range samples {
		medians[i] = figures{
			name:   contenders[i].name,
			wall:   median(s, func(f figures) float64 { return f.wall }),
			cpu:    median(s, func(f figures) float64 { return f.cpu }),
			allocs: median(s, func(f figures) float64 { return f.allocs }),
			p99:    median(s, func(f figures) float64 { return f.p99 }),
			peak:   median(s, func(f figures) float64 { return f.peak }),
		}
	}
	return medians
}

func median(samples []figures, of func(figures) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
