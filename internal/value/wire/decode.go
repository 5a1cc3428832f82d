package wire

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// An incoming is what the decoders of one message share. Each error in the
// message has a decoder of its own.
type incoming struct {
	// credit is how many bytes of the message no allocation has been charged to.
	credit       int
	memoryLeft   uint64
	sameProgram  bool
	importer     Importer
	received     receivedErrors
	interiorWeak int
	fixedZones   map[fixedZone]*time.Location
	wastedLoads  map[string]*time.Location
}

// A decoder reads one graph of objects, in the order in which an encoder wrote
// it. Its methods panic with a decodeFailure.
type decoder struct {
	wireReader
	*incoming
	own incoming

	objects  []wireObject
	tasks    []wireTask
	types    []*wireType
	closures []receivedClosure
	boxes    boxGraph
	box      int // the number, plus one, of the box being filled
	depth    int
	keyDepth int
	interior int // references so far to anything but the start of an object

	builtins []*wireType
	heap     layout.Allocator
	roots    walk.State // only lends them
}

// A wireObject is n values, or a box or a map if n is boxed or mapObject.
type wireObject struct {
	t    *wireType
	data unsafe.Pointer
	n    int
}

// The memory of a decoded value is bounded by the larger of these.
const (
	memoryPerLimit = 8
	memoryFloor    = 64 << 20
)

func newDecoder(data []byte, f *Format) *decoder {
	d := decoders.Get().(*decoder)
	d.own.memoryLeft = max(memoryFloor, memoryPerLimit*min(uint64(f.Limit), math.MaxInt/memoryPerLimit))
	d.own.sameProgram, d.own.importer = f.SameProgram, f.Importer
	d.wireReader, d.own.credit, d.incoming = wireReader{data: data}, len(data), &d.own
	return d
}

func (d *decoder) release() {
	d.wireReader, d.incoming, d.own = wireReader{}, nil, incoming{}
	d.objects, d.tasks, d.types = walk.Recycle(d.objects), walk.Recycle(d.tasks), walk.Recycle(d.types)
	d.closures = walk.Recycle(d.closures)
	d.boxes = boxGraph{links: walk.Recycle(d.boxes.links)}
	d.box, d.depth, d.keyDepth = 0, 0, 0
	decoders.Put(d)
}

// decode fills the zero value at dst from all the rest of the input.
func (d *decoder) decode(t *wireType, dst unsafe.Pointer) {
	d.value(t, dst)
	for len(d.tasks) > 0 {
		last := len(d.tasks) - 1
		task := d.tasks[last]
		d.tasks[last] = wireTask{}
		d.tasks = d.tasks[:last]
		d.contents(&task)
	}
	d.linkClosures()
	if d.end(); d.boxes.cyclic(len(d.objects)) {
		malformed("an interface holds itself")
	}
}

// pay precedes the allocation of n values of the given size, which take at least
// each bytes of input. No byte pays twice, so lengths that lie cannot multiply.
func (d *decoder) pay(n, each int, size uintptr) {
	overflow, cost := bits.Mul64(uint64(n), uint64(each))
	if overflow != 0 || cost > uint64(d.credit) {
		malformed("a length exceeds the message")
	}
	d.credit -= int(cost)
	d.spend(uintptr(n)*size + unsafe.Sizeof(wireObject{}))
}

var tooMuchMemory any = decodeFailure{fmt.Errorf("%w: it would take more memory than the receiver's limit allows; send it in parts", ErrTooLarge)}

func (d *decoder) spend(memory uintptr) {
	if uint64(memory) > d.memoryLeft {
		panic(tooMuchMemory)
	}
	d.memoryLeft -= uint64(memory)
}

func (d *decoder) follow(task *wireTask) {
	if d.depth >= wireDepth || d.keyDepth > 0 {
		d.spend(unsafe.Sizeof(*task))
		d.tasks = append(d.tasks, *task)
		return
	}
	d.depth++
	d.contents(task)
	d.depth--
}

func (d *decoder) contents(task *wireTask) {
	outer := d.box
	d.box = task.number
	switch {
	case task.isMap:
		d.entries(task.t, task.data, task.n)
	case task.n == 1:
		d.value(task.t, task.data)
	default:
		d.values(task.t, task.data, task.n)
	}
	d.box = outer
}

func (d *decoder) values(t *wireType, dst unsafe.Pointer, n int) {
	for i := range n {
		d.value(t, t.Element(dst, i))
	}
}

