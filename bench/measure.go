package main

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

// figures are per op, and p99 per call.
type figures struct {
	name                   string
	wall, cpu, allocs, p99 float64
}

// sample times a contender for about d.
func sample(r row, c contender, d time.Duration) figures {
	defer func() { sampleSystem = nil }()
	run, done := c.setup()
	if done != nil {
		defer done()
	}
	// Warm up, and find how many calls make reading the clock negligible.
	stride := 1
	for start := time.Now(); time.Since(start) < d/8; stride *= 2 {
		for range stride {
			run()
		}
	}
	if stride = max(stride/16, 1); r.latency || r.gap > 0 {
		stride = 1
	}
	var laps []time.Duration
	if r.latency {
		laps = make([]time.Duration, 0, 1<<18)
	}
	runtime.GC()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	calls, cpu, start := 0, cpuTime(), time.Now()
	var wall, slept time.Duration
	for wall+slept < d {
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
	f := figures{name: c.name, wall: float64(wall) / ops, cpu: float64(cpu) / ops, allocs: float64(after.Mallocs-before.Mallocs) / ops}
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
	contenders := r.contenders()
	samples := make([][]figures, len(contenders))
	for round := range rounds {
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
	return values[len(values)/2]
}
