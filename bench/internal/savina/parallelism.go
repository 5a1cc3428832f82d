package savina

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// The benchmarks here spread a computation over actors.

// trapezoid integrates a function from 1 to 5 in n pieces, split among workers. Areas
// are whole billionths, so the order of their addition does not matter.
func trapezoid(workers, n int) Benchmark {
	f := func(x float64) float64 {
		return math.Sin(x*x*x-1) / (x + 1) * math.Sqrt(1+math.Exp(math.Sqrt(2*x)))
	}
	area := func(part int) int {
		width, sum := 4/float64(n), 0.0
		for i := n * part / workers; i < n*(part+1)/workers; i++ {
			x := 1 + float64(i)*width
			sum += (f(x) + f(x+width)) * width / 2
		}
		return int(sum * 1e9)
	}
	want := sync.OnceValue(func() (sum int) {
		for part := range workers {
			sum += area(part)
		}
		return sum
	})
	return Benchmark{"trapezoid, per piece", n, want, func(lib *Library, t turn, finish func(int)) {
		total := collect(lib, t, workers, finish)
		worker := define(lib, func() behavior[int] { return func(t turn, part int) { total.tell(t, area(part)) } })
		for part := range workers {
			worker.spawn(t).tell(t, part)
		}
	}}
}

// sieve counts the odd primes below 2n+2 with a pipeline that grows. Each stage keeps
// so many primes, and passes on the numbers that none of them divides.
func sieve(primesPerStage, n int) Benchmark {
	want := func() (primes int) {
		composite := make([]bool, 2*n+2)
		for i := 3; i < len(composite); i += 2 {
			if !composite[i] {
				primes++
				for j := i * i; j < len(composite); j += i {
					composite[j] = true
				}
			}
		}
		return primes
	}
	// A number that is not positive ends the input. Each stage takes its primes from it.
	return Benchmark{"sieve, per number", n, want, func(lib *Library, t turn, finish func(int)) {
		var stage *kind[int]
		stage = define(lib, func() behavior[int] {
			var primes []int
			var next address[int]
			return func(t turn, number int) {
				last := next == address[int]{}
				switch {
				case number <= 0 && last:
					finish(len(primes) - number)
				case number <= 0:
					next.tell(t, number-len(primes))
				case slices.ContainsFunc(primes, func(p int) bool { return number%p == 0 }):
				case len(primes) < primesPerStage:
					primes = append(primes, number)
				default:
					if last {
						next = stage.spawn(t)
					}
					next.tell(t, number)
				}
			}
		})
		first := stage.spawn(t)
		for i := range n {
			first.tell(t, 2*i+3)
		}
		first.tell(t, 0)
	}}
}

// shuffled returns n random numbers of so many bits, and the digest of them in order.
func shuffled(bits, n int) (numbers func() []int, want func() int) {
	numbers = sync.OnceValue(func() []int {
		random, all := seeded(n), make([]int, n)
		for i := range all {
			all[i] = random.IntN(1 << bits)
		}
		return all
	})
	return numbers, sync.OnceValue(func() int { return digest(slices.Sorted(slices.Values(numbers()))) })
}

// digest depends on the numbers and on their order.
func digest(numbers []int) (sum int) {
	for _, n := range numbers {
		sum = sum*31 + n
	}
	return sum
}

// radixSort sends n numbers down a pipeline with a stage for each bit. A stage passes
// on the numbers whose bit is clear, and holds back the rest until it has seen all.
func radixSort(bits, n int) Benchmark {
	numbers, want := shuffled(bits, n)
	return Benchmark{"radix sort, per message", n * (bits + 1), want, func(lib *Library, t turn, finish func(int)) {
		sorted := make([]int, 0, n)
		first := spawn(lib, t, func(_ turn, number int) {
			if sorted = append(sorted, number); len(sorted) == n {
				finish(digest(sorted))
			}
		})
		for bit := bits - 1; bit >= 0; bit-- {
			next, held, seen := first, make([]int, 0, n), 0
			first = spawn(lib, t, func(t turn, number int) {
				if number>>bit&1 == 0 {
					next.tell(t, number)
				} else {
					held = append(held, number)
				}
				if seen++; seen == n {
					for _, number := range held {
						next.tell(t, number)
					}
				}
			})
		}
		for _, number := range numbers() {
			first.tell(t, number)
		}
	}}
}

// quicksort has an actor split its numbers about a pivot, give each side to a child,
// and join what they send back. Lists up to a threshold are sorted on the spot.
// Proto.Actor shares the lists that Cloister copies.
func quicksort(threshold, n int) Benchmark {
	type list struct {
		parent  address[list] // not set in an answer
		side    int
		numbers []int
	}
	numbers, want := shuffled(60, n)
	return Benchmark{"quicksort, per number", n, want, func(lib *Library, t turn, finish func(int)) {
		var sorter *kind[list]
		sorter = define(lib, func() behavior[list] {
			var request list
			var sides [3][]int // below the pivot, equal to it, and above
			pending := 0
			return func(t turn, l list) {
				switch {
				case l.parent == address[list]{}:
					sides[l.side] = l.numbers
					pending--
				case len(l.numbers) <= threshold:
					request, sides[0] = l, l.numbers
					slices.Sort(sides[0])
				default:
					request, pending = l, 2
					pivot := l.numbers[len(l.numbers)/2]
					for _, number := range l.numbers {
						side := 1 + cmp.Compare(number, pivot)
						sides[side] = append(sides[side], number)
					}
					sorter.spawn(t).tell(t, list{self[list](t), 0, sides[0]})
					sorter.spawn(t).tell(t, list{self[list](t), 2, sides[2]})
				}
				if pending == 0 {
					request.parent.tell(t, list{side: request.side, numbers: slices.Concat(sides[:]...)})
					quit[list](t)
				}
			}
		})
		root := spawn(lib, t, func(_ turn, l list) { finish(digest(l.numbers)) })
		sorter.spawn(t).tell(t, list{parent: root, numbers: slices.Clone(numbers())})
	}}
}
