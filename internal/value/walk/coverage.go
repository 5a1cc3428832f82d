package walk

import (
	"math/bits"

	"github.com/cloister-go/cloister/internal/value/layout"
)

const (
	pageSize    = 4096
	recentPages = 64
)

// A Coverage is a set of addresses: the source bytes that a pass has met. It
// keeps a bit for each byte, in pages, so neighbouring objects share a cache
// line of it and a large slice costs one table slot for each page it fills.
//
// The first few ranges are only listed, as most transfers have no more.
type Coverage struct {
	listed int
	list   [32]span
	// hulls spare most searches of the list. Each encloses the ranges that start in
	// some pages, which says nothing once a range spans pages.
	hulls      [64]span
	spansPages bool
	paged      bool // the list has been moved into the pages

	pages   []page // open addressing; the length is zero or a power of two
	spare   []page // the table before the last growth, kept for its memory
	used    int
	bitmaps []bitmap

	// Pages that bitmapOf has returned, by their numbers. No object lives in page zero.
	recent [recentPages]struct {
		number uintptr
		bitmap *bitmap
	}
}

type span struct{ lo, hi uintptr }

func (s span) overlaps(lo, hi uintptr) bool { return lo < s.hi && s.lo < hi }

type bitmap [pageSize / 64]uint64

type page struct {
	number uintptr
	// fullUntil, unless zero, says that every byte is marked from this page up
	// to that page number. Long runs are skipped through it in one step.
	fullUntil uintptr
	bitmap    int // a position in bitmaps plus one, or zero
}

// Claim marks [lo, hi) and returns true if none of it was marked. Otherwise it
// changes nothing.
func (c *Coverage) Claim(lo, hi uintptr) bool {
	// This is the usual case once there are pages, and makes no call.
	if recent := &c.recent[lo/pageSize%recentPages]; recent.number == lo/pageSize && lo^(hi-1) < 64 {
		word, mask := &recent.bitmap[lo%pageSize/64], uint64(2)<<((hi-1)%64)-1<<(lo%64)
		if *word&mask != 0 {
			return false
		}
		*word |= mask
		return true
	}
	if c.listed >= len(c.list) || c.paged {
		return c.claimInPages(lo, hi)
	}
	hull := &c.hulls[lo/pageSize%uintptr(len(c.hulls))]
	if lo^(hi-1) >= pageSize {
		c.spansPages = true
	}
	if c.spansPages || hull.overlaps(lo, hi) {
		for _, r := range c.list[:c.listed] {
			if r.overlaps(lo, hi) {
				return false
			}
		}
	}
	if hull.hi == 0 {
		hull.lo = lo
	}
	hull.lo, hull.hi = min(hull.lo, lo), max(hull.hi, hi)
	c.list[c.listed] = span{lo, hi}
	c.listed++
	return true
}

func (c *Coverage) claimInPages(lo, hi uintptr) bool {
	c.usePages()
	number := lo / pageSize
	if (hi-1)/pageSize != number {
		if c.First(lo, hi, true) < hi {
			return false
		}
		c.Mark(lo, hi)
		return true
	}
	recent := &c.recent[number%recentPages]
	b := recent.bitmap
	if number != recent.number {
		b = c.bitmapOf(number)
	}
	if b == nil || b.first(lo, hi, true) < hi {
		return false
	}
	b.mark(lo, hi)
	return true
}

// First returns the lowest address in [lo, hi) that is marked, or that is not,
// as asked. It returns hi if there is none.
func (c *Coverage) First(lo, hi uintptr, marked bool) uintptr {
	c.usePages()
	for lo < hi {
		p, end := c.page(lo/pageSize), min(hi, (lo/pageSize+1)*pageSize)
		switch {
		case p.fullUntil != 0:
			if marked {
				return lo
			}
			end = p.fullUntil * pageSize
		case p.bitmap != 0:
			if found := c.bitmaps[p.bitmap-1].first(lo, end, marked); found < end {
				return found
			}
		case !marked:
			return lo
		}
		lo = end
	}
	return hi
}

