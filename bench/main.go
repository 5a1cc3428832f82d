// Command bench times Cloister beside its peers, interleaved in one process, and
// prints each ratio beside its target. With -publish it also rewrites the figures of
// docs/performance.md and the README.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/cloister-go/cloister/threadpool/remote"
)

var (
	only       = flag.String("run", "", "measure only the rows whose title matches this `regexp`")
	list       = flag.Bool("list", false, "print the titles and measure nothing")
	quick      = flag.Bool("quick", false, "take about a second a row: three rounds, and a tenth of the longest runs")
	size       = flag.Float64("size", 1, "multiply the number of tasks, items, messages, actors and bytes by this `factor`")
	rounds     = flag.Int("rounds", 5, "samples of each contender; the median counts")
	sampleTime = flag.Duration("time", 60*time.Millisecond, "length of a sample")
	cpuProfile = flag.String("cpuprofile", "", "run Cloister alone, for 2 s a row, and write its CPU profile to this `file`")
	repository = flag.String("publish", "", "rewrite the figures in the README and docs of the repository in this `folder`")
)

func main() {
	remote.ServeIfWorker()
	servePeerIfAsked()
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	rows, checks := parseFlags()
	if *list {
		for _, r := range rows {
			fmt.Println(r.title())
		}
		for _, c := range checks {
			fmt.Println(c.title())
		}
		return
	}
	if *cpuProfile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*cpuProfile))))
		defer pprof.StopCPUProfile()
	}
	defer func() { check(os.RemoveAll(scratch)) }()

	var all report
	start := time.Now()
	for _, r := range rows {
		if *cpuProfile != "" {
			r.peers, r.limits, r.targets = nil, nil, nil
		}
		fmt.Println(r.title())
		measured := result{r, measure(r, *rounds, *sampleTime)}
		measured.print()
		all.results = append(all.results, measured)
	}
	for _, c := range checks {
		found := finding{c.name, c.measure()}
		fmt.Printf("%s\n  → %s\n", c.title(), found.verdict)
		all.findings = append(all.findings, found)
	}
	all.printSummary()
	fmt.Println("\nTook", time.Since(start).Round(time.Second))
	if *repository != "" {
		check(all.publish(*repository))
	}
}

// parseFlags returns what is to be measured, or ends the process if the flags are wrong.
func parseFlags() ([]row, []property) {
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	switch {
	case err != nil:
		log.Fatal("-run: ", err)
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q; choose rows with -run", flag.Arg(0))
	case *rounds < 1 || *sampleTime <= 0 || !(*size > 0):
		log.Fatal("-rounds, -time and -size must be positive")
	case *repository != "" && (*only+*cpuProfile != "" || *quick || *size != 1):
		log.Fatal("-publish needs a whole run; leave out -run, -quick, -size and -cpuprofile")
	case *repository != "":
		if _, err := readPages(*repository); err != nil { // now, and not after minutes of work
			log.Fatal("-publish: ", err)
		}
	case *cpuProfile != "":
		// One long sample leaves the setup a negligible part of the profile.
		*rounds, *sampleTime = 1, max(*sampleTime, 2*time.Second)
	case *quick:
		*rounds = min(*rounds, 3)
	}
	rows := slices.DeleteFunc(allRows(), func(r row) bool { return !pattern.MatchString(r.title()) })
	checks := slices.DeleteFunc(properties(), func(p property) bool { return !pattern.MatchString(p.title()) })
	if len(rows)+len(checks) == 0 {
		log.Fatalf("-run: no title matches %q; -list prints them", *only)
	}
	return rows, checks
}
