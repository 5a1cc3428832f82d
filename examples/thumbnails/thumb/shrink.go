package thumb

import (
	"image"
	"math"

	"golang.org/x/image/draw"
)

// shrink scales a grey picture down with the Catmull-Rom filter. The result is
// that of draw.CatmullRom.Scale, which works on four channels of float64 and so
// takes several times the time and 32 times the scratch memory.
func shrink(rows rowFunc, from, to image.Point) *image.Gray {
	dst := image.NewGray(image.Rectangle{Max: to})
	if from == to {
		for y := range to.Y {
			row := dst.Pix[y*dst.Stride:][:to.X]
			copy(row, rows(y, row))
		}
		return dst
	}
	columns := make([]uint8, to.X*from.Y)
	narrow(columns, rows, from, to.X)
	narrow(dst.Pix, planeRows(columns, from.Y), image.Pt(from.Y, to.X), to.Y)
	return dst
}

// narrow scales each row to width pixels and stores it as a column of dst, so
// that a second call scales the other axis and restores the layout.
func narrow(dst []uint8, rows rowFunc, size image.Point, width int) {
	// Four rows at a time share each load of a weight. The last ones repeat.
	const lanes = 4
	var (
		windows   = filter(size.X, width)
		scratch   = make([]uint8, lanes*size.X)
		ys        [lanes]int
		laneInput [lanes][]uint8
	)
	for top := 0; top < size.Y; top += lanes {
		for i := range lanes {
			ys[i] = min(top+i, size.Y-1)
			laneInput[i] = rows(ys[i], scratch[i*size.X:][:size.X])
		}
		for x := range windows {
			column := dst[x*size.Y:]
			column[ys[0]], column[ys[1]], column[ys[2]], column[ys[3]] = windows[x].apply(&laneInput)
		}
	}
}

// weightBits is the precision of a weight, which is a fraction of one.
const weightBits = 24

// A window is the run of input pixels that make one output pixel.
type window struct {
	start   int
	weights []int32 // they add up to exactly one
}

func (w *window) apply(rows *[4][]uint8) (_, _, _, _ uint8) {
	const half = 1 << (weightBits - 1)
	n := len(w.weights)
	r0, r1, r2, r3 := rows[0][w.start:][:n], rows[1][w.start:][:n], rows[2][w.start:][:n], rows[3][w.start:][:n]
	s0, s1, s2, s3 := half, half, half, half
	for i, weight := range w.weights {
		s0 += int(weight) * int(r0[i])
		s1 += int(weight) * int(r1[i])
		s2 += int(weight) * int(r2[i])
		s3 += int(weight) * int(r3[i])
	}
	return clamp(s0 >> weightBits), clamp(s1 >> weightBits), clamp(s2 >> weightBits), clamp(s3 >> weightBits)
}

// filter returns the windows that scale a row of from pixels down to to.
func filter(from, to int) []window {
	kernel, scale := draw.CatmullRom, float64(from)/float64(to)
	windows := make([]window, to)
	var sums []float64
	for x := range windows {
		center, radius := (float64(x)+0.5)*scale-0.5, kernel.Support*scale
		start := max(0, int(math.Floor(center-radius))+1)
		end := min(from, int(math.Ceil(center+radius)))

		total := 0.0
		sums = sums[:0]
		for i := start; i < end; i++ {
			total += kernel.At(math.Abs(float64(i)-center) / scale)
			sums = append(sums, total)
		}
		// Rounding the running sum rather than each weight keeps the total exact.
		weights, given := make([]int32, len(sums)), int32(0)
		for i, sum := range sums {
			weights[i] = int32(math.Round(sum/total*(1<<weightBits))) - given
			given += weights[i]
		}
		windows[x] = window{start, weights}
	}
	return windows
}
