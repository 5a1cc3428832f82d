package graph

import (
	"reflect"
	"sync/atomic"
	"unsafe"
)

// fill copies one value from src into the zeroed memory at dst. On return the
// value's own words are final, but what they refer to may still be queued.
func (w *walker) fill(p *plan, dst, src unsafe.Pointer) {
	at := w.at
	for i := range p.ops {
		o := &p.ops[i]
		d, s := unsafe.Add(dst, o.offset), unsafe.Add(src, o.offset)
		switch o.kind {
		case opBytes:
			if o.size == 8 {
				*(*[8]byte)(d) = *(*[8]byte)(s)
			} else {
				copy(bytesAt(d, o.size), bytesAt(s, o.size))
			}
			continue
		case opString:
			*(*string)(d) = *(*string)(s)
			continue
		case opWord:
			*(*unsafe.Pointer)(d) = *(*unsafe.Pointer)(s)
			continue
		default:
		}

		if at != nil {
			w.at = at.then(o.path)
		}
		switch o.kind {
		case opPointer:
			if target := *(*unsafe.Pointer)(s); target != nil {
				*(*unsafe.Pointer)(d) = w.reference(o.elem, target, single)
			}
		case opSlice:
			if from := *(*sliceWords)(s); from.data != nil {
				if data := w.reference(o.elem, from.data, from.len); data != nil {
					*(*sliceWords)(d) = sliceWords{data, from.len, from.len}
				}
			}
		case opMap:
			*(*unsafe.Pointer)(d) = w.copyMap(o.self, *(*unsafe.Pointer)(s))
		case opInterface:
			*(*ifaceWords)(d) = w.copyInterface(o.typ, *(*ifaceWords)(s))
		default:
			w.fillRare(o, d, s)
		}
		if w.err != nil {
			break
		}
	}
	if at != nil {
		w.at = at
	}
}

// fillRare runs the operations that are kept out of fill's loop and stack frame.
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
	default: // opReset
	}
}

func loadWord(p unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(p) }

func storeWord(p, word unsafe.Pointer) { *(*unsafe.Pointer)(p) = word }

// fillRun is fill for n consecutive values.
func (w *walker) fillRun(p *plan, dst, src unsafe.Pointer, n int) {
	if p.only(opString) && p.size == p.ops[0].size {
		copy(unsafe.Slice((*string)(dst), n), unsafe.Slice((*string)(src), n))
		return
	}
	at := w.at
	for i := 0; i < n && w.err == nil; i++ {
		if at != nil {
			w.at = at.index(i)
		}
		w.fill(p, p.element(dst, i), p.element(src, i))
	}
	w.at = at
}

// reference returns the copy of the n values at src, which a slice refers to,
// or of the one that a pointer refers to if n is single. It may return
// nil for a slice in a pass that has found an overlap.
func (w *walker) reference(p *plan, src unsafe.Pointer, n int) unsafe.Pointer {
	r := region{plan: p, src: src, n: n}
	if n == single {
		r.n = 1
	}
	lo, hi := r.span()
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
	if !w.seen.claim(lo, hi) {
		if known := w.regions.find(r); known != nil && (known.dst != nil || w.methods == 0) {
			return known.dst
		}
		return w.overlapping(r, n)
	}
	return w.duplicate(&r, n)
}

// duplicate allocates and logs the copy of r, and schedules its filling as n
// values.
func (w *walker) duplicate(r *region, n int) unsafe.Pointer {
	if r.plan.raw() {
		r.dst = cloneBytes(r.src, r.plan.size*uintptr(r.n))
		w.regions.add(*r)
		return r.dst
	}
	r.dst = w.allocate(r.plan, r.n)
	w.regions.add(*r)
	w.schedule(r.plan, r.dst, r.src, n)
	return r.dst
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
	case w.inKey:
		// Hashing looks inside boxes, so this one cannot wait in the queue.
		box := w.allocate(p, 1)
		w.fill(p, box, data)
		return box
	}
	r := region{plan: p, src: data, n: boxed}
	if p.nests {
		if known := w.regions.find(r); known != nil {
			return known.dst
		}
	}
	r.dst = w.allocate(p, 1)
	if p.nests {
		w.regions.add(r)
	}
	w.schedule(p, r.dst, data, single)
	return r.dst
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
