package graph

import (
	"sort"
	"sync"
	"unsafe"
)

// How a pointer, a slice or a map begins. A slice's length comes next.
const (
	refNil   = iota
	refNew   // an object of its own, whose contents follow or are queued
	refKnown // an earlier object's number and, except for a map, an offset into it
	refBlock // the type and count of a new object that holds the target, and the offset
	refError // a pointer that is a sentinel error
)

// wireDepth is how many references both sides follow by recursion before they
// queue the rest. It is part of the format.
const wireDepth = 32

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// An outgoing is what the encoders of one message share. Each error in the
// message has an encoder of its own.
type outgoing struct {
	wireWriter
	sent sentErrors
}

// An encoder writes one graph of objects. Of its walker it uses the identity
// table, the blocks, the paths and the refusal.
type encoder struct {
	walker
	*outgoing
	own outgoing

	start    wireMark
	tasks    []wireTask
	numbers  []int       // the dst of a region or a block points to its number here
	types    []*wireType // those that this pass has spelled out
	weak     []weakTarget
	keyDepth int // not zero inside a map key, where it also counts boxes

	recent [32]*wireType // by the id of their plans
}

// A wireTask is an object whose contents are still to be written or read.
type wireTask struct {
	t      *wireType
	data   unsafe.Pointer
	n      int // how many values or entries, or single
	isMap  bool
	number int // of a box, plus one; the decoder's only
	at     *step
}

func newEncoder(buf []byte, limit int) *encoder {
	e := encoders.Get().(*encoder)
	e.own.wireWriter = newWireWriter(buf, limit)
	e.outgoing = &e.own
	return e
}

func (e *encoder) release() {
	e.clearPass()
	e.blocks, e.alive = nil, nil
	e.outgoing, e.own = nil, outgoing{}
	encoders.Put(e)
}

func (e *encoder) clearPass() {
	e.endPass()
	e.tasks, e.numbers = recycle(e.tasks), recycle(e.numbers)
	e.types, e.weak, e.keyDepth = e.types[:0], nil, 0
}

func (e *encoder) stopped() bool { return e.err != nil || e.overflowed() }

// encode writes the value at src, in as many passes as Copy would take.
func (e *encoder) encode(t *wireType, src unsafe.Pointer) {
	e.start = e.mark()
	errorsBefore := len(e.sent.order)
	for passes := 1; ; passes++ {
		if e.writeAll(t, src); e.stopped() {
			return
		}
		for _, target := range e.weak {
			if _, missing := e.missing(target); !missing {
				put(&e.alive, target, true)
				e.revived = true
			}
		}
		switch {
		case !e.overlap && !e.revived:
			return
		case passes == maxPasses:
			e.refuse(t.typ, &unstableRule)
		case e.overlap || len(e.blocks) > 0:
			e.mergeOverlaps()
		}
		if e.err != nil {
			return
		}
		e.clearPass()
		e.rewind(e.start)
		e.sent.forget(errorsBefore)
	}
}

// locateRefusal repeats a failed pass to give e.err its path.
func (e *encoder) locateRefusal(t *wireType, src unsafe.Pointer) {
	first := e.err
	first.Path = rootName(t.plan, src)
	e.clearPass()
	e.rewind(e.start)
	e.sent = sentErrors{}
	for i := range e.blocks {
		e.blocks[i].dst = nil
	}
	e.at = &step{selector: first.Path}
	if e.writeAll(t, src); e.err == nil {
		e.err = first
	}
}

func (e *encoder) writeAll(t *wireType, src unsafe.Pointer) {
	e.value(t, src)
	for len(e.tasks) > 0 && !e.stopped() {
		last := len(e.tasks) - 1
		task := e.tasks[last]
		e.tasks[last] = wireTask{}
		e.tasks, e.at = e.tasks[:last], task.at
		e.contents(task.t, task.data, task.n, task.isMap)
	}
}

// follow writes an object's contents now if the stack is shallow, and otherwise
// queues them.
func (e *encoder) follow(t *wireType, src unsafe.Pointer, n int, isMap bool) {
	if e.depth >= wireDepth || e.keyDepth > 0 {
		e.tasks = append(e.tasks, wireTask{t: t, data: src, n: n, isMap: isMap, at: e.at})
		return
	}
	e.depth++
	e.contents(t, src, n, isMap)
	e.depth--
}

func (e *encoder) contents(t *wireType, src unsafe.Pointer, n int, isMap bool) {
	switch {
	case isMap:
		e.entries(t, src, n)
	case n == single:
		e.value(t, src)
	default:
		at := e.at
		for i := 0; i < n && !e.stopped(); i++ {
			e.at = at.index(i)
			e.value(t, t.plan.element(src, i))
		}
		e.at = at
	}
}

// value writes the value at src. What it refers to may be queued.
func (e *encoder) value(t *wireType, src unsafe.Pointer) {
	at := e.at
	for i := range t.ops {
		o := &t.ops[i]
		if o.kind <= wireFlatArray {
			e.flat(t.ops[i:i+1], src)
			continue
		}
		if at != nil {
			e.at = at.then(o.path)
		}
		switch s := unsafe.Add(src, o.offset); o.kind {
		case wirePointer:
			if loadWord(s) == nil {
				e.byte(refNil)
				continue
			}
			e.pointer(o.self, loadWord(s))
		case wireSlice:
			e.slice(o.elem, (*sliceWords)(s))
		case wireMap:
			e.mapReference(o.self, loadWord(s))
		case wireInterface:
			e.held(o.self.typ, *(*ifaceWords)(s))
		case wireArray:
			e.contents(o.elem, s, o.count, false)
		default:
			e.buf = append(e.buf, make([]byte, o.filler())...)
			o.codec.put(e, o.self, s)
		}
		if e.stopped() {
			break
		}
	}
	if at != nil {
		e.at = at
	}
}

