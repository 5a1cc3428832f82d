package main

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A row is one piece of work, done by Cloister and by others.
type row struct {
	group, name string
	// ops is how many tasks, items or messages one call of a contender handles.
	// Figures are per op.
	ops     int
	procs   int           // GOMAXPROCS, if not 2
	memory  bool          // report the peak of heap and stacks
	latency bool          // time each call, and report the 99th percentile
	bytes   int           // if not 0, an op moves so many, and the rate is reported
	gap     time.Duration // if not 0, an untimed sleep comes before each call
	ours    contender
	peers   []contender // libraries that a user might pick instead
	limits  []contender // hand-written code that shows what is possible
	// targets are checked and published. A row with none shows its ratio to the
	// best peer, or if it has no peers to the best limit.
	targets []target
}

// A contender's setup prepares one sample. It returns the work to time, which is
// called many times, and a clean-up that may be nil. Neither the setup nor the
// clean-up is timed.
type contender struct {
	name  string
	setup func() (run, done func())
}

// plain is a contender that needs no setup.
func plain(name string, run func()) contender {
	return contender{name, func() (func(), func()) { return run, nil }}
}

func (r row) contenders() []contender {
	return slices.Concat([]contender{r.ours}, r.peers, r.limits)
}

func (r row) title() string { return r.group + ": " + r.name }

// suites are the functions that make the rows, in the order published. They
// should be cheap: inputs are built in a contender's setup, or with sync.OnceValue.
var suites = map[int]func() []row{}

// register adds a suite at a place in that order. It is called from init.
func register(place int, suite func() []row) {
	if suites[place] != nil {
		panic(fmt.Sprint("two suites at place ", place))
	}
	suites[place] = suite
}

// allRows returns the rows of every suite, with those of one group together.
func allRows() (rows []row) {
	for _, place := range slices.Sorted(maps.Keys(suites)) {
		rows = append(rows, suites[place]()...)
	}
	first := map[string]int{}
	for i, r := range slices.Backward(rows) {
		first[r.group] = i
	}
	slices.SortStableFunc(rows, func(a, b row) int { return first[a.group] - first[b.group] })
	return rows
}

// sized applies -size to a row's usual size.
func sized(n int) int { return max(int(float64(n)**size), 1) }

// sizedLong is sized for work that takes seconds, which -quick cuts to a tenth.
func sizedLong(n int) int {
	if *quick {
		n /= 10
	}
	return sized(n)
}

// must stops the run on an error: a benchmark that fails measures nothing.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// expect stops the run if a contender got a wrong result.
func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}
