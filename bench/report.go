package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A report is all that a run measured.
type report struct {
	results  []result
	findings []finding
}

// A finding is a verdict with the name of what it is about.
type finding struct {
	name string
	verdict
}

// A section is the results of one group of rows.
type section []result

func (rep report) sections() (sections []section) {
	for i, r := range rep.results {
		if i == 0 || r.group != rep.results[i-1].group {
			sections = append(sections, nil)
		}
		sections[len(sections)-1] = append(sections[len(sections)-1], r)
	}
	return sections
}

func (s section) name() string { return s[0].group }

// ranking compares each row that has peers with the best of them, Cloister's worst first.
func (s section) ranking() (ranked []finding) {
	for _, r := range s {
		if len(r.peers) > 0 {
			ranked = append(ranked, finding{r.name, timesBest(0)(r)})
		}
	}
	slices.SortStableFunc(ranked, func(a, b finding) int { return cmp.Compare(a.ratio, b.ratio) })
	return ranked
}

// meanGoals are the groups whose geometric mean has a target.
var meanGoals = map[string]float64{savinaGroup: 2}

// mean is the geometric mean of the ranking, if there is one.
func (s section) mean() (verdict, bool) {
	ranked, logs := s.ranking(), 0.0
	for _, f := range ranked {
		logs += math.Log(f.ratio)
	}
	return speedVerdict(math.Exp(logs/float64(len(ranked))), meanGoals[s.name()], ""), len(ranked) > 0
}

// misses returns the missed targets: the speeds, furthest from its goal first, and then the rest.
func (rep report) misses() (all []finding) {
	for _, s := range rep.sections() {
		for _, r := range s {
			for _, v := range r.verdicts() {
				all = append(all, finding{r.title(), v})
			}
		}
		if mean, ok := s.mean(); ok {
			all = append(all, finding{s.name() + ": geometric mean", mean})
		}
	}
	all = slices.DeleteFunc(append(all, rep.findings...), func(f finding) bool { return f.reached || f.target == "" })
	progress := func(f finding) float64 { return cmp.Or(f.ratio, 1) / cmp.Or(f.goal, 1) }
	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(progress(a), progress(b)) })
	return all
}

func (rep report) printSummary() {
	fmt.Println()
	for _, s := range rep.sections() {
		if mean, ok := s.mean(); ok && len(s) > 1 {
			fmt.Printf("%s, geometric mean of %d: %s\n", s.name(), len(s.ranking()), mean)
		}
	}
	misses := rep.misses()
	fmt.Printf("Targets missed: %d\n", len(misses))
	for _, f := range misses {
		fmt.Printf("    %s: %s, for %s\n", f.name, f.measured, f.target)
	}
}
