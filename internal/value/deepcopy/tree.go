package deepcopy

import (
	"math/bits"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/rules"
)

// Most values are trees: nothing in them is reached twice. So the first pass of a
// transfer is a tree pass, which keeps no identity table, and gives way to an
// ordinary pass as soon as it meets anything twice.
//
// In a tree, small slices and the boxes of interfaces can be allocated together. The
// targets of pointers cannot, since runtime.SetFinalizer aborts unless it is given the
// start of an allocation.
//
// The collector keeps a whole allocation alive for any one part, with all that the
// other parts refer to. So objects share slabs only within a batch, under this
// invariant: an object stays in a slab only if everything below it was allocated in
// the same batch, and a batch ends at batchBytes. Nor may the target of a pointer be
// below it: that could refer to the slab in turn, and a finalizer in a cycle never runs.
// Both are known once the object has been filled. If it turns out otherwise the object
// moves to an allocation of its own, which is safe because nothing points to it yet.

const (
	batchBytes = 4 << 10
	// maxShared is the size of the largest object that shares an allocation.
	maxShared = 512
	// Pointer-free objects below tinySize share allocations in the runtime too, and so
	// can have a finalizer anywhere.
	tinySize = 16
	// treeBackoff is how many transfers of a type skip the tree pass after one fails.
	treeBackoff = 32
)

// notATree ends a tree pass. It never leaves the package, and is never written.
var notATree rules.Refusal

func (w *walker) leaveTree() {
	if w.Err == nil {
		w.Err = &notATree
	}
}

// A batch is the allocator of a tree pass.
type batch struct {
	number  uint64
	targets int      // of pointers, that have pointers themselves
	spent   uintptr  // bytes that this batch's objects keep alive
	slabs   [64]slab // by the ID of their plans
	inUse   uint64   // a bit for each slab that refers to memory
}

// A slab is an array of one type, from which values are handed out in order.
type slab struct {
	id         uint32 // of the plan
	batch      uint64
	data       unsafe.Pointer
	used, size int
	// asked is how many values of the type this batch has wanted, and last how many
	// the one before did, which may belong to an earlier transfer. expected is the
	// lower of the last two counts.
	asked, last, expected int
	useful                bool // one of this batch's could stay in a slab
}

// spend notes that the objects being filled keep size more bytes alive.
func (b *batch) spend(size uintptr) {
	if b.spent += size; b.spent > batchBytes {
		b.end()
	}
}

func (b *batch) end() { b.number, b.spent = b.number+1, 0 }

// release lets go of the copy's memory, and keeps the counts.
func (b *batch) release() {
	for ; b.inUse != 0; b.inUse &= b.inUse - 1 {
		b.slabs[bits.TrailingZeros64(b.inUse)].data = nil
	}
	b.end()
}

// takeNew starts a new slab in s and returns n values from it, or returns nil if a
// slab is not worth making.
func (w *walker) takeNew(s *slab, p *plan, n int) unsafe.Pointer {
	if s.id != p.ID || s.batch != w.batch.number {
		last := 0
		if s.id == p.ID && s.useful {
			last = s.asked
		}
		*s = slab{id: p.ID, batch: w.batch.number, expected: min(last, s.last), last: last}
	}
	s.asked += n
	more := s.expected - s.asked
	if more < 0 && s.useful {
		more = s.asked / 2
	}
	if more = min(more, int((batchBytes-w.batch.spent)/p.Size)); more <= 0 {
		return nil
	}
	s.data, s.used, s.size = w.heap.New(&p.Type, n+more), n, n+more
	w.batch.inUse |= 1 << (p.ID % 64)
	return s.data
}

// take returns n values from the slab s, or nil if it has no room for them.
func (b *batch) take(s *slab, p *plan, n int) unsafe.Pointer {
	if s.batch != b.number || s.id != p.ID || s.used+n > s.size {
		return nil
	}
	s.used, s.asked = s.used+n, s.asked+n
	return unsafe.Add(s.data, uintptr(s.used-n)*p.Size)
}

// target is reference in a tree pass, for a pointer to a value whose size is not zero.
func (w *walker) target(p *plan, src unsafe.Pointer) unsafe.Pointer {
	if p.library.IsMarker(src) {
		return src
	}
	if !w.Seen.Claim(uintptr(src), uintptr(src)+p.Size) || p.bulk == nil && (w.depth >= maxDepth || w.inKey) {
		w.leaveTree()
		return nil
	}
	if p.bulk != nil && p.Size < tinySize && w.depth > 0 {
		return w.copyData(src, p.Size)
	}
	if w.batch.spend(p.Size); p.bulk != nil {
		return p.bulk(src, p.Size)
	}
	dst := w.heap.New(&p.Type, 1)
	w.batch.targets++
	w.depth++
	w.execute(p.ops, dst, src)
	if w.depth--; p.pins {
		w.batch.end()
	}
	return dst
}

// newString returns a box with a copy of text, whose plan is p.
func (w *walker) newString(p *plan, text string) unsafe.Pointer {
	w.batch.spend(p.Size)
	text = w.copyString(text)
	s := &w.batch.slabs[p.ID%64]
	var dst unsafe.Pointer
	if len(text) <= maxShared {
		if dst = w.batch.take(s, p, 1); dst == nil {
			dst = w.takeNew(s, p, 1)
			s.useful = true
		}
	}
	if dst == nil {
		dst = unsafe.Pointer(new(string))
	}
	*(*string)(dst) = text
	return dst
}

// branch is duplicate in a tree pass, for a slice or a box. The n values at src take size bytes.
func (w *walker) branch(p *plan, src unsafe.Pointer, n int, size uintptr) unsafe.Pointer {
	alone := size > maxShared
	if p.bulk != nil && !alone {
		return w.copyData(src, size)
	}
	if w.batch.spend(size); p.bulk != nil {
		return p.bulk(src, size)
	}
	var dst unsafe.Pointer
	s, started, targets := &w.batch.slabs[p.ID%64], w.batch.number, w.batch.targets
	if !alone {
		if dst = w.batch.take(s, p, n); dst == nil {
			dst = w.takeNew(s, p, n)
		}
	}
	inSlab := dst != nil
	if !inSlab {
		dst = w.heap.New(&p.Type, n)
	}
	switch {
	case p.isString:
		for at := uintptr(0); at < size; at += p.Size {
			*(*string)(unsafe.Add(dst, at)) = w.copyString(*(*string)(unsafe.Add(src, at)))
		}
	case w.depth >= maxDepth || w.inKey:
		w.leaveTree()
	default:
		w.depth++
		for at := uintptr(0); at < size && w.Err == nil; at += p.Size {
			w.execute(p.ops, unsafe.Add(dst, at), unsafe.Add(src, at))
		}
		w.depth--
	}
	if p.pins {
		w.batch.end()
	}
	if w.batch.number == started && w.batch.targets == targets {
		s.useful = true
	} else if inSlab {
		own := w.heap.New(&p.Type, n)
		p.Move(own, dst, n)
		return own
	}
	return dst
}
