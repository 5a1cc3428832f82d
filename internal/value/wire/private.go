package wire

import (
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// This file has what depends on where a reference sits: pointers that would lose
// their meaning in another process, and the capacity of a library's slices.

func (o *wireOp) setAccess(access rules.Access) {
	o.access, o.library = access, thirdParty(access.Variables())
	if access.Variables() != nil {
		o.lock = false // the library's own lock, which guards the library's own state
	}
	// The spare elements arrive zero, since the peer has no business with what they
	// hold. That suits scratch space, and not a view whose Data is exported.
	o.spare = o.kind == wireSlice && access.Private && access.KeepsCapacity()
}

// thirdParty returns nil for the standard library, whose markers are in the table of rules.
func thirdParty(v *rules.Variables) *rules.Variables {
	if v != nil && v.IsStd() {
		return nil
	}
	return v
}

// A lockPointer is a pointer that can cross only if its target is part of something
// else that does.
type lockPointer struct {
	t  *wireType
	to unsafe.Pointer
	at *walk.Step
}

// refuseLoneLocks ends a pass. A lock that is part of something else overlaps it,
// so once the overlaps are merged it lies in a block.
func (e *encoder) refuseLoneLocks() {
	for _, lock := range e.locks {
		if !e.Overlap && !e.InBlock(uintptr(lock.to)) {
			e.At = lock.at
			e.Refuse(reflect.PointerTo(lock.t.Go), &rules.LocalLock)
		}
	}
}

// sparePerByte is how many bytes of spare capacity one byte of a message pays for.
const sparePerByte = 64

// spareCapacity writes how many spare elements s has, and zeros that pay for them.
func (e *encoder) spareCapacity(elem *wireType, s *layout.Slice) {
	spare := rules.Capacity(s, elem.Size) - s.Len
	if filler := spare * int(elem.Size) / sparePerByte; e.expect(filler) {
		e.count(spare)
		e.buf = append(e.buf, make([]byte, filler)...)
	}
}

// spareSlice reads a slice that is preceded by its spare capacity.
func (d *decoder) spareSlice(elem *wireType) layout.Slice {
	spare := d.count()
	overflow, size := bits.Mul64(uint64(spare), uint64(elem.Size))
	if overflow != 0 {
		malformed("a capacity exceeds the message")
	}
	d.take(int(size / sparePerByte))
	d.spend(uintptr(size))
	ref := d.byte()
	if ref == refNil {
		return layout.Slice{}
	}
	switch n := d.count(); {
	case ref != refNew || size == 0:
		return layout.Slice{Data: d.reference(ref, elem, n), Len: n, Cap: n}
	case n == 0:
		return layout.Slice{Data: d.heap.New(&elem.Type, spare), Cap: spare}
	default:
		return layout.Slice{Data: d.object(elem, n, spare), Len: n, Cap: n + spare}
	}
}
