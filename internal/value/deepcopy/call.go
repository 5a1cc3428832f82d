package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// A CallCopier copies a function of type F together with its argument. The copy of
// the function is for calling, or for Recopy: it cannot be sent on as a value.
type CallCopier[F, A any] struct{ arg Copier[A] }

// ForCall returns the CallCopier of the func type F and the argument type A.
func ForCall[F, A any]() CallCopier[F, A] { return CallCopier[F, A]{For[A]()} }

// Copy copies fn and arg as one transfer, as [Copier.Copy] does.
func (c CallCopier[F, A]) Copy(fn F, arg A) (F, A, *Receipt, error) {
	if d := closure.Descriptor(fn); !isPlain(d) {
		// A lock can only be part of an argument that has pointers.
		if n := needsOf(d); n != 0 && (n != needsLocks || !c.arg.plan.plain) {
			return c.copyBoth(d, arg, false)
		}
	}
	arg, receipt, err := c.arg.Copy(arg)
	return fn, arg, receipt, err
}

// Recopy is to Copy as [Copier.Recopy] is to [Copier.Copy].
func (c CallCopier[F, A]) Recopy(fn F, arg A) (F, A, *Receipt, error) {
	if d := closure.Descriptor(fn); !isPlain(d) {
		if n := needsOf(d) &^ needsText; n != 0 && (n != needsLocks || !c.arg.plan.plain) {
			return c.copyBoth(d, arg, true)
		}
	}
	arg, receipt, err := c.arg.Recopy(arg)
	return fn, arg, receipt, err
}

func (c CallCopier[F, A]) copyBoth(fn unsafe.Pointer, arg A, recopy bool) (F, A, *Receipt, error) {
	w := walkers.Get().(*walker)
	defer w.release()
	w.call = call{typ: reflect.TypeFor[F](), src: fn}
	arg, receipt, err := c.arg.current().copyWith(w, &arg, recopy)
	if err != nil {
		return *new(F), arg, nil, err
	}
	return *(*F)(unsafe.Pointer(&w.call.dst)), arg, receipt, nil
}

// A call is the function that a transfer copies before its root, if any.
type call struct {
	typ      reflect.Type
	src, dst unsafe.Pointer
}

func (w *walker) copyCall() {
	at := w.At
	if at != nil {
		w.At = new(walk.Step).Then("function")
	}
	w.call.dst = w.copyFunc(w.call.typ, w.call.src, true)
	w.At = at
}
