package deepcopy

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// fill copies one value from src into the zeroed memory at dst. On return the
// value's own words are final, but what they refer to may still be queued.
func (w *walker) fill(p *plan, dst, src unsafe.Pointer) {
	if w.At == nil {
		w.execute(p.ops, dst, src)
		return
	}
	at := w.At
	for i := 0; i < len(p.ops) && w.Err == nil; i++ {
		w.At = at.Fields(p.ops[i].path, p.ops[i].access)
		w.execute(p.ops[i:i+1], dst, src)
	}
	w.At = at
}

// execute is the inner loop of every copy. Operations that cannot fail go
// straight on to the next.
func (w *walker) execute(ops []op, dst, src unsafe.Pointer) {
	for i := range ops {
		o := &ops[i]
		d, s := unsafe.Add(dst, o.offset), unsafe.Add(src, o.offset)
		if o.nilable && layout.Load(s) == nil {
			continue
		}
		switch o.kind {
		case opBytes:
			layout.CopyBytes(d, s, o.size)
			continue
		case opString:
			*(*string)(d) = w.copyString(*(*string)(s))
			continue
		case opWord:
			layout.Store(d, layout.Load(s))
			continue
		case opReset:
			continue
		case opPointer:
			if w.tree && o.elem.Size > 0 {
				layout.Store(d, w.target(o.elem, layout.Load(s)))
			} else {
				layout.Store(d, w.reference(o.elem, layout.Load(s), walk.Single))
			}
		case opSlice:
			w.fillSlice(o.elem, (*layout.Slice)(d), (*layout.Slice)(s))
		case opMap:
			layout.Store(d, w.copyMap(o.self, layout.Load(s)))
		case opInterface:
			*(*layout.Interface)(d) = w.copyInterface(o.typ, *(*layout.Interface)(s))
		default:
			w.fillRare(o, d, s)
		}
		if w.Err != nil {
			return
		}
	}
}

// fillSlice copies a slice that is not nil.
func (w *walker) fillSlice(elem *plan, dst, src *layout.Slice) {
	if data := w.reference(elem, src.Data, src.Len); data != nil {
		dst.Data, dst.Len, dst.Cap = data, src.Len, src.Len
	}
}

// fillRare runs the operations that are kept out of execute's loop and stack frame.
func (w *walker) fillRare(o *op, d, s unsafe.Pointer) {
	switch o.kind {
	case opArray:
		w.fillRun(o.elem, d, s, o.count)
	case opErrorPointer:
		target := layout.Load(s)
		if !o.self.isSentinel(target) {
			target = w.reference(o.elem, target, walk.Single)
		}
		layout.Store(d, target)
	case opLock:
		layout.Store(d, w.keepUnlessCopied(o.elem, layout.Load(s)))
	case opPrivateString:
		*(*string)(d) = w.copyText(*(*string)(s))
	case opPrivatePointer:
		layout.Store(d, w.copyPrivatePointer(o, layout.Load(s)))
	case opPrivateSlice:
		w.fillPrivateSlice(o.elem, (*layout.Slice)(d), (*layout.Slice)(s))
	case opPrivateInterface:
		*(*layout.Interface)(d) = w.copyPrivateInterface(o, *(*layout.Interface)(s))
	case opFunc:
		layout.Store(d, w.copyFunc(o.typ, layout.Load(s), false))
	case opAtomic32:
		*(*uint32)(d) = atomic.LoadUint32((*uint32)(s))
	case opAtomic64:
		*(*uint64)(d) = atomic.LoadUint64((*uint64)(s))
	case opAtomicPointer:
		layout.Store(d, w.copyWord(o.self, atomic.LoadPointer((*unsafe.Pointer)(s))))
	case opAtomicValue:
		w.fillAtomicValue(d, s)
	case opSyncMap:
		w.fillSyncMap(d, s)
	case opLogValue:
		w.fillLogValue(o.elem, d, s)
	case opWeak, opMethod:
		switch {
		case w.tree:
			w.leaveTree() // they depend on the identity table, and on where objects are
		case o.kind == opWeak:
			w.fillWeak(o.self, d, s)
		default:
			w.callMethod(o, d, s)
		}
	case opMove:
		w.batch.end() // what has moved must not wait for its neighbours to be freed
		layout.Store(d, w.move(o, layout.Load(s)))
	case opRefuse:
		w.Refuse(o.typ, o.reason)
	case opRefuseNonNil:
		if layout.Load(s) != nil {
			w.Refuse(o.typ, o.reason)
		}
	default: // handled by execute
	}
}

// fillRun is fill for n consecutive values.
func (w *walker) fillRun(p *plan, dst, src unsafe.Pointer, n int) {
	at := w.At
	for i := 0; i < n && w.Err == nil; i++ {
		if at == nil {
			w.execute(p.ops, p.Element(dst, i), p.Element(src, i))
		} else {
			w.At = at.Index(i)
			w.fill(p, p.Element(dst, i), p.Element(src, i))
			w.At = at
		}
	}
}

