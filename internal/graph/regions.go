package graph

import "unsafe"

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

func (r region) span() (lo, hi uintptr) {
	return uintptr(r.src), uintptr(r.src) + r.plan.size*uintptr(r.n)
}

func (r region) hash() uintptr { return scatter(uintptr(r.src) + uintptr(r.n)*0x3779B1) }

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
	index   []int // open addressing; a position in the log plus one, or zero
	indexed int   // how many regions the index knows
}

func (l *regionLog) at(i int) *region { return &l.chunks[uint(i)/chunkLen][uint(i)%chunkLen] }

func (l *regionLog) add(r region) {
	if l.len == len(l.chunks)*chunkLen {
		l.chunks = append(l.chunks, new([chunkLen]region))
	}
	*l.at(l.len) = r
	l.len++
}

// find returns the latest region with r's source, plan and length, or nil.
func (l *regionLog) find(r region) *region {
	if 2*l.len >= len(l.index) {
		size := 32
		for size <= 3*l.len {
			size *= 2
		}
		l.index, l.indexed = zeroed(l.index, size), 0
	}
	for ; l.indexed < l.len; l.indexed++ {
		*l.slot(l.at(l.indexed)) = l.indexed + 1
	}
	if position := *l.slot(&r); position != 0 {
		return l.at(position - 1)
	}
	return nil
}

// slot returns the place in the index that holds r, or the free one that would.
func (l *regionLog) slot(r *region) *int {
	for i := r.hash(); ; i++ {
		slot := &l.index[i&uintptr(len(l.index)-1)]
		if *slot == 0 {
			return slot
		}
		if known := l.at(*slot - 1); known.src == r.src && known.plan == r.plan && known.n == r.n {
			return slot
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
