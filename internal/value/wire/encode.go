package wire

import (
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// How a pointer, a slice or a map begins. A slice's length comes next.
const (
	refNil   = iota
	refNew   // an object of its own, whose contents follow or are queued
	refKnown // an earlier object's number and, except for a map, an offset into it
	refBlock // the type and count of a new object that holds the target, and the offset
	refError // a pointer that is a sentinel error, by its name

	// Only for the same program:
	refSentinel // one by its variables, and then as a reference in case they differ
	refVariable // a pointer that stands for a package variable
)

// wireDepth is how many references both sides follow by recursion before they
// queue the rest. It is part of the format.
const wireDepth = 32

var encoders = sync.Pool{New: func() any { return &encoder{State: walk.State{Boundary: rules.Processes}} }}

// An outgoing is what the encoders of one message share. Each error in the
// message has an encoder of its own.
type outgoing struct {
	wireWriter
	sent sentErrors
}

// An encoder writes one graph of objects.
type encoder struct {
	walk.State
	*outgoing
	own outgoing

	root         wireTask
	start        wireMark
	errorsBefore int // how many error records came before start

	tasks    []wireTask
	numbers  []int       // the Dst of a region or a block points to its number here
	types    []*wireType // those that this pass has spelled out
	locks    []lockPointer
	depth    int
	keyDepth int  // not zero inside a map key, where it also counts boxes
	inUse    bool // inside a function that was given to Use
}

// A wireTask is an object whose contents are still to be written or read.
type wireTask struct {
	t      *wireType
	data   unsafe.Pointer
	n      int // how many values or entries, or single
	isMap  bool
	inUse  bool // as in the encoder
	number int  // of a box, plus one; the decoder's only
	at     *walk.Step
}

func newEncoder(buf []byte, f *Format) *encoder {
	e := encoders.Get().(*encoder)
	e.own.wireWriter = newWireWriter(buf, f)
	e.outgoing = &e.own
	return e
}

func (e *encoder) release() {
	e.clearPass()
	e.Forget()
	e.root = wireTask{}
	e.outgoing, e.own = nil, outgoing{}
	encoders.Put(e)
}

func (e *encoder) clearPass() {
	e.EndPass()
	e.tasks, e.numbers = walk.Recycle(e.tasks), walk.Recycle(e.numbers)
	e.types, e.depth, e.keyDepth, e.inUse = e.types[:0], 0, 0, false
	e.locks = nil
}

func (e *encoder) stopped() bool { return e.Err != nil || e.overflowed() }

// encode writes the value at src, in as many passes as Copy would take.
func (e *encoder) encode(t *wireType, src unsafe.Pointer) {
	e.root, e.start, e.errorsBefore = wireTask{t: t, data: src}, e.mark(), len(e.sent.order)
	e.Run(e, t.Go)
}

// Restart implements walk.Walker.
func (e *encoder) Restart() {
	e.clearPass()
	e.rewind(e.start)
	e.sent.forget(e.errorsBefore)
}

// Pass implements walk.Walker.
func (e *encoder) Pass() bool {
	e.value(e.root.t, e.root.data)
	for len(e.tasks) > 0 && !e.stopped() {
		last := len(e.tasks) - 1
		task := e.tasks[last]
		e.tasks[last] = wireTask{}
		e.tasks, e.At, e.inUse = e.tasks[:last], task.at, task.inUse
		e.contents(task.t, task.data, task.n, task.isMap)
	}
	e.refuseLoneLocks()
	return !e.stopped()
}

// follow writes an object's contents now if the stack is shallow, and otherwise
// queues them.
func (e *encoder) follow(t *wireType, src unsafe.Pointer, n int, isMap bool) {
	if e.depth >= wireDepth || e.keyDepth > 0 {
		e.tasks = append(e.tasks, wireTask{t: t, data: src, n: n, isMap: isMap, inUse: e.inUse, at: e.At})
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
	case n == walk.Single:
		e.value(t, src)
	default:
		at := e.At
		for i := 0; i < n && !e.stopped(); i++ {
			e.At = at.Index(i)
			e.value(t, t.Element(src, i))
		}
		e.At = at
	}
}

// value writes the value at src. What it refers to may be queued.
func (e *encoder) value(t *wireType, src unsafe.Pointer) {
	at := e.At
	for i := range t.ops {
		o := &t.ops[i]
		if o.kind <= wireFlatArray {
			e.flat(t.ops[i:i+1], src)
			continue
		}
		if at != nil {
			e.At = at.Fields(o.path, o.access)
		}
		switch s := unsafe.Add(src, o.offset); o.kind {
		case wirePointer:
			if layout.Load(s) == nil {
				e.byte(refNil)
				continue
			}
			if o.lock {
				e.locks = append(e.locks, lockPointer{o.elem, layout.Load(s), e.At})
			}
			e.pointer(o.self, layout.Load(s), o.library)
		case wireSlice:
			if o.spare {
				e.spareCapacity(o.elem, (*layout.Slice)(s))
			}
			e.slice(o.elem, (*layout.Slice)(s))
		case wireMap:
			e.mapReference(o.self, layout.Load(s))
		case wireInterface:
			e.held(o.self.Go, *(*layout.Interface)(s), o.library)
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
		e.At = at
	}
}

// word writes a value that consists of one pointer.
func (e *encoder) word(t *wireType, word unsafe.Pointer) {
	switch o := &t.ops[0]; {
	case e.At != nil || len(t.ops) > 1 || o.lock || o.library != nil:
	case o.kind == wirePointer:
		e.pointer(o.self, word, nil)
		return
	case o.kind == wireMap:
		e.mapReference(o.self, word)
		return
	}
	e.value(t, unsafe.Pointer(new(word)))
}

// pointer writes a pointer of type t. Unless private is nil, it is in a private field of that library.
func (e *encoder) pointer(t *wireType, target unsafe.Pointer, private *rules.Variables) {
	switch {
	case target == nil:
		e.byte(refNil)
	case t.IsError && e.sentinelPointer(t, target):
	case !t.IsError && (private != nil || t.elem.library != nil) && e.libraryPointer(t, target, private):
	default:
		e.reference(t.elem, target, walk.Single)
	}
}

func (e *encoder) slice(elem *wireType, s *layout.Slice) {
	if s.Data == nil {
		e.byte(refNil)
	} else {
		e.reference(elem, s.Data, s.Len)
	}
}

// begin writes the start of a reference to n values.
func (e *encoder) begin(ref byte, n int) {
	if e.byte(ref); n != walk.Single {
		e.count(n)
	}
}

// reference writes a slice of the n values at src, or a pointer if n is single.
func (e *encoder) reference(t *wireType, src unsafe.Pointer, n int) {
	lo := uintptr(src)
	hi := lo + t.Size*uintptr(walk.Count(n))
	if lo == hi {
		if e.begin(refNew, n); n != 0 {
			e.value(t, layout.Nowhere) // an empty type can still be refused
		}
		return
	}
	if len(e.Blocks) > 0 && e.intoBlock(t, lo, hi, n) {
		return
	}
	if e.Seen.Claim(lo, hi) {
		e.begin(refNew, n)
		e.number(&t.Type, src, walk.Count(n))
		e.object(t, src, n)
	} else if known := e.Regions.Find(&t.Type, src, walk.Count(n)); known != nil {
		e.begin(refKnown, n)
		e.count(*(*int)(known.Dst))
		e.count(0)
	} else {
		e.explore(t, src, n)
	}
}

// nextNumber returns a pointer to the number of the next object.
func (e *encoder) nextNumber() unsafe.Pointer {
	e.numbers = append(e.numbers, len(e.numbers))
	return unsafe.Pointer(&e.numbers[len(e.numbers)-1])
}

// number logs an object under the next number, and returns a pointer to that.
func (e *encoder) number(t *layout.Type, src unsafe.Pointer, n int) unsafe.Pointer {
	number := e.nextNumber()
	e.Regions.Add(t, src, number, n)
	return number
}

func (e *encoder) object(t *wireType, src unsafe.Pointer, n int) {
	switch {
	case !e.expect(walk.Count(n) * t.min):
	case t.dense:
		e.stable(unsafe.Slice((*byte)(src), walk.Count(n)*t.min))
	default:
		e.follow(t, src, n, false)
	}
}

// explore handles a region that shares bytes with a different one. The pass is
// void, and goes on only to learn every region, so what it wrote is dropped.
func (e *encoder) explore(t *wireType, src unsafe.Pointer, n int) {
	e.rewind(e.start)
	var visit func(unsafe.Pointer, *walk.Step)
	if !t.flat {
		visit = func(src unsafe.Pointer, at *walk.Step) {
			e.tasks = append(e.tasks, wireTask{t: t, data: src, n: walk.Single, inUse: e.inUse, at: at})
		}
	}
	e.Explore(&t.Type, src, e.nextNumber(), n, visit)
}

// intoBlock writes a reference to [lo, hi) if a block holds it.
func (e *encoder) intoBlock(t *wireType, lo, hi uintptr, n int) bool {
	b := e.Block(lo, hi)
	if b == nil {
		return false
	}
	whole, offset := plans.Of(b.Type.Go), lo-uintptr(b.Src)
	switch {
	case !whole.holds(b.N, offset, t, walk.Count(n)):
		e.Refuse(t.Go, &pointsInside)
	case b.Dst != nil:
		e.begin(refKnown, n)
		e.count(*(*int)(b.Dst))
		e.count(int(offset))
	default:
		e.begin(refBlock, n)
		e.typeName(whole)
		e.count(b.N)
		e.count(int(offset))
		b.Dst = e.number(&whole.Type, b.Src, b.N)
		e.object(whole, b.Src, b.N)
	}
	return true
}
