package graph

import (
	"reflect"
	"sync/atomic"
	"unsafe"
)

// fill copies one value from src into the zeroed memory at dst. On return the
// value's own words are final, but what they refer to may still be queued.
func (w *walker) fill(p *plan, dst, src unsafe.Pointer) {
	if w.at == nil {
		w.execute(p.ops, dst, src)
		return
	}
	at := w.at
	for i := 0; i < len(p.ops) && w.err == nil; i++ {
		w.at = at.then(p.ops[i].path)
		w.execute(p.ops[i:i+1], dst, src)
	}
	w.at = at
}

// execute is the inner loop of every copy. Operations that cannot fail go
// straight on to the next.
func (w *walker) execute(ops []op, dst, src unsafe.Pointer) {
	for i := range ops {
		o := &ops[i]
		d, s := unsafe.Add(dst, o.offset), unsafe.Add(src, o.offset)
		switch o.kind {
		case opBytes:
			copyBytes(d, s, o.size)
			continue
		case opString:
			*(*string)(d) = *(*string)(s)
			continue
		case opWord:
			storeWord(d, loadWord(s))
			continue
		case opReset:
			continue
		case opPointer:
			if loadWord(s) == nil {
				continue
			}
			storeWord(d, w.reference(o.elem, loadWord(s), single))
		case opSlice:
			if loadWord(s) == nil {
				continue
			}
			w.fillSlice(o.elem, (*sliceWords)(d), (*sliceWords)(s))
		case opMap:
			storeWord(d, w.copyMap(o.self, loadWord(s)))
		case opInterface:
			*(*ifaceWords)(d) = w.copyInterface(o.typ, *(*ifaceWords)(s))
		default:
			w.fillRare(o, d, s)
		}
		if w.err != nil {
			return
		}
	}
}

// fillSlice copies a slice that is not nil.
func (w *walker) fillSlice(elem *plan, dst, src *sliceWords) {
	if data := w.reference(elem, src.data, src.len); data != nil {
		dst.data, dst.len, dst.cap = data, src.len, src.len
	}
}

// fillRare runs the operations that are kept out of execute's loop and stack frame.
func (w *walker) fillRare(o *op, d, s unsafe.Pointer) {
	switch o.kind {
	case opArray:
		w.fillRun(o.elem, d, s, o.count)
	case opErrorPointer:
		storeWord(d, w.copyHeld(o.self, loadWord(s)))
	case opFunc:
		if fn := loadWord(s); mayCross(fn) {
			storeWord(d, fn)
		} else {
			w.fail(captureError(o.typ, fn))
		}
	case opAtomic32:
		*(*uint32)(d) = atomic.LoadUint32((*uint32)(s))
	case opAtomic64:
		*(*uint64)(d) = atomic.LoadUint64((*uint64)(s))
	case opAtomicPointer:
		storeWord(d, w.copyWord(o.self, atomic.LoadPointer((*unsafe.Pointer)(s))))
	case opAtomicValue:
		w.fillAtomicValue(d, s)
	case opSyncMap:
		w.fillSyncMap(d, s)
	case opWeak:
		w.fillWeak(o.self, d, s)
	case opLogValue:
		w.fillLogValue(o.elem, d, s)
	case opMethod:
		w.callMethod(o, d, s)
	case opMove:
		storeWord(d, w.move(o, loadWord(s)))
	case opRefuse:
		w.refuse(o.typ, o.rule)
	case opRefuseNonNil:
		if loadWord(s) != nil {
			w.refuse(o.typ, o.rule)
		}
	default: // handled by execute
	}
}

// fillRun is fill for n consecutive values.
func (w *walker) fillRun(p *plan, dst, src unsafe.Pointer, n int) {
	at := w.at
	for i := 0; i < n && w.err == nil; i++ {
		if at == nil {
			w.execute(p.ops, p.element(dst, i), p.element(src, i))
		} else {
			w.at = at.index(i)
			w.fill(p, p.element(dst, i), p.element(src, i))
			w.at = at
		}
	}
}