// value fills the zero value at dst. On return its own words are final, but
// what they refer to may still be queued.
func (d *decoder) value(t *wireType, dst unsafe.Pointer) {
	for i := range t.ops {
		o := &t.ops[i]
		switch to := unsafe.Add(dst, o.offset); o.kind {
		case wirePointer:
			if ref := d.byte(); ref != refNil {
				layout.Store(to, d.pointer(ref, o.self))
			}
		case wireSlice:
			if o.spare {
				*(*layout.Slice)(to) = d.spareSlice(o.elem)
			} else if ref := d.byte(); ref != refNil {
				n := d.count()
				*(*layout.Slice)(to) = layout.Slice{Data: d.reference(ref, o.elem, n), Len: n, Cap: n}
			}
		case wireMap:
			layout.Store(to, d.mapReference(o.self))
		case wireInterface:
			*(*layout.Interface)(to) = d.held(o.self.Go)
		case wireString:
			*(*string)(to) = d.string()
		case wireArray:
			d.values(o.elem, to, o.count)
		case wireSpecial:
			d.take(o.filler())
			o.codec.get(d, o.self, to)
		default:
			d.flat(t.ops[i:i+1], dst)
		}
	}
}

// word reads a value that consists of one pointer.
func (d *decoder) word(t *wireType) unsafe.Pointer {
	switch o := &t.ops[0]; {
	case len(t.ops) > 1:
	case o.kind == wirePointer:
		return d.pointer(d.byte(), o.self)
	case o.kind == wireMap:
		return d.mapReference(o.self)
	}
	word := new(unsafe.Pointer)
	d.value(t, unsafe.Pointer(word))
	return *word
}

func (d *decoder) pointer(ref byte, t *wireType) unsafe.Pointer {
	switch ref {
	case refNil:
		return nil
	case refError:
		return d.sentinelPointer(t)
	case refSentinel:
		own := d.placedSentinel()
		if copied := d.reference(d.byte(), t.elem, 1); reflect.TypeOf(own) != t.Go {
			return copied
		}
		return layout.WordsOf(own).Data
	case refVariable:
		return d.libraryPointer(t)
	default:
		return d.reference(ref, t.elem, 1)
	}
}

// reference returns the address of n values of type t.
func (d *decoder) reference(ref byte, t *wireType, n int) unsafe.Pointer {
	empty := n == 0 || t.Size == 0
	switch {
	case ref == refNew && empty:
		if n != 0 {
			d.value(t, layout.Nowhere)
		}
		return layout.Nowhere
	case ref == refNew:
		return d.object(t, n, 0)
	case ref == refKnown && !empty:
		whole := d.objectNumbered(d.count())
		offset := d.offsetInto(whole.t, whole.n, t, n)
		return unsafe.Add(whole.data, offset)
	case ref == refBlock && !empty:
		whole := d.typeName(d.count())
		length := d.count()
		offset := d.offsetInto(whole, length, t, n)
		return unsafe.Add(d.object(whole, length, 0), offset)
	}
	malformed("a reference is invalid")
	return nil
}

// offsetInto reads where n values of type t lie in length values of type whole.
func (d *decoder) offsetInto(whole *wireType, length int, t *wireType, n int) int {
	offset := d.count()
	if length <= 0 || !whole.holds(length, uintptr(offset), t, n) {
		malformed("a reference does not match the type of its target")
	}
	if offset != 0 {
		d.interior++
	}
	return offset
}

func (d *decoder) objectNumbered(number int) wireObject {
	if number >= len(d.objects) {
		malformed("a reference has no target")
	}
	return d.objects[number]
}

// object allocates, numbers and reads n values of a type that has a size. The
// allocation has room for spare more.
func (d *decoder) object(t *wireType, n, spare int) unsafe.Pointer {
	d.pay(n, t.min, t.Size)
	var data unsafe.Pointer
	switch {
	case !t.dense:
		data = d.heap.New(&t.Type, n+spare)
	case spare > 0:
		data = d.heap.New(&t.Type, n+spare)
		copy(unsafe.Slice((*byte)(data), n*t.min), d.memory(t.ops[0].kind, n*t.min))
	default:
		memory := d.memory(t.ops[0].kind, n*t.min)
		data = layout.CloneBytes(unsafe.Pointer(unsafe.SliceData(memory)), uintptr(len(memory)))
	}
	d.objects = append(d.objects, wireObject{t, data, n})
	if !t.dense {
		d.follow(&wireTask{t: t, data: data, n: n})
	}
	return data
}
