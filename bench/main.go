// Command bench times Cloister beside its peers, interleaved in one process, and
// prints each ratio beside its target. With -publish it also rewrites the figures and
// the chart of docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/cloister-go/cloister/threadpool/remote"
)

func main() {
	remote.ServeIfWorker()
	servePeerIfAsked()
	only := flag.String("run", "", "measure only the rows whose title matches this `regexp`")
	rounds := flag.Int("rounds", 7, "samples of each contender; the median counts")
	each := flag.Duration("time", 50*time.Millisecond, "length of a sample")
	profile := flag.String("cpuprofile", "", "write a CPU profile of Cloister alone to this `file`")
	docs := flag.String("publish", "", "rewrite performance.md and its chart in this `folder`")
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	switch {
	case err != nil:
		log.Fatal("bench: -run: ", err)
	case *rounds < 1 || *each <= 0:
		log.Fatal("bench: -rounds and -time must be positive")
	case *docs != "" && *only+*profile != "":
		log.Fatal("bench: -publish needs a whole run; leave out -run and -cpuprofile")
	}

	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	defer func() { check(os.RemoveAll(scratch)) }()
	var results []result
	for _, r := range allRows() {
		if !pattern.MatchString(r.title()) {
			continue
		}
		if *profile != "" {
			r.peers, r.limits = nil, nil
		}
		results = append(results, result{r, measure(r, *rounds, *each)})
		results[len(results)-1].print()
	}
	var costs []cost
	if pattern.MatchString("Idle and memory") {
		costs = measureCosts()
		for _, c := range costs {
			fmt.Printf("%s\n  → %s   %s\n", c.name, c.figure, c.outcome())
		}
	}
	if *docs != "" {
		publish(*docs, results, costs, fmt.Sprintf("median of %d samples of %v", *rounds, *each))
	}
}

func allRows() (rows []row) {
	for _, place := range slices.Sorted(maps.Keys(suites)) {
		rows = append(rows, suites[place]()...)
	}
	return rows
}
