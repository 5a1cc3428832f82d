package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
)

// A cost is a figure that is not a speed.
type cost struct {
	name, figure string
	verdict
}

func heap() float64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// idleCPU returns the processor time used in the 100 ms that begin 1 ms after work.
func idleCPU(work func()) time.Duration {
	samples := make([]time.Duration, 5)
	for i := range samples {
		debug.FreeOSMemory() // or the runtime would be doing that in the background
		work()
		time.Sleep(time.Millisecond)
		before := cpuTime()
		time.Sleep(100 * time.Millisecond)
		samples[i] = cpuTime() - before
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func measureCosts() []cost {
	p, adder := must(threadpool.New(2)), must(actor.Spawn(background, newAdder, 0))
	defer p.Close()
	defer stopping(adder)()
	tasks := func(n int) {
		for range n {
			must(threadpool.Submit(background, p, burnTask, 0))
		}
		must(must(threadpool.Submit(background, p, burnTask, 0)).Await(background))
	}

	idle := idleCPU(func() {
		tasks(2000)
		for range 2000 {
			must(adder.Ask(background, note{}))
		}
	})
	asleep := idleCPU(func() { expect(burn(steps(2*time.Millisecond))&1, 1) })

	before := heap()
	tasks(10_000_000)
	growth := heap() - before

	const actors = 100_000
	g := must(actor.NewGroup(2))
	defer func() { check(g.Close(background)) }()
	before = heap()
	for range actors {
		must(must(actor.Spawn(background, newAdder, 0, actor.WithGroup(g))).Ask(background, note{}))
	}
	each := (heap() - before) / actors

	return []cost{
		{
			"CPU from 1 to 101 ms after a pool's and an actor's last message",
			fmt.Sprintf("%s, against %s for a sleep alone", duration(float64(idle)), duration(float64(asleep))),
			verdict{target: "no more", reached: idle < asleep+100*time.Microsecond},
		},
		{"Heap growth over 10 million tasks", fmt.Sprintf("%.1f KB", growth/1000), verdict{target: "flat", reached: growth < 100_000}},
		{"Heap for each of 100,000 idle actors in a group", fmt.Sprintf("%.0f bytes", each), verdict{target: "< 2 KB", reached: each < 2000}},
	}
}
