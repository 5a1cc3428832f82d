package graph

import (
	"math/bits"
	"unsafe"
)

// A region is a run of n source values and its copy. It keeps the source alive,
// so no address is reused during a pass.
type region struct {
	plan     *plan
	src, dst unsafe.Pointer
	n        int
}

// boxed is the n of a region that is the box of an interface. Nothing points
// into a box, so it spans no bytes and cannot overlap.
const boxed = 0

func (r *region) span() (lo, hi uintptr) {
	return uintptr(r.src), uintptr(r.src) + r.plan.size*uintptr(r.n)
}

func (r *region) is(p *plan, src unsafe.Pointer, n int) bool {
	return r.src == src && r.plan == p && r.n == n
}

// An indexEntry is zero, or a position in the log plus one, below some bits of
// the region's hash that spare most probes a visit to the log.
type indexEntry uint64

const positionBits = 40

func (e indexEntry) position() int { return int(e&(1<<positionBits-1)) - 1 }

const (
	chunkLen   = 256
	keptChunks = keptBytes / int(unsafe.Sizeof([chunkLen]region{}))
)

// A regionLog is the identity table of a pass. Adding to it only appends. The
// hash index is brought up to date when something is looked up, and coverage
// says when that is worth doing, so a tree is copied with no hashing of objects.
type regionLog struct {
	chunks  []*[chunkLen]region
	len     int
	index   []indexEntry // open addressing; the length is zero or a power of two
	indexed int          // how many regions the index knows
}

func (l *regionLog) at(i int) *region { return &l.chunks[uint(i)/chunkLen][uint(i)%chunkLen] }

func (l *regionLog) add(p *plan, src, dst unsafe.Pointer, n int) {
	if l.len == len(l.chunks)*chunkLen {
		l.chunks = append(l.chunks, new([chunkLen]region))
	}
	r := l.at(l.len)
	r.plan, r.src, r.dst, r.n = p, src, dst, n
	l.len++
}

// find returns the latest region with the given plan, source and length, or nil.
func (l *regionLog) find(p *plan, src unsafe.Pointer, n int) *region {
	// References back to a parent, and small transfers, need no index.
	const recent = 4
	for i := l.len - 1; i >= max(0, l.len-recent); i-- {
		if r := l.at(i); r.is(p, src, n) {
			return r
		}
	}
	if l.len <= recent {
		return nil
	}

	if 2*l.len >= len(l.index) {
		l.index, l.indexed = zeroed(l.index, max(64, 1<<bits.Len(uint(3*l.len)))), 0
	}
	for ; l.indexed < l.len; l.indexed++ {
		r := l.at(l.indexed)
		slot, check := l.slot(r.plan, r.src, r.n)
		*slot = check | indexEntry(l.indexed+1)
	}
	if slot, _ := l.slot(p, src, n); *slot != 0 {
		return l.at(slot.position())
	}
	return nil
}

// slot returns the place in the index that holds a region, or the free one that
// would, and the check bits for it.
func (l *regionLog) slot(p *plan, src unsafe.Pointer, n int) (*indexEntry, indexEntry) {
	hash := scatter(uintptr(src) + uintptr(n)*0x3779B1)
	check := indexEntry(hash) << positionBits
	for i := hash; ; i++ {
		slot := &l.index[i&uintptr(len(l.index)-1)]
		if *slot == 0 || (*slot^check)>>positionBits == 0 && l.at(slot.position()).is(p, src, n) {
			return slot, check
		}
	}
}

func (l *regionLog) reset() {
	if len(l.chunks) > keptChunks {
		*l = regionLog{}
		return
	}
	for i := 0; i*chunkLen < l.len; i++ {
		clear(l.chunks[i][:min(chunkLen, l.len-i*chunkLen)])
	}
	l.len, l.indexed, l.index = 0, 0, l.index[:0]
}

// zeroed returns n zero elements, in s's memory if they fit.
func zeroed[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	clear(s[:n])
	return s[:n]
}
