package walk

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCoverageAgreesWithASliceOfBools(t *testing.T) {
	const base, size = 7 * pageSize, 40 * pageSize
	var c Coverage
	for seed := range uint64(40) {
		r, model := rand.New(rand.NewPCG(seed, 0)), make([]bool, size)
		listOnly := int(seed) // asking for first would end the listing
		for i := range 60 {
			lo := r.IntN(size)
			if r.IntN(4) == 0 {
				lo &^= pageSize - 1
			}
			hi := min(size, lo+1+r.IntN(1<<r.IntN(16)))
			from, to := uintptr(base+lo), uintptr(base+hi)
			for _, marked := range []bool{false, true} {
				if i < listOnly {
					break
				}
				want := to
				if i := slices.Index(model[lo:hi], marked); i >= 0 {
					want = from + uintptr(i)
				}
				require.Equal(t, want, c.First(from, to, marked), "seed %d", seed)
			}

			claimed := c.Claim(from, to)
			require.Equal(t, !slices.Contains(model[lo:hi], true), claimed, "seed %d", seed)
			if !claimed {
				if i < listOnly || r.IntN(2) == 0 {
					continue
				}
				c.Mark(from, to)
			}
			for i := lo; i < hi; i++ {
				model[i] = true
			}
		}
		c.reset()
	}
}

func TestSmallRangesInOnePage(t *testing.T) {
	var c Coverage
	r, model := rand.New(rand.NewPCG(1, 0)), make([]bool, pageSize)
	for range 2000 {
		lo := r.IntN(pageSize)
		hi := min(pageSize, lo+1+r.IntN(1<<r.IntN(7)))
		free := !slices.Contains(model[lo:hi], true)
		require.Equal(t, free, c.Claim(uintptr(pageSize+lo), uintptr(pageSize+hi)), "%d to %d", lo, hi)
		for i := lo; free && i < hi; i++ {
			model[i] = true
		}
	}
}