func (c *Coverage) usePages() {
	if !c.paged {
		c.markList()
	}
}

func (c *Coverage) markList() {
	c.paged = true
	for _, r := range c.list[:c.listed] {
		c.Mark(r.lo, r.hi)
	}
}

// Mark adds [lo, hi) to the set.
func (c *Coverage) Mark(lo, hi uintptr) {
	c.usePages()
	for lo < hi {
		number := lo / pageSize
		end := min(hi, (number+1)*pageSize)
		if end-lo == pageSize {
			p := c.page(number)
			end = max(end, p.fullUntil*pageSize)
			p.fullUntil = max(p.fullUntil, hi/pageSize)
			c.recent[number%recentPages].number = 0
		} else if b := c.bitmapOf(number); b != nil {
			b.mark(lo, end)
		}
		lo = end
	}
}

// bitmapOf returns the bits of a page, or nil if the page is full.
func (c *Coverage) bitmapOf(number uintptr) *bitmap {
	p := c.page(number)
	if p.fullUntil != 0 {
		return nil
	}
	if p.bitmap == 0 {
		n := len(c.bitmaps)
		if n == cap(c.bitmaps) {
			c.bitmaps = append(make([]bitmap, 0, max(8, 2*n)), c.bitmaps...)
			clear(c.recent[:])
		}
		c.bitmaps = c.bitmaps[:n+1] // reset left it zero
		p.bitmap = n + 1
	}
	recent := &c.recent[number%recentPages]
	recent.number, recent.bitmap = number, &c.bitmaps[p.bitmap-1]
	return recent.bitmap
}

// page returns the slot of a page, adding it if need be. The pointer is valid
// until the next call.
func (c *Coverage) page(number uintptr) *page {
	if 2*c.used >= len(c.pages) {
		c.grow()
	}
	p := c.slot(number)
	if p.number == 0 {
		p.number = number
		c.used++
	}
	return p
}

func (c *Coverage) slot(number uintptr) *page {
	for i := layout.Scatter(number); ; i++ {
		if p := &c.pages[i&uintptr(len(c.pages)-1)]; p.number == number || p.number == 0 {
			return p
		}
	}
}

func (c *Coverage) grow() {
	old := c.pages
	c.pages, c.spare = zeroed(c.spare, max(16, 4*len(old))), old
	for _, p := range old {
		if p.number != 0 {
			*c.slot(p.number) = p
		}
	}
}

func (c *Coverage) reset() {
	if c.listed > 0 {
		clear(c.hulls[:])
	}
	if c.listed, c.spansPages = 0, false; !c.paged {
		return
	}
	if c.used > keptBytes/pageSize*8 {
		*c = Coverage{}
		return
	}
	c.pages, c.bitmaps = c.pages[:0], Recycle(c.bitmaps)
	c.paged, c.used = false, 0
	clear(c.recent[:])
}

// word returns the word of b that holds lo's bit, and the mask of the bits in
// it that belong to [lo, hi).
func (b *bitmap) word(lo, hi uintptr) (*uint64, uint64) {
	return &b[lo%pageSize/64], ^uint64(0) >> ((64 - min(hi-lo, 64)) & 63) << (lo % 64)
}

func (b *bitmap) first(lo, hi uintptr, marked bool) uintptr {
	for ; lo < hi; lo = lo&^63 + 64 {
		word, mask := b.word(lo, hi)
		found := *word & mask
		if !marked {
			found ^= mask
		}
		if found != 0 {
			return lo&^63 + uintptr(bits.TrailingZeros64(found))
		}
	}
	return hi
}

func (b *bitmap) mark(lo, hi uintptr) {
	for ; lo < hi; lo = lo&^63 + 64 {
		word, mask := b.word(lo, hi)
		*word |= mask
	}
}
