package main

import (
	"cmp"
	"fmt"
	"slices"
)

// A result is a row with its figures, ours first.
type result struct {
	row
	figures []figures
}

// A verdict compares Cloister with one other contender, or with a bound.
type verdict struct {
	other   figures
	ratio   float64 // their time ÷ ours; 0 for a bound on allocations
	goal    float64 // the ratio to reach
	target  string  // "" if there is none
	reached bool
}

func (r result) best() figures {
	others := r.figures[1:]
	if len(r.peers) > 0 {
		others = others[:len(r.peers)]
	}
	return slices.MinFunc(others, func(a, b figures) int { return cmp.Compare(a.wall, b.wall) })
}

func (r result) verdicts() []verdict {
	ours := r.figures[0]
	if len(r.figures) == 1 {
		return nil
	}
	if len(r.targets) == 0 {
		return []verdict{{other: r.best(), ratio: r.best().wall / ours.wall}}
	}
	var verdicts []verdict
	for _, t := range r.targets {
		if t.ratio == 0 {
			// The slack is for the harness's own allocations, and the runtime's.
			verdicts = append(verdicts, verdict{target: fmt.Sprintf("≤ %g allocs", t.allocs), reached: ours.allocs <= t.allocs+0.02})
			continue
		}
		other := r.best()
		if t.against != "" {
			other = r.figures[slices.IndexFunc(r.figures, func(f figures) bool { return f.name == t.against })]
		}
		ratio := other.wall / ours.wall
		verdicts = append(verdicts, verdict{other, ratio, t.ratio, fmt.Sprintf("%.3g×", t.ratio), ratio >= t.ratio})
	}
	return verdicts
}

func (v verdict) comparison() string { return fmt.Sprintf("%.2f× %s", v.ratio, v.other.name) }

func (v verdict) outcome() string {
	switch {
	case v.target == "":
		return ""
	case v.reached:
		return v.target + " met"
	}
	return v.target + " MISSED"
}

func duration(ns float64) string {
	switch {
	case ns >= 999.5e6:
		return fmt.Sprintf("%.3g s", ns/1e9)
	case ns >= 999.5e3:
		return fmt.Sprintf("%.3g ms", ns/1e6)
	case ns >= 999.5:
		return fmt.Sprintf("%.3g µs", ns/1e3)
	}
	return fmt.Sprintf("%.3g ns", ns)
}

func (r result) print() {
	fmt.Println(r.title())
	for _, f := range r.figures {
		fmt.Printf("    %-26s %9s   cpu %9s   %7.2f allocs", f.name, duration(f.wall), duration(f.cpu), f.allocs)
		if r.latency {
			fmt.Printf("   p99 %s", duration(f.p99))
		}
		fmt.Println()
	}
	for _, v := range r.verdicts() {
		if v.ratio == 0 {
			fmt.Printf("  → %s\n", v.outcome())
		} else {
			fmt.Printf("  → %s   %s\n", v.comparison(), v.outcome())
		}
	}
}
