package thumb

import (
	"image"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"
)

// noise stays clear of black and white, where shrink clips between its passes.
func noise(size image.Point) *image.Gray {
	img, random := image.NewGray(image.Rectangle{Max: size}), rand.New(rand.NewPCG(1, 2))
	for i := range img.Pix {
		img.Pix[i] = uint8(48 + random.IntN(160))
	}
	return img
}

func reference(src *image.Gray, to image.Point) *image.RGBA {
	dst := image.NewRGBA(image.Rectangle{Max: to})
	draw.CatmullRom.Scale(dst, dst.Rect, src, src.Rect, draw.Src, nil)
	return dst
}

func TestShrinkMatchesTheReference(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		from := image.Pt(1+random.IntN(70), 1+random.IntN(70))
		to := image.Pt(1+random.IntN(from.X), 1+random.IntN(from.Y))
		src := noise(from)
		want := reference(src, to)
		for i, got := range shrink(planeRows(src.Pix, src.Stride), from, to).Pix {
			require.InDelta(t, want.Pix[4*i], got, 1, "pixel %d of %v to %v", i, from, to)
		}
	}
}

func BenchmarkShrink(b *testing.B) {
	from, to := image.Pt(4000, 3000), image.Pt(800, 600)
	src := noise(from)
	b.Run("shrink", func(b *testing.B) {
		for b.Loop() {
			shrink(planeRows(src.Pix, src.Stride), from, to)
		}
	})
	b.Run("reference", func(b *testing.B) {
		for b.Loop() {
			reference(src, to)
		}
	})
}
