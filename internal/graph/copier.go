package graph

import (
	"reflect"
	"unsafe"
)

// A Copier copies values of type T. It is safe for concurrent use. Get one
// from [For]: the zero Copier is not usable.
type Copier[T any] struct{ plan *plan }

// For returns the Copier of T. The first call for a type compiles its plan;
// later ones take no lock and allocate nothing.
func For[T any]() Copier[T] { return Copier[T]{planOf(reflect.TypeFor[T]())} }

// Flat reports whether plain assignment is a full copy of a T.
func (c Copier[T]) Flat() bool { return c.plan.flat }

// Copy returns a deep copy of v, made as one transfer. The Receipt is nil
// unless something moved. An error is always an [*Error]; it comes with the
// zero T, and means that nothing changed.
func (c Copier[T]) Copy(v T) (T, *Receipt, error) {
	if c.plan.flat {
		return v, nil, nil
	}
	return c.copyDeep(&v)
}

// A root holds the two ends of a transfer on the heap, where their addresses
// are stable. Walkers keep recent ones for reuse.
type root[T any] struct{ src, dst T }

func (c Copier[T]) copyDeep(v *T) (T, *Receipt, error) {
	p := c.plan
	if p.epoch != epoch.Load() {
		p = For[T]().plan
	}
	if out := *v; copyLone(p, unsafe.Pointer(&out)) {
		return out, nil, nil
	}

	w := walkers.Get().(*walker)
	defer w.release()
	slot := &w.roots[p.id%uint32(len(w.roots))]
	r, ok := (*slot).(*root[T])
	if !ok {
		r = new(root[T])
	}
	*slot = nil // a copy method that panics must not leave the value pinned
	r.src = *v
	receipt, err := w.transfer(p, unsafe.Pointer(&r.dst), unsafe.Pointer(&r.src))
	var out T
	if err == nil {
		out = r.dst
	}
	*r = root[T]{}
	*slot = r
	return out, receipt, err
}

// copyLone replaces the value at v by its copy if that takes no identity table,
// and reports whether it did.
func copyLone(p *plan, v unsafe.Pointer) bool {
	if len(p.ops) != 1 || p.ops[0].offset != 0 {
		return false
	}
	switch o := &p.ops[0]; o.kind {
	case opInterface:
		held := *(*ifaceWords)(v)
		return held.tag == nil || dynamicPlan(o.typ, held).asIs
	case opPointer:
		target := (*unsafe.Pointer)(v)
		if *target != nil && o.elem.bulk != nil {
			*target = o.elem.bulk(*target, o.elem.size)
			return true
		}
		return *target == nil
	case opSlice:
		s := (*sliceWords)(v)
		if s.data != nil && o.elem.bulk != nil {
			s.data, s.cap = o.elem.bulk(s.data, o.elem.size*uintptr(s.len)), s.len
			return true
		}
		return s.data == nil
	default:
		return false
	}
}
