// Package savina has sixteen benchmarks of the Savina suite (Imam and Sarkar, 2014), and
// Skynet. Each is written once, and runs on Cloister or on Proto.Actor.
//
// The sizes are smaller than Savina's, so that a run takes milliseconds, and random
// choices come from fixed seeds.
package savina

import (
	"fmt"
	"math/rand/v2"
)

// A Benchmark is a program of actors that computes one number.
type Benchmark struct {
	Name string
	Ops  int // the units of work in a run: messages, actors or items, as Name says

	want  func() int // the right result, worked out without actors
	start func(lib *Library, t turn, finish func(result int))
}

// Prepare works out the right result. It returns a function that runs the benchmark
// once, from the first spawn until the last actor has stopped, and checks it.
func (b Benchmark) Prepare(lib *Library) (run func() error) {
	want, results := b.want(), make(chan int, 1)
	return func() error {
		var got int
		lib.run(func(t turn) { b.start(lib, t, func(result int) { results <- result }) }, func() { got = <-results })
		if got != want {
			return fmt.Errorf("savina: %s: got %d, want %d", b.Name, got, want)
		}
		return nil
	}
}

// Suite returns the benchmarks. sized is given each one's usual size, and returns the
// size to use, which must be at least 1.
func Suite(sized func(int) int) []Benchmark {
	return []Benchmark{
		pingPong(sized(10_000)),
		threadRing(100, sized(20_000)),
		counting(sized(50_000)),
		forkJoinThroughput(60, sized(1000)),
		forkJoinCreation(sized(4000)),
		fibonacci(sized(4000)),
		chameneos(100, sized(5000)),
		big(120, sized(100)),

		dictionary(20, sized(1000)),
		boundedBuffer(40, 50, sized(200)),
		philosophers(20, sized(250)),
		bank(1000, sized(5000)),

		trapezoid(100, sized(300_000)),
		sieve(100, sized(10_000)),
		radixSort(16, sized(4000)),
		quicksort(2048, sized(100_000)),
	}
}

func constant(n int) func() int { return func() int { return n } }

// triangle is the sum of the numbers below n.
func triangle(n int) int { return n * (n - 1) / 2 }

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// collect starts an actor that adds up n numbers, and finishes with their sum.
func collect(lib *Library, t turn, n int, finish func(int)) address[int] {
	sum := 0
	return spawn(lib, t, func(_ turn, part int) {
		sum += part
		if n--; n == 0 {
			finish(sum)
		}
	})
}
