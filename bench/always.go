package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
)

const alwaysGroup = "Always"

// A property is something that must hold whatever the peers do.
type property struct {
	name    string
	measure func() verdict
}

func (p property) title() string { return alwaysGroup + ": " + p.name }

func properties() (all []property) {
	add := func(where placement, name string, measure func(placement) verdict) {
		all = append(all, property{strings.ToLower(string(where)) + ", " + name, func() verdict { return measure(where) }})
	}
	many := count(longRun())
	for _, where := range []placement{unpinned, pinned} {
		add(where, "CPU from 1 to 101 ms after a pool's and an actor's last message", idleCPU)
		add(where, "heap growth over "+many+" tasks", growthOverTasks)
		add(where, "heap growth over "+many+" hops", growthOverHops)
		for _, s := range scalings(where) {
			add(where, fmt.Sprintf("%s: cost of each at %s, against %s", s.name, count(10*s.size), count(s.size)), s.measure)
		}
		add(where, "separate pools, one to a core", func(where placement) verdict { return interference(where, poolUser) })
		add(where, "separate actors, one to a core", func(where placement) verdict { return interference(where, actorUser) })
	}
	for _, where := range []placement{unpinned, groupOfTwo} {
		add(where, "each of "+count(idleActors())+" idle actors", idleActorSize)
	}
	return all
}

func longRun() int    { return sizedLong(10_000_000) }
func idleActors() int { return max(sizedLong(50_000), 1000) }

// cpuAfter returns the processor time used in the 100 ms that begin 1 ms after work.
func cpuAfter(work func()) time.Duration {
	samples := make([]time.Duration, min(*rounds, 5))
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

// submitMany submits n tiny tasks, and awaits the last.
func submitMany(p *threadpool.Pool, n int) {
	for range n - 1 {
		must(threadpool.Submit(background, p, burnTask, 0))
	}
	must(must(threadpool.Submit(background, p, burnTask, 0)).Await(background))
}

func idleCPU(where placement) verdict {
	home, done := where.actorOption()
	defer done()
	p, adder := where.newPool(2), must(actor.Spawn(background, newAdder, 0, home))
	defer p.Close()
	defer stopping(adder)()
	idle := cpuAfter(func() {
		submitMany(p, 2000)
		for range 2000 {
			must(adder.Ask(background, note{}))
		}
	})
	asleep := cpuAfter(func() { expect(burn(steps(2*time.Millisecond))&1, 1) })
	return verdict{
		measured: fmt.Sprintf("%s, against %s for a sleep alone", duration(float64(idle)), duration(float64(asleep))),
		target:   "no more", reached: idle < asleep+100*time.Microsecond,
	}
}

// growth is what a long run of work adds to the heap, once a short one has filled the buffers.
func growth(work func(n int)) verdict {
	heap := func() float64 {
		liveMemory()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) // without the stacks, which grow and shrink in large steps
	}
	work(10_000)
	before := heap()
	work(longRun())
	grown := max(heap()-before, 0)
	return verdict{measured: byteSize(grown), target: "< 100 KB", reached: grown < 100_000}
}

func growthOverTasks(where placement) verdict {
	p := where.newPool(2)
	defer p.Close()
	return growth(func(n int) { submitMany(p, n) })
}

func growthOverHops(where placement) verdict {
	home, done := where.actorOption()
	defer done()
	circulate, stop := cloisterRing(home, 2)
	defer stop()
	return growth(func(n int) { circulate(maxTokens, n/maxTokens) })
}

func idleActorSize(where placement) verdict {
	home, done := where.actorOption()
	defer done()
	refs := make([]*actor.Ref[note, int], idleActors())
	stopping(must(actor.Spawn(background, newAdder, 0, home)))() // the first actor starts the system
	memory, goroutines := liveMemory(), runtime.NumGoroutine()
	for i := range refs {
		refs[i] = must(actor.Spawn(background, newAdder, 0, home))
		must(refs[i].Ask(background, note{}))
	}
	defer stopping(refs...)()
	n := float64(len(refs))
	size, each := (liveMemory()-memory)/n, max(float64(runtime.NumGoroutine()-goroutines), 0)/n
	limit := map[placement]float64{unpinned: 1000, groupOfTwo: 2000}[where]
	return verdict{
		measured: fmt.Sprintf("%s and %.2f goroutines", byteSize(size), each),
		target:   "≤ " + byteSize(limit) + " and none", reached: size <= limit && each < 0.005,
	}
}
