package deepcopy

import (
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// This file has the references that keep more than a plain copy would: pointers to
// locks and to a library's variables, and the capacity of a library's slices.

// keepUnlessCopied returns the pointer src itself, unless its target is part of
// something that this transfer copies.
func (w *walker) keepUnlessCopied(elem *plan, src unsafe.Pointer) unsafe.Pointer {
	if src == nil || elem.Size == 0 || !w.Travels(walk.Target{Data: src, Size: elem.Size}) {
		return src
	}
	return w.reference(elem, src, walk.Single)
}

// copyPrivatePointer copies a pointer in a library's private field.
func (w *walker) copyPrivatePointer(o *op, src unsafe.Pointer) unsafe.Pointer {
	if src == nil || o.variables.RoleOf(src) != rules.Data {
		return w.keepUnlessCopied(o.elem, src)
	}
	return w.reference(o.elem, src, walk.Single)
}

// copyPrivateInterface copies an interface in a library's private field.
func (w *walker) copyPrivateInterface(o *op, v layout.Interface) layout.Interface {
	if v.Tag != nil {
		if p := plans.Held(o.typ, v); p.only(opPointer) && o.variables.RoleOf(v.Data) != rules.Data {
			v.Data = w.keepUnlessCopied(p.ops[0].elem, v.Data)
			return v
		}
	}
	return w.copyInterface(o.typ, v)
}

// fillPrivateSlice copies a slice in a library's private field, with its capacity.
// Spare bytes are copied. Spare elements that hold pointers arrive zero, since what
// they still refer to is no longer part of the value.
func (w *walker) fillPrivateSlice(elem *plan, dst, src *layout.Slice) {
	if src.Data == nil {
		return
	}
	n, lo := rules.Capacity(src, elem.Size), uintptr(src.Data)
	if !elem.raw() {
		w.batch.spend(uintptr(n-src.Len) * elem.Size)
	}
	switch end := lo + uintptr(src.Len)*elem.Size; {
	case elem.raw() || elem.Size == 0:
		if data := w.reference(elem, src.Data, n); data != nil {
			*dst = layout.Slice{Data: data, Len: src.Len, Cap: n}
		}
	case n == src.Len:
		w.fillSlice(elem, dst, src)
	case src.Len == 0:
		*dst = layout.Slice{Data: w.heap.New(&elem.Type, n), Cap: n}
	case !w.InBlock(lo) && w.Seen.Claim(lo, end):
		*dst = layout.Slice{Data: w.heap.New(&elem.Type, n), Len: src.Len, Cap: n}
		w.batch.spend(end - lo)
		w.Regions.Add(&elem.Type, src.Data, dst.Data, src.Len)
		w.schedule(elem, dst.Data, src.Data, src.Len)
	default: // it shares its elements, and so the capacity is not its own
		w.fillSlice(elem, dst, src)
	}
}
