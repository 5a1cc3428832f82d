package walk

import (
	"math/bits"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// A Region is a run of N source values, and what the pass has made of it. It keeps
// the source alive, so no address is reused during a pass.
type Region struct {
	Type     *layout.Type
	Src, Dst unsafe.Pointer
	N        int
}

const (
	// Boxed is the N of a region that is the box of an interface. Nothing points
	// into a box, so it spans no bytes and cannot overlap.
	Boxed = 0
	// Single is the length given for a pointer's one value, which a path does not index.
	Single = -1
)

// Count returns how many values the length n stands for.
func Count(n int) int {
	if n == Single {
		return 1
	}
	return n
}

// MapHeader stands for every map type in the log, so that a map keeps its identity
// even when it is reached under two type names.
var MapHeader = &layout.Type{Size: 1}

// KnownMap claims the map m, and returns its region if the pass has met it before.
func (s *State) KnownMap(m unsafe.Pointer) *Region {
	if s.Seen.Claim(uintptr(m), uintptr(m)+MapHeader.Size) {
		return nil
	}
	return s.Regions.Find(MapHeader, m, 1)
}

// Span returns the addresses that r covers.
func (r *Region) Span() (lo, hi uintptr) {
	return uintptr(r.Src), uintptr(r.Src) + r.Type.Size*uintptr(r.N)
}

func (r *Region) is(t *layout.Type, src unsafe.Pointer, n int) bool {
	return r.Src == src && r.Type == t && r.N == n
}

// An indexEntry is zero, or a position in the log plus one, below some bits of
// the region's hash that spare most probes a visit to the log.
type indexEntry uint64

const positionBits = 40

func (e indexEntry) position() int { return int(e&(1<<positionBits-1)) - 1 }

const (
	chunkLen   = 256
	keptChunks = keptBytes / int(unsafe.Sizeof([chunkLen]Region{}))
)

// A RegionLog is the identity table of a pass. Adding to it only appends. The
// hash index is brought up to date when something is looked up, and coverage
// says when that is worth doing, so a tree is copied with no hashing of objects.
type RegionLog struct {
	chunks  []*[chunkLen]Region
	len     int
	index   []indexEntry // open addressing; the length is zero or a power of two
	indexed int          // how many regions the index knows
}

// Len returns the number of regions.
func (l *RegionLog) Len() int { return l.len }

// At returns the i'th region.
func (l *RegionLog) At(i int) *Region { return &l.chunks[uint(i)/chunkLen][uint(i)%chunkLen] }

// Add logs a region.
func (l *RegionLog) Add(t *layout.Type, src, dst unsafe.Pointer, n int) {
	if l.len == len(l.chunks)*chunkLen {
		l.chunks = append(l.chunks, new([chunkLen]Region))
	}
	r := l.At(l.len)
	r.Type, r.Src, r.Dst, r.N = t, src, dst, n
	l.len++
}

// Find returns the latest region with the given type, source and length, or nil.
func (l *RegionLog) Find(t *layout.Type, src unsafe.Pointer, n int) *Region {
	// References back to a parent, and small transfers, need no index.
	const recent = 4
	for i := l.len - 1; i >= max(0, l.len-recent); i-- {
		if r := l.At(i); r.is(t, src, n) {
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
		r := l.At(l.indexed)
		slot, check := l.slot(r.Type, r.Src, r.N)
		*slot = check | indexEntry(l.indexed+1)
	}
	if slot, _ := l.slot(t, src, n); *slot != 0 {
		return l.At(slot.position())
	}
	return nil
}

// slot returns the place in the index that holds a region, or the free one that
// would, and the check bits for it.
func (l *RegionLog) slot(t *layout.Type, src unsafe.Pointer, n int) (*indexEntry, indexEntry) {
	hash := layout.Scatter(uintptr(src) + uintptr(n)*0x3779B1)
	check := indexEntry(hash) << positionBits
	for i := hash; ; i++ {
		slot := &l.index[i&uintptr(len(l.index)-1)]
		if *slot == 0 || (*slot^check)>>positionBits == 0 && l.At(slot.position()).is(t, src, n) {
			return slot, check
		}
	}
}

func (l *RegionLog) reset() {
	if len(l.chunks) > keptChunks {
		*l = RegionLog{}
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
