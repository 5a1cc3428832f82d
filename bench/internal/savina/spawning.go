package savina

// The benchmarks here time the starting and stopping of actors.

// forkJoinCreation starts n actors, which each handle one message and stop.
func forkJoinCreation(n int) Benchmark {
	return Benchmark{"fork-join creation, per actor", n, constant(n), func(lib *Library, t turn, finish func(int)) {
		total := collect(lib, t, n, finish)
		worker := define(lib, func() behavior[float64] {
			return func(t turn, angle float64) {
				total.tell(t, trifle(angle))
				quit[float64](t)
			}
		})
		for range n {
			worker.spawn(t).tell(t, 37.2)
		}
	}}
}

// A branch is a message in a tree of actors: a request for a subtree's sum, or
// with no parent a child's answer.
type branch struct {
	parent      address[branch]
	value, size int
}

// sumTree has an actor for each node of a tree. split gives a request's children one
// by one, or none if it is a leaf, whose sum is leaf(value). Each actor answers its
// parent and stops.
func sumTree(root branch, leaf func(value int) int, split func(b branch, i int) (child branch, ok bool)) func(*Library, turn, func(int)) {
	return func(lib *Library, t turn, finish func(int)) {
		var node *kind[branch]
		node = define(lib, func() behavior[branch] {
			var state struct {
				parent       address[branch]
				sum, pending int
			}
			return func(t turn, b branch) {
				if b.parent == (address[branch]{}) {
					state.sum += b.value
					state.pending--
				} else {
					state.parent = b.parent
					for child, ok := split(b, 0); ok; child, ok = split(b, state.pending) {
						child.parent = self[branch](t)
						node.spawn(t).tell(t, child)
						state.pending++
					}
					if state.pending == 0 {
						state.sum = leaf(b.value)
					}
				}
				if state.pending == 0 {
					state.parent.tell(t, branch{value: state.sum})
					quit[branch](t)
				}
			}
		})
		request := root
		request.parent = spawn(lib, t, func(_ turn, b branch) { finish(b.value) })
		node.spawn(t).tell(t, request)
	}
}

// fibonacci has an actor for each call of the recursive definition. It computes the
// first number of the series that takes at least so many actors.
func fibonacci(actors int) Benchmark {
	index, previous, number := 2, 1, 1
	for 2*number-1 < actors {
		index, previous, number = index+1, number, previous+number
	}
	return Benchmark{"Fibonacci, per actor", 2*number - 1, constant(number), sumTree(
		branch{value: index},
		func(int) int { return 1 },
		func(b branch, i int) (branch, bool) { return branch{value: b.value - 1 - i}, b.value > 2 && i < 2 },
	)}
}

// Skynet has an actor start ten, which each start ten, until there are so many leaves.
// Each leaf reports its number, and the sums go back up the tree.
func Skynet(leaves int) Benchmark {
	return Benchmark{"Skynet", leaves, constant(triangle(leaves)), sumTree(
		branch{size: leaves},
		func(number int) int { return number },
		func(b branch, i int) (branch, bool) {
			parts := min(b.size, 10)
			from, to := b.size*i/parts, b.size*(i+1)/parts
			return branch{value: b.value + from, size: to - from}, b.size > 1 && i < parts
		},
	)}
}
