package graph

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
	"unsafe"
)

// References overlap when a pointer names a field or an element of something
// else that travels, or when slices share part of an array. The pass that finds
// this out goes on only to learn every region. mergeOverlaps then joins them
// into blocks, and the next pass copies each block once and points inside it.

// A block is the union of overlapping regions. Its dst is set on first use.
type block = region

// overlapping handles a region that shares bytes with a different one. The
// result only has to last until the end of this pass.
func (w *walker) overlapping(p *plan, src unsafe.Pointer, n int) unsafe.Pointer {
	w.overlap = true
	lo := uintptr(src)
	hi := lo + p.size*uintptr(count(n))
	if n == single || w.methods > 0 {
		// A pointer's target is small, and a copy method may look at what it is
		// given, so these are copied whole.
		w.seen.mark(lo, hi)
		return w.duplicate(p, src, n, nil)
	}

	// Copying each of many windows on one array would take quadratic time, so
	// only the elements that no earlier window held are visited.
	if !p.flat {
		for next := w.seen.first(lo, hi, false); next < hi; {
			i := int((next - lo) / p.size)
			w.queue = append(w.queue, task{p, w.allocate(p, 1), p.element(src, i), single, w.at.index(i)})
			next = w.seen.first(lo+uintptr(i+1)*p.size, hi, false)
		}
	}
	w.seen.mark(lo, hi)
	w.regions.add(p, src, nil, n)
	return nil
}

// mergeOverlaps computes the blocks from the regions of the pass just ended,
// keeping those of earlier passes.
func (w *walker) mergeOverlaps() {
	regions := make([]region, 0, len(w.blocks)+w.regions.len)
	for _, b := range w.blocks {
		b.dst = nil
		regions = append(regions, b)
	}
	for i := range w.regions.len {
		if r := w.regions.at(i); r.n != boxed && r.plan != mapHeader {
			regions = append(regions, region{plan: r.plan, src: r.src, n: r.n})
		}
	}
	slices.SortFunc(regions, outermostFirst)

	w.blocks = nil
	for len(regions) > 0 {
		merged, n := regions[0], 1
		for ; n < len(regions); n++ {
			_, end := merged.span()
			lo, hi := regions[n].span()
			if lo >= end {
				break
			}
			hidesPointers := merged.plan.pointerFree && !regions[n].plan.pointerFree
			if hidesPointers || hi > end && !extend(&merged, regions[n]) {
				w.refuse(regions[n].plan.typ, &aliasRule)
				return
			}
		}
		if n > 1 {
			w.blocks = append(w.blocks, merged)
		}
		regions = regions[n:]
	}
}

// outermostFirst orders regions by address, with each before those it contains.
func outermostFirst(a, b region) int {
	aLo, aHi := a.span()
	bLo, bHi := b.span()
	if aLo != bLo {
		return cmp.Compare(aLo, bLo)
	}
	if aHi != bHi {
		return cmp.Compare(bHi, aHi)
	}
	return cmp.Compare(nesting(b.plan.typ), nesting(a.plan.typ))
}

// nesting counts the types that begin at the same address as a t.
func nesting(t reflect.Type) int {
	switch t.Kind() {
	case reflect.Array:
		return 1 + nesting(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Type.Size() > 0 {
				return 1 + nesting(f.Type)
			}
		}
	default:
	}
	return 0
}

// extend grows b to the end of r, which starts inside it. Without package
// unsafe the two can only be windows on one array, seen as slices or through
// array pointers. extend reports false if it cannot make sense of them.
func extend(b *block, r region) bool {
	lo, _ := b.span()
	start, hi := r.span()
	elem := innermostElement(b.plan)
	if other := innermostElement(r.plan); !elem.typ.ConvertibleTo(other.typ) || elem.size != other.size ||
		elem.typ.Kind() != other.typ.Kind() || (start-lo)%elem.size != 0 {
		if !elem.raw() || !other.raw() {
			return false
		}
		elem = For[byte]().plan
	}
	b.plan, b.n = elem, int((hi-lo)/elem.size)
	return true
}

func innermostElement(p *plan) *plan {
	for p.typ.Kind() == reflect.Array {
		p = planOf(p.typ.Elem())
	}
	return p
}

// insideBlock returns the copy of [lo, hi) if a block holds it, or else nil.
func (w *walker) insideBlock(lo, hi uintptr) unsafe.Pointer {
	i := sort.Search(len(w.blocks), func(i int) bool { return uintptr(w.blocks[i].src) > lo })
	if i == 0 {
		return nil
	}
	b := &w.blocks[i-1]
	start, end := b.span()
	if hi > end {
		return nil
	}
	if b.dst == nil {
		if !w.seen.claim(start, end) {
			w.overlap = true // the value has changed since the last pass
			w.seen.mark(start, end)
		}
		w.duplicate(b.plan, b.src, b.n, b)
	}
	return unsafe.Add(b.dst, lo-start)
}
