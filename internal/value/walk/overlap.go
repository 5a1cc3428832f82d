package walk

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// References overlap when a pointer names a field or an element of something
// else that travels, or when slices share part of an array. The pass that finds
// this out goes on only to learn every region. MergeOverlaps then joins them
// into blocks, and the next pass copies each block once and points inside it.

// A block is a Region that is the union of overlapping ones. Its Dst is set on
// first use.

var aliased = rules.Reason{
	Why:     "its memory is also reachable as an unrelated type, through package unsafe",
	Instead: "send only one of the two views",
}

// Explore handles n values at src that share bytes with a different region. It
// voids the pass, and logs them under dst. Visiting each of many windows on one
// array would take quadratic time, so it calls visit, unless that is nil, only for
// the values that no earlier region held. visit must queue them, not follow them.
func (s *State) Explore(t *layout.Type, src, dst unsafe.Pointer, n int, visit func(src unsafe.Pointer, at *Step)) {
	s.Overlap = true
	lo := uintptr(src)
	hi := lo + t.Size*uintptr(Count(n))
	for next := s.Seen.First(lo, hi, false); next < hi && visit != nil; {
		i, at := int((next-lo)/t.Size), s.At
		if n != Single {
			at = at.Index(i)
		}
		visit(t.Element(src, i), at)
		next = s.Seen.First(lo+uintptr(i+1)*t.Size, hi, false)
	}
	s.Seen.Mark(lo, hi)
	s.Regions.Add(t, src, dst, Count(n))
}

// MergeOverlaps computes the blocks from the regions of the pass just ended,
// keeping those of earlier passes.
func (s *State) MergeOverlaps() {
	regions := make([]Region, 0, len(s.Blocks)+s.Regions.len)
	for _, b := range s.Blocks {
		b.Dst = nil
		regions = append(regions, b)
	}
	for i := range s.Regions.len {
		if r := s.Regions.At(i); r.N != Boxed && r.Type != MapHeader {
			regions = append(regions, Region{Type: r.Type, Src: r.Src, N: r.N})
		}
	}
	slices.SortFunc(regions, outermostFirst)

	s.Blocks = nil
	for len(regions) > 0 {
		merged, n := regions[0], 1
		for ; n < len(regions); n++ {
			_, end := merged.Span()
			lo, hi := regions[n].Span()
			if lo >= end {
				break
			}
			hidesPointers := merged.Type.PointerFree && !regions[n].Type.PointerFree
			if hidesPointers || hi > end && !extend(&merged, regions[n]) {
				s.Refuse(regions[n].Type.Go, &aliased)
				return
			}
		}
		if n > 1 {
			s.Blocks = append(s.Blocks, merged)
		}
		regions = regions[n:]
	}
}

// outermostFirst orders regions by address, with each before those it contains.
func outermostFirst(a, b Region) int {
	aLo, aHi := a.Span()
	bLo, bHi := b.Span()
	if aLo != bLo {
		return cmp.Compare(aLo, bLo)
	}
	if aHi != bHi {
		return cmp.Compare(bHi, aHi)
	}
	return cmp.Compare(nesting(b.Type.Go), nesting(a.Type.Go))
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
func extend(b *Region, r Region) bool {
	lo, _ := b.Span()
	start, hi := r.Span()
	elem := innermostElement(b.Type)
	if other := innermostElement(r.Type); !elem.Go.ConvertibleTo(other.Go) || elem.Size != other.Size ||
		elem.Go.Kind() != other.Go.Kind() || (start-lo)%elem.Size != 0 {
		if !elem.PointerFree || !other.PointerFree {
			return false
		}
		elem = new(layout.Describe(reflect.TypeFor[byte]()))
	}
	b.Type, b.N = elem, int((hi-lo)/elem.Size)
	return true
}

func innermostElement(t *layout.Type) *layout.Type {
	for t.Go.Kind() == reflect.Array {
		t = new(layout.Describe(t.Go.Elem()))
	}
	return t
}

// Block returns the block that holds [lo, hi), or nil. If its Dst is nil this is
// its first use, and the caller must walk all of it and set Dst.
func (s *State) Block(lo, hi uintptr) *Region {
	b := s.blockFrom(lo)
	if b == nil {
		return nil
	}
	start, end := b.Span()
	if hi > end {
		return nil
	}
	if b.Dst == nil && !s.Seen.Claim(start, end) {
		s.Overlap = true // the value has changed since the last pass
		s.Seen.Mark(start, end)
	}
	return b
}

// InBlock reports whether a block holds the byte at addr.
func (s *State) InBlock(addr uintptr) bool { return s.blockFrom(addr) != nil }

func (s *State) blockFrom(addr uintptr) *Region {
	i := sort.Search(len(s.Blocks), func(i int) bool { return uintptr(s.Blocks[i].Src) > addr })
	if i > 0 {
		if _, end := s.Blocks[i-1].Span(); addr < end {
			return &s.Blocks[i-1]
		}
	}
	return nil
}