// word writes a value that consists of one pointer.
func (e *encoder) word(t *wireType, word unsafe.Pointer) {
	switch o := &t.ops[0]; {
	case e.at != nil || len(t.ops) > 1:
	case o.kind == wirePointer:
		e.pointer(o.self, word)
		return
	case o.kind == wireMap:
		e.mapReference(o.self, word)
		return
	}
	e.value(t, unsafe.Pointer(new(word)))
}

func (e *encoder) pointer(t *wireType, target unsafe.Pointer) {
	if target == nil {
		e.byte(refNil)
	} else if !t.plan.isError || !e.sentinelPointer(t, target) {
		e.reference(t.elem, target, single)
	}
}

func (e *encoder) slice(elem *wireType, s *sliceWords) {
	if s.data == nil {
		e.byte(refNil)
	} else {
		e.reference(elem, s.data, s.len)
	}
}

// begin writes the start of a reference to n values.
func (e *encoder) begin(ref byte, n int) {
	if e.byte(ref); n != single {
		e.count(n)
	}
}

// reference writes a slice of the n values at src, or a pointer if n is single.
func (e *encoder) reference(t *wireType, src unsafe.Pointer, n int) {
	lo := uintptr(src)
	hi := lo + t.size*uintptr(count(n))
	if lo == hi {
		if e.begin(refNew, n); n != 0 {
			e.value(t, nowhere) // an empty type can still be refused
		}
		return
	}
	if len(e.blocks) > 0 && e.intoBlock(t, lo, hi, n) {
		return
	}
	if e.seen.claim(lo, hi) {
		e.begin(refNew, n)
		e.number(t.plan, src, count(n))
		e.object(t, src, n)
	} else if known := e.regions.find(t.plan, src, count(n)); known != nil {
		e.begin(refKnown, n)
		e.count(*(*int)(known.dst))
		e.count(0)
	} else {
		e.explore(t, src, n)
	}
}

// number gives an object the next number, and returns a pointer to that.
func (e *encoder) number(p *plan, src unsafe.Pointer, n int) unsafe.Pointer {
	e.numbers = append(e.numbers, len(e.numbers))
	number := unsafe.Pointer(&e.numbers[len(e.numbers)-1])
	e.regions.add(p, src, number, n)
	return number
}

func (e *encoder) object(t *wireType, src unsafe.Pointer, n int) {
	switch {
	case !e.expect(count(n) * t.min):
	case t.dense:
		e.stable(unsafe.Slice((*byte)(src), count(n)*t.min))
	default:
		e.follow(t, src, n, false)
	}
}

// explore handles a region that shares bytes with a different one. The pass is
// void, and goes on only to learn every region, so what it wrote is dropped.
func (e *encoder) explore(t *wireType, src unsafe.Pointer, n int) {
	e.overlap = true
	e.rewind(e.start)
	lo := uintptr(src)
	hi := lo + t.size*uintptr(count(n))
	for next := e.seen.first(lo, hi, false); next < hi && !t.flat; {
		i, at := int((next-lo)/t.size), e.at
		if n != single {
			at = at.index(i)
		}
		e.tasks = append(e.tasks, wireTask{t: t, data: t.plan.element(src, i), n: single, at: at})
		next = e.seen.first(lo+uintptr(i+1)*t.size, hi, false)
	}
	e.seen.mark(lo, hi)
	e.number(t.plan, src, count(n))
}

// intoBlock writes a reference to [lo, hi) if a block holds it.
func (e *encoder) intoBlock(t *wireType, lo, hi uintptr, n int) bool {
	i := sort.Search(len(e.blocks), func(i int) bool { return uintptr(e.blocks[i].src) > lo })
	if i == 0 {
		return false
	}
	b := &e.blocks[i-1]
	start, end := b.span()
	if hi > end {
		return false
	}
	whole := e.typeOf(b.plan)
	switch {
	case !whole.holds(b.n, lo-start, t, count(n)):
		e.refuse(t.typ, &wireInsideRule)
	case b.dst != nil:
		e.begin(refKnown, n)
		e.count(*(*int)(b.dst))
		e.count(int(lo - start))
	default:
		if !e.seen.claim(start, end) {
			e.overlap = true // the value has changed since the last pass
			e.seen.mark(start, end)
		}
		e.begin(refBlock, n)
		e.typeName(whole)
		e.count(b.n)
		e.count(int(lo - start))
		b.dst = e.number(b.plan, b.src, b.n)
		e.object(whole, b.src, b.n)
	}
	return true
}

func (e *encoder) typeOf(p *plan) *wireType {
	slot := &e.recent[p.id%uint32(len(e.recent))]
	if *slot == nil || (*slot).plan != p {
		*slot = wireTypeOf(p.typ)
	}
	return *slot
}
