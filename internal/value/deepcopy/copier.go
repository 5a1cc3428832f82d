package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// A Copier copies values of type T. It is safe for concurrent use. Get one
// from [For]: the zero Copier is not usable.
type Copier[T any] struct{ plan *plan }

// For returns the Copier of T. The first call for a type compiles its plan;
// later ones take no lock and allocate nothing.
func For[T any]() Copier[T] { return Copier[T]{plans.Of(reflect.TypeFor[T]())} }

// Flat reports whether plain assignment is a full copy of a T. It is not if T holds
// a string.
func (c Copier[T]) Flat() bool { return c.plan.flat }

// Copy returns a deep copy of v, made as one transfer. The Receipt is nil
// unless something moved. An error is always a *transfer.Error; it comes with
// the zero T, and means that nothing changed.
func (c Copier[T]) Copy(v T) (T, *Receipt, error) {
	if c.plan.flat {
		return v, nil, nil
	}
	return c.copyDeep(&v, false)
}

// Recopy is Copy for a value that Cloister has already copied and has kept to
// itself since. Its strings are not copied again, and its closures cross again.
func (c Copier[T]) Recopy(v T) (T, *Receipt, error) {
	if c.plan.settled {
		return v, nil, nil
	}
	return c.copyDeep(&v, true)
}

func (c Copier[T]) copyDeep(v *T, recopy bool) (T, *Receipt, error) {
	c = c.current()
	if out := *v; copyLone(c.plan, unsafe.Pointer(&out)) {
		return out, nil, nil
	}
	w := walkers.Get().(*walker)
	defer w.release()
	return c.copyWith(w, v, recopy)
}

// current returns c, or a new Copier if the rules have changed since it was made.
func (c Copier[T]) current() Copier[T] {
	if c.plan.epoch != rules.Epoch() {
		return For[T]()
	}
	return c
}

func (c Copier[T]) copyWith(w *walker, v *T, recopy bool) (T, *Receipt, error) {
	p := c.plan
	w.recopy = recopy
	r := walk.TakeRoot[T](&w.State, &p.Type)
	r.Src = *v
	receipt, err := w.transfer(p, unsafe.Pointer(&r.Dst), unsafe.Pointer(&r.Src))
	var out T
	if err == nil {
		out = r.Dst
	}
	r.Return(&w.State, &p.Type)
	return out, receipt, err
}

// copyLone replaces the value at v by its copy if that takes no identity table,
// and reports whether it did.
func copyLone(p *plan, v unsafe.Pointer) bool {
	if p.strings != nil {
		return p.copyLoneStrings(v)
	}
	if len(p.ops) != 1 || p.ops[0].offset != 0 {
		return false
	}
	switch o := &p.ops[0]; o.kind {
	case opInterface:
		held := *(*layout.Interface)(v)
		return held.Tag == nil || plans.Held(o.typ, held).asIs
	case opFunc:
		return needsOf(layout.Load(v)) == 0
	case opPointer:
		target := (*unsafe.Pointer)(v)
		if *target != nil && o.elem.bulk != nil && !o.elem.library.IsMarker(*target) {
			*target = o.elem.bulk(*target, o.elem.Size)
			return true
		}
		return *target == nil
	case opSlice:
		s := (*layout.Slice)(v)
		if s.Data != nil && o.elem.bulk != nil {
			s.Data, s.Cap = o.elem.bulk(s.Data, o.elem.Size*uintptr(s.Len)), s.Len
			return true
		}
		return s.Data == nil
	default:
		return false
	}
}
