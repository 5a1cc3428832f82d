package deepcopy

import (
	"errors"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// A Scope is the transfer in progress, as a copy method sees it. It is valid
// only on the method's goroutine, until the method returns.
type Scope struct{ w *walker }

func (s *Scope) walker() *walker {
	if s == nil || s.w == nil {
		panic("transfer: Scope used outside the TransferCopy call that received it; use transfer.Copy there")
	}
	return s.w
}

// A copyMethod is a TransferCopy method with its pointer types erased.
type copyMethod func(src, dst unsafe.Pointer, s *Scope) error

// copyMethodOf returns the copy method of t, whose treatment is rules.Method. Its
// last parameter is a *transfer.Scope, which is a Scope under another name.
func copyMethodOf(t reflect.Type) copyMethod {
	m, _ := reflect.PointerTo(t).MethodByName(rules.CopyMethodName)
	fn := layout.WordsOf(m.Func.Interface()).Data
	return *(*copyMethod)(unsafe.Pointer(&fn))
}

func (w *walker) callMethod(o *op, dst, src unsafe.Pointer) {
	// In a pass that an overlap has voided, the receiver can be met again as part
	// of another region, and so it can in a trial. A second call would deadlock on the receiver's lock.
	receiver := heldValue{o.self, src}
	if (w.Overlap || w.replace == replaceInTrial) && w.receivers[receiver] {
		return
	}
	walk.Put(&w.receivers, receiver, true)
	w.inScope(o.typ, func(s *Scope) error { return o.method(src, dst, s) })
	delete(w.receivers, receiver)
}

// methodsPerStack is how many copy methods may nest on one goroutine's stack.
const methodsPerStack = 1024

// inScope runs the copy code of type t, and refuses the transfer if it fails.
func (w *walker) inScope(t reflect.Type, code func(*Scope) error) {
	s := &Scope{w}
	defer func() { s.w = nil }()
	depth, inKey := w.depth, w.inKey
	w.depth, w.inKey = 0, false
	w.methods++

	var err error
	if w.methods%methodsPerStack == 0 {
		err = onFreshStack(func() error { return code(s) })
	} else {
		err = code(s)
	}

	w.methods--
	w.depth, w.inKey = depth, inKey
	if err != nil {
		w.Fail(&rules.Refusal{Type: t, Reason: "its TransferCopy method failed", Err: err})
	}
}

// onFreshStack runs fn on a new goroutine and waits for it, so that a chain of
// methods calling CopyIn never reaches the stack limit. A panic or Goexit in fn
// carries on in the caller.
func onFreshStack(fn func() error) error {
	var (
		err      error
		returned bool
		done     = make(chan any)
	)
	go func() {
		defer func() { done <- recover() }()
		err = fn()
		returned = true
	}()
	if panicked := <-done; panicked != nil {
		panic(panicked)
	}
	if !returned {
		runtime.Goexit()
	}
	return err
}

var errScopeFailed = errors.New("transfer: part of the value was refused; return this error from TransferCopy")

// CopyIn copies v as part of the transfer that s belongs to. After an error the
// transfer is refused, whatever the copy method returns.
func CopyIn[T any](s *Scope, v T) (T, error) {
	w, p := s.walker(), For[T]().plan
	if p.flat && w.Err == nil {
		return v, nil
	}
	r := &walk.Root[T]{Src: v}
	if w.Err == nil {
		keep := len(w.queue)
		w.fill(p, unsafe.Pointer(&r.Dst), unsafe.Pointer(&r.Src))
		w.drain(keep)
	}
	if w.Err != nil {
		var zero T
		return zero, errScopeFailed
	}
	return r.Dst, nil
}