// reference returns the copy of the n values at src, which a slice refers to,
// or of the one that a pointer refers to if n is single. It may return
// nil for a slice in a pass that has found an overlap.
func (w *walker) reference(p *plan, src unsafe.Pointer, n int) unsafe.Pointer {
	lo := uintptr(src)
	hi := lo + p.size*uintptr(count(n))
	if lo == hi {
		if n != 0 && !p.flat {
			w.fill(p, nowhere, nowhere) // an empty type can still be refused
		}
		return nowhere
	}
	if len(w.blocks) > 0 {
		if dst := w.insideBlock(lo, hi); dst != nil {
			return dst
		}
	}
	if w.seen.claim(lo, hi) {
		return w.duplicate(p, src, n, nil)
	}
	if known := w.regions.find(p, src, count(n)); known != nil && known.dst != nil {
		return known.dst
	}
	return w.overlapping(p, src, n)
}

// duplicate allocates and logs the copy of the n values at src, and schedules
// its filling. Unless b is nil, the copy becomes that block's before that.
func (w *walker) duplicate(p *plan, src unsafe.Pointer, n int, b *block) unsafe.Pointer {
	var dst unsafe.Pointer
	if p.bulk != nil {
		dst = p.bulk(src, p.size*uintptr(count(n)))
	} else {
		dst = w.allocate(p, count(n))
	}
	w.regions.add(p, src, dst, count(n))
	if b != nil {
		b.dst = dst
	}
	if p.bulk == nil {
		w.schedule(p, dst, src, n)
	}
	return dst
}

func (w *walker) copyInterface(static reflect.Type, v ifaceWords) ifaceWords {
	if v.tag != nil {
		if p := dynamicPlan(static, v); !p.asIs {
			v.data = w.copyHeld(p, v.data)
		}
	}
	return v
}

var anyType = reflect.TypeFor[any]()

func (w *walker) copyAny(v any) any { return w.copyInterface(anyType, wordsOf(v)).value() }

// copyHeld copies the data word of an interface whose dynamic type has plan p.
func (w *walker) copyHeld(p *plan, data unsafe.Pointer) unsafe.Pointer {
	switch {
	case p.isError && !w.errors.mutable(p, data):
		return data
	case p.direct:
		return w.copyWord(p, data)
	case p.only(opSlice) && w.at == nil:
		return w.copyBoxedSlice(p.ops[0].elem, (*sliceWords)(data))
	case w.inKey:
		// Hashing looks inside boxes, so this one cannot wait in the queue.
		box := w.allocate(p, 1)
		w.fill(p, box, data)
		return box
	}
	if p.nests {
		if known := w.regions.find(p, data, boxed); known != nil {
			return known.dst
		}
	}
	box := w.allocate(p, 1)
	if p.nests {
		w.regions.add(p, data, box, boxed)
		w.schedule(p, box, data, single)
	} else {
		w.fill(p, box, data)
	}
	return box
}

func (w *walker) copyBoxedSlice(elem *plan, src *sliceWords) unsafe.Pointer {
	if src.data == nil || src.data == nowhere && src.cap == 0 {
		return unsafe.Pointer(src) // boxes are immutable, and this one refers to nothing
	}
	box := new(sliceWords)
	w.fillSlice(elem, box, src)
	return unsafe.Pointer(box)
}

// copyWord copies a value that consists of one pointer.
func (w *walker) copyWord(p *plan, word unsafe.Pointer) unsafe.Pointer {
	if w.at == nil {
		switch {
		case p.only(opPointer) && word != nil:
			return w.reference(p.ops[0].elem, word, single)
		case p.only(opMap):
			return w.copyMap(p.ops[0].self, word)
		}
	}
	r := &root[unsafe.Pointer]{src: word}
	w.fill(p, unsafe.Pointer(&r.dst), unsafe.Pointer(&r.src))
	return r.dst
}
