package survey_test

import (
	"math/big"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/bits-and-blooms/bitset"
	"github.com/cockroachdb/apd/v3"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"

	"github.com/cloister-go/cloister/transfer"
)

const huge = "123456789012345678901234567890123456789012345678901234567890"

func init() {
	define("decimal", func() []decimal.Decimal {
		return []decimal.Decimal{{}, decimal.Zero, decimal.NewFromInt(-5), decimal.RequireFromString("-" + huge + ".25")}
	}, func(all []decimal.Decimal, log *transcript) {
		for i, d := range all {
			log.add(d, d.Sign(), d.IsZero(), d.Mul(d).Div(decimal.NewFromInt(7)).Round(3), string(must(d.MarshalJSON())))
			log.add(all[i].Scan("1.5"), all[i].Add(d), decimal.Zero)
		}
	})

	// A small negative BigInt points to a package variable that serves as its sign.
	define("apd.BigInt", func() []*apd.BigInt {
		large, _ := new(apd.BigInt).SetString("-"+huge, 10)
		return []*apd.BigInt{new(apd.BigInt), apd.NewBigInt(5), apd.NewBigInt(-5), large}
	}, func(all []*apd.BigInt, log *transcript) {
		for _, n := range all {
			log.add(n, n.Sign(), n.BitLen())
			log.add(n.Sub(n, apd.NewBigInt(7)))
			log.add(n.Lsh(n, 200))
			log.add(n.Neg(n), apd.NewBigInt(-1))
		}
	})
	define("apd.Decimal", func() (all []*apd.Decimal) {
		for _, text := range []string{"-5", "0.1", huge + "e-20", "NaN", "-Infinity"} {
			d, _, _ := apd.NewFromString(text)
			all = append(all, d)
		}
		return all
	}, func(all []*apd.Decimal, log *transcript) {
		for _, d := range all {
			log.add(d, d.Sign())
			log.add(apd.BaseContext.WithPrecision(70).Quo(d, d, apd.New(-3, 0)))
			log.add(d)
		}
	})
	define("apd.Context", func() *apd.Context { return apd.BaseContext.WithPrecision(5) }, func(c *apd.Context, log *transcript) {
		var d apd.Decimal
		log.add(c.Sqrt(&d, apd.New(2, 0)))
		log.add(&d)
		c.Precision++
	})
	define("big.Int from a decimal", decimal.RequireFromString(huge).Coefficient, func(n *big.Int, log *transcript) {
		log.add(n.Add(n, big.NewInt(1)))
	})

	define("roaring", newBitmap, useBitmap)
	define("roaring, copy on write", func() *roaring.Bitmap {
		b := newBitmap()
		b.SetCopyOnWrite(true)
		return b.Clone()
	}, useBitmap)
	define("roaring over a buffer", func() *roaring.Bitmap { // its containers are unsafe views of the bytes
		b := roaring.New()
		must(b.FromBuffer(must(newBitmap().ToBytes())))
		return b
	}, useBitmap)
	define("roaring iterator", func() roaring.IntPeekable {
		it := newBitmap().Iterator()
		it.AdvanceIfNeeded(70_000)
		return it
	}, func(it roaring.IntPeekable, log *transcript) {
		var sum uint64
		for it.HasNext() {
			sum += uint64(it.Next())
		}
		log.add(sum)
	})
	define("roaring64", func() *roaring64.Bitmap { return roaring64.BitmapOf(1, 1<<40, 1<<63) }, func(b *roaring64.Bitmap, log *transcript) {
		b.Flip(1<<40-2, 1<<40+2)
		log.add(b.ToArray())
	})

	define("bitset", func() *bitset.BitSet { return bitset.New(1000).Set(3).Set(999).Shrink(100) }, func(b *bitset.BitSet, log *transcript) {
		log.add(b, b.Len())
		log.add(b.Flip(3).Set(900).Set(5000), b.Count())
	})

	define("gonum matrix", newMatrix, func(m *mat.Dense, log *transcript) {
		log.add(mat.Det(m), m.Inverse(m))
		m.Mul(m, m.T())
		log.add(mat.Formatted(m))
	})
	define("gonum view", func() *mat.Dense { return newMatrix().Slice(0, 2, 0, 2).(*mat.Dense) }, func(m *mat.Dense, log *transcript) {
		m.Scale(2, m)
		log.add(mat.Formatted(m))
	})
	define("gonum matrix with its views", func() []mat.Matrix {
		m := newMatrix()
		return []mat.Matrix{m, m.ColView(1), m.Slice(1, 3, 1, 3), m.T()}
	}, func(all []mat.Matrix, log *transcript) {
		all[0].(*mat.Dense).Set(1, 1, all[1].At(1, 0)+100)
		for _, m := range all {
			log.add(mat.Formatted(m))
		}
	})
	define("gonum factorisation", func() *mat.LU {
		var lu mat.LU
		lu.Factorize(newMatrix())
		return &lu
	}, func(lu *mat.LU, log *transcript) {
		var x mat.VecDense
		log.add(lu.SolveVecTo(&x, false, mat.NewVecDense(3, []float64{1, 2, 3})), mat.Formatted(&x))
		lu.Reset()
		lu.Factorize(mat.NewDense(2, 2, []float64{1, 2, 3, 4}))
		log.add(lu.Det())
	})
}

// Grow reaches the rest of the matrix through the spare capacity of the view's slice.
func TestCopiedViewOfAMatrixCanGrow(t *testing.T) {
	original := newMatrix()
	grown := must(transfer.Copy(original.Slice(0, 2, 0, 2).(*mat.Dense))).Grow(1, 1).(*mat.Dense)
	assert.True(t, mat.Equal(original, grown))
	grown.Zero()
	assert.True(t, mat.Equal(newMatrix(), original))
}

func newMatrix() *mat.Dense { return mat.NewDense(3, 3, []float64{2, 1, 3, 4, 9, 6, 7, 8, 5}) }

// newBitmap returns a bitmap with an array, a bitmap and a run container.
func newBitmap() *roaring.Bitmap {
	b := roaring.BitmapOf(1, 5, 9)
	for i := range uint32(5000) {
		b.Add(1<<16 + 3*i)
	}
	b.AddRange(5<<16, 5<<16+1000)
	b.RunOptimize()
	return b
}

func useBitmap(b *roaring.Bitmap, log *transcript) {
	log.add(b.Checksum(), b.Equals(newBitmap()), b.Validate())
	b.Flip(0, 6<<16)
	b.AddMany([]uint32{5, 1 << 30})
	b.Xor(roaring.BitmapOf(2, 1<<16))
	log.add(b.GetCardinality(), b.Rank(70_000), b.Validate(), b.Checksum())
}
