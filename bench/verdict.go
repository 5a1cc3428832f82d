package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A result is a row with its figures, ours first.
type result struct {
	row
	figures []figures
}

// A verdict sets something that was measured beside its target.
type verdict struct {
	measured, target string // target is "" if there is none
	reached          bool
	ratio, goal      float64 // for a speed only: their time ÷ ours, and the least that will do
}

// A target judges a result.
type target func(result) verdict

func speedVerdict(ratio, goal float64, of string) verdict {
	v := verdict{measured: strings.TrimSpace(fmt.Sprintf("%.2f× %s", ratio, of)), reached: ratio >= goal, ratio: ratio, goal: goal}
	if goal > 0 {
		v.target = fmt.Sprintf("%.3g×", goal)
	}
	return v
}

// timesBest asks for a multiple of the best peer's speed. 0 asks for nothing.
func timesBest(goal float64) target {
	return func(r result) verdict { return times(goal, r.best().name)(r) }
}

// times asks for a multiple of the named contender's speed.
func times(goal float64, against string) target {
	return func(r result) verdict {
		other := r.figures[slices.IndexFunc(r.figures, func(f figures) bool { return f.name == against })]
		return speedVerdict(other.wall/r.figures[0].wall, goal, against)
	}
}

// within asks for a time that is at most d above the best of the others.
func within(d time.Duration) target {
	return func(r result) verdict {
		extra := r.figures[0].wall - r.best().wall
		return verdict{measured: fmt.Sprintf("%+.0f ns against %s", extra, r.best().name), target: "≤ " + duration(float64(d)), reached: extra <= float64(d)}
	}
}

func allocsAtMost(n float64) target {
	return func(r result) verdict {
		allocs := r.figures[0].allocs
		// The slack is for the harness's own allocations, and the runtime's.
		return verdict{measured: fmt.Sprintf("%.1f allocs", allocs), target: fmt.Sprintf("≤ %g", n), reached: allocs <= n+0.02}
	}
}

func cpuAtMost(limit float64) target {
	return func(r result) verdict { return atMost(limit, r.figures[0].cpu/r.best().cpu, "the CPU") }
}

func memoryAtMost(limit float64) target {
	return func(r result) verdict { return atMost(limit, r.figures[0].peak/r.best().peak, "the memory") }
}

func atMost(limit, ratio float64, of string) verdict {
	return verdict{measured: fmt.Sprintf("%.2f× %s", ratio, of), target: fmt.Sprintf("≤ %g×", limit), reached: ratio <= limit}
}

// alsoAgainst adds a target against c, which runs as a limit unless the row has it already.
func (r row) alsoAgainst(c contender, goal float64) row {
	if !slices.ContainsFunc(r.contenders(), func(other contender) bool { return other.name == c.name }) {
		r.limits = append(r.limits, c)
	}
	r.targets = append(r.targets, times(goal, c.name))
	return r
}

// best returns the fastest peer, or if there are none the fastest limit.
func (r result) best() figures {
	others := r.figures[1:]
	if len(r.peers) > 0 {
		others = others[:len(r.peers)]
	}
	return slices.MinFunc(others, func(a, b figures) int { return cmp.Compare(a.wall, b.wall) })
}

func (r result) verdicts() (verdicts []verdict) {
	if len(r.targets) == 0 && len(r.figures) > 1 {
		return []verdict{timesBest(0)(r)}
	}
	for _, judge := range r.targets {
		verdicts = append(verdicts, judge(r))
	}
	return verdicts
}

func (v verdict) outcome() string {
	switch {
	case v.target == "":
		return "none"
	case v.reached:
		return v.target + " met"
	}
	return v.target + " MISSED"
}

func (v verdict) String() string { return v.measured + "   target: " + v.outcome() }

// extras returns the figures that only some rows have, each after a comma.
func (r result) extras(f figures) (text string) {
	if r.latency {
		text += ", p99 " + duration(f.p99)
	}
	if r.bytes > 0 {
		text += ", " + byteSize(float64(r.bytes)*1e9/f.wall) + "/s"
	}
	if r.memory {
		text += ", peak " + byteSize(f.peak)
	}
	return text
}

func (r result) print() {
	for _, f := range r.figures {
		fmt.Printf("    %-20s %9s   cpu %9s   %7.2f allocs%s\n", f.name, duration(f.wall), duration(f.cpu), f.allocs, r.extras(f))
	}
	for _, v := range r.verdicts() {
		fmt.Println("  →", v)
	}
}
