package main

// These closures are made in ways that might mislead a reader of machine code.

var kept [16]func() int

type pair struct {
	a, b float64
	p    *int
}

func (p pair) size() int { return int(p.a) }

type wide struct {
	words [15]*int
	n     int
}

func (w wide) size() int { return w.n }

type huge struct{ words [600]*int }

func (h huge) size() int { return len(h.words) }

// ignore has the same machine code for every T, but not the same layout.
func ignore[T any](v T) func() int { return func() int { _ = v; return 0 } }

func adder(n int) func() int { return func() int { return n } }

//go:noinline
func call(fn func() int) int { return fn() }

//go:noinline
func awkward(n int, f float64, s string, p *int) int {
	var frame [40000]int // puts the other variables far from the stack pointer
	frame[n%len(frame)] = n

	kept[0] = func() int { return n }
	total := call(func() int { return len(s) }) // on the stack, after one on the heap

	if n > 2 {
		kept[1] = func() int { return n + len(s) }
	} else {
		kept[1] = func() int { return n + *p }
	}

	kept[2], kept[3] = adder(n*3+1), adder(n>>2^total)
	total += adder(n)()
	kept[14] = adder(n/7 + n*31 - min(n, total)<<(n&3) + int(f*1.5)) // computed after the allocation

	kept[4], kept[5], kept[6] = pair{f * 2, f / 3, p}.size, wide{n: n}.size, huge{}.size
	kept[7], kept[8], kept[9], kept[10] = ignore(n), ignore(s), ignore(p), ignore(pair{})

	var empty struct{}
	kept[11] = func() int { _ = empty; return 1 }

	b, h, c := n > 0, int16(n), complex(f, f)
	kept[12] = func() int {
		if b {
			return int(h)
		}
		return int(real(c))
	}

	for i := range n % 3 {
		kept[13] = func() int { total += i; return total }
	}
	return total + frame[(n+1)%len(frame)]
}
