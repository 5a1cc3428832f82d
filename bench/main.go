// Command bench times Cloister beside its peers, interleaved in one process, and
// prints each ratio beside its target.
package main

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

func main() {
	only := flag.String("run", "", "measure only the rows whose title matches this `regexp`")
	rounds := flag.Int("rounds", 7, "samples of each contender; the median counts")
	each := flag.Duration("time", 50*time.Millisecond, "length of a sample")
	profile := flag.String("cpuprofile", "", "write a CPU profile of Cloister alone to this `file`")
	flag.Parse()
	pattern := must(regexp.Compile(*only))

	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	for _, r := range allRows() {
		if !pattern.MatchString(r.title()) {
			continue
		}
		if *profile != "" {
			r.peers, r.limits, r.targets = nil, nil, []target{allocsAtMost(1)}
		}
		result{r, measure(r, *rounds, *each)}.print()
	}
}

func allRows() (rows []row) {
	for _, place := range slices.Sorted(maps.Keys(suites)) {
		rows = append(rows, suites[place]()...)
	}
	return rows
}