// reference returns the copy of the n values at src, which a slice refers to,
// or of the one that a pointer refers to if n is single. It may return
// nil for a slice in a pass that has found an overlap.
func (w *walker) reference(p *plan, src unsafe.Pointer, n int) unsafe.Pointer {
	lo := uintptr(src)
	hi := lo + p.Size*uintptr(walk.Count(n))
	if lo == hi {
		if n != 0 && !p.flat {
			w.fill(p, layout.Nowhere, layout.Nowhere) // an empty type can still be refused
		}
		return layout.Nowhere
	}
	if w.tree && n == walk.Single {
		return w.target(p, src)
	}
	if len(w.Blocks) > 0 {
		if b := w.Block(lo, hi); b != nil {
			if b.Dst == nil {
				w.duplicate(plans.Of(b.Type.Go), b.Src, b.N, b)
			}
			return unsafe.Add(b.Dst, lo-uintptr(b.Src))
		}
	}
	if n == walk.Single && p.library.IsMarker(src) {
		return src
	}
	switch fresh := w.Seen.Claim(lo, hi); {
	case fresh && w.tree:
		return w.branch(p, src, n, hi-lo)
	case fresh:
		return w.duplicate(p, src, n, nil)
	case w.tree:
		w.leaveTree()
		return nil
	}
	if known := w.Regions.Find(&p.Type, src, walk.Count(n)); known != nil && known.Dst != nil {
		return known.Dst
	}
	return w.overlapping(p, src, n)
}

// overlapping handles a region that shares bytes with a different one. The
// result only has to last until the end of this pass.
func (w *walker) overlapping(p *plan, src unsafe.Pointer, n int) unsafe.Pointer {
	if n == walk.Single || w.methods > 0 {
		// A pointer's target is small, and a copy method may look at what it is
		// given, so these are copied whole.
		w.Explore(&p.Type, src, nil, n, nil)
		return w.duplicate(p, src, n, nil)
	}
	var visit func(unsafe.Pointer, *walk.Step)
	if !p.flat {
		visit = func(src unsafe.Pointer, at *walk.Step) {
			w.queue = append(w.queue, task{p, w.heap.New(&p.Type, 1), src, walk.Single, at})
		}
	}
	w.Explore(&p.Type, src, nil, n, visit)
	return nil
}

// duplicate allocates and logs the copy of the n values at src, and schedules
// its filling. Unless b is nil, the copy becomes that block's before that.
func (w *walker) duplicate(p *plan, src unsafe.Pointer, n int, b *walk.Region) unsafe.Pointer {
	var dst unsafe.Pointer
	if p.bulk != nil {
		dst = p.bulk(src, p.Size*uintptr(walk.Count(n)))
	} else {
		dst = w.heap.New(&p.Type, walk.Count(n))
	}
	w.Regions.Add(&p.Type, src, dst, walk.Count(n))
	if b != nil {
		b.Dst = dst
	}
	if p.bulk == nil {
		w.schedule(p, dst, src, n)
	}
	return dst
}

func (w *walker) copyInterface(static reflect.Type, v layout.Interface) layout.Interface {
	if v.Tag == nil {
		return v
	}
	switch p := plans.Held(static, v); {
	case p.asIs, p.settled && w.recopy:
		if p.pins {
			w.batch.end()
		}
	case p.IsError:
		return w.copyError(static, p, v)
	default:
		v.Data = w.copyHeld(p, v.Data)
	}
	return v
}

func (w *walker) copyAny(v any) any {
	return w.copyInterface(layout.AnyType, layout.WordsOf(v)).Value()
}

// copyHeld copies the data word of an interface whose dynamic type has plan p.
func (w *walker) copyHeld(p *plan, data unsafe.Pointer) unsafe.Pointer {
	switch {
	case p.isString && w.tree && needsCopy(*(*string)(data)):
		return w.newString(p, *(*string)(data))
	case p.strings != nil && p.textSize(data) == 0:
		return data // boxes are immutable, and this one holds only constants
	case p.Direct:
		return w.copyWord(p, data)
	case p.only(opSlice) && isBare((*layout.Slice)(data)):
		return data
	case w.tree && !w.inKey && p.Size > 0:
		if p.tracksBoxes() && !w.Seen.Claim(uintptr(data), uintptr(data)+p.Size) {
			w.leaveTree()
			return data
		}
		return w.branch(p, data, 1, p.Size)
	case w.inKey:
		// Hashing looks inside boxes, so this one cannot wait in the queue.
		box := w.heap.New(&p.Type, 1)
		w.fill(p, box, data)
		return box
	}
	if p.tracksBoxes() {
		if known := w.Regions.Find(&p.Type, data, walk.Boxed); known != nil {
			return known.Dst
		}
	}
	box := w.heap.New(&p.Type, 1)
	if p.tracksBoxes() {
		w.Regions.Add(&p.Type, data, box, walk.Boxed)
		w.schedule(p, box, data, walk.Single)
	} else {
		w.fill(p, box, data)
	}
	return box
}

// isBare reports whether s refers to no memory.
func isBare(s *layout.Slice) bool { return s.Data == nil || s.Data == layout.Nowhere && s.Cap == 0 }

// copyWord copies a value that consists of one pointer.
func (w *walker) copyWord(p *plan, word unsafe.Pointer) unsafe.Pointer {
	if w.At == nil {
		switch {
		case (p.only(opPointer) || p.only(opErrorPointer)) && word != nil:
			return w.reference(p.ops[0].elem, word, walk.Single)
		case p.only(opMap):
			return w.copyMap(p.ops[0].self, word)
		}
	}
	r := &walk.Root[unsafe.Pointer]{Src: word}
	w.fill(p, unsafe.Pointer(&r.Dst), unsafe.Pointer(&r.Src))
	return r.Dst
}
