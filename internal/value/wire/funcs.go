package wire

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// A function crosses to the same program if it would cross to a thread, and what it captures
// can be encoded. Trust does not help, since processes share nothing.

// How a func value begins.
const (
	funcNil     = iota
	funcPlain   // the place of its descriptor
	funcClosure // the places of its code and its dictionary, and a reference to its struct
	funcUsed    // the same, for one that was given to Use
)

var (
	contextType = reflect.TypeFor[context.Context]()

	funcInPlugin = rules.Reason{
		Why:     "the function is not part of the executable, so another process cannot find it",
		Instead: "send a name or data that selects the function on the other side",
	}
	runtimeHasher = rules.Reason{
		Why:     "it is a hash function of the Go runtime, which is seeded differently in each process, so a table's keys would not be found",
		Instead: "send the table's contents as plain Go values, and build it on the other side",
	}
	capturedContext = rules.Reason{
		Why:     "a context works only inside its process",
		Instead: "use the context that the task is called with",
	}
)

func putFunc(e *encoder, t *wireType, src unsafe.Pointer) {
	fn := layout.Load(src)
	if fn == nil {
		e.byte(funcNil)
		return
	}
	if !e.format.SameProgram {
		e.Refuse(t.Go, rules.Of(rules.Reflect(t.Go)).Local)
		return
	}
	c, refusal := deepcopy.InspectFunc(t.Go, fn, e.inUse)
	code := image.PlaceOf(closure.Code(fn))
	switch {
	case refusal != nil:
		refusal.Fix = "pass the data as the argument, or send a copy of it with transfer.Use; " +
			"transfer.Trust does not apply, since processes share no memory"
		e.Fail(refusal)
	case code == 0:
		e.Refuse(t.Go, &funcInPlugin)
	case isHasher(t.Go):
		e.Refuse(t.Go, &runtimeHasher)
	case c.Struct == nil:
		e.byte(funcPlain)
		e.placeOf(t, uintptr(fn))
	default:
		e.closure(t, fn, c)
	}
}

// isHasher reports whether t is the type of the functions that hash a Go map's keys, which libraries
// borrow for tables of their own.
func isHasher(t reflect.Type) bool {
	return t.NumIn() == 2 && t.In(0).Kind() == reflect.UnsafePointer && t.ConvertibleTo(reflect.TypeFor[func(unsafe.Pointer, uintptr) uintptr]())
}

func (e *encoder) placeOf(t *wireType, addr uintptr) {
	place := image.PlaceOf(addr)
	if e.count(int(place)); place == 0 && addr != 0 {
		e.Refuse(t.Go, &funcInPlugin)
	}
}

func (e *encoder) closure(t *wireType, fn unsafe.Pointer, c deepcopy.Closure) {
	if c.Used {
		e.byte(funcUsed)
	} else {
		e.byte(funcClosure)
	}
	e.placeOf(t, closure.Code(fn))
	e.placeOf(t, closure.Dictionary(fn, c.DictionaryOffset))
	for _, capture := range c.Captures {
		if capture.Type == contextType && layout.Load(unsafe.Add(fn, capture.Offset)) != nil {
			e.At = e.At.Then(".(captured context.Context)")
			e.Refuse(contextType, &capturedContext)
		}
	}
	outer := e.inUse
	e.inUse = outer || c.Used
	e.reference(plans.Of(c.Struct), fn, walk.Single)
	e.inUse = outer
}

// A receivedClosure has the sender's addresses in it until all of it has been read.
type receivedClosure struct {
	fn                                 unsafe.Pointer
	code, dictionary, dictionaryOffset uintptr
}

func getFunc(d *decoder, t *wireType, dst unsafe.Pointer) {
	kind := d.byte()
	if kind == funcNil {
		return
	}
	if !d.sameProgram {
		undecodable("a %v: %s", t.Go, rules.Of(rules.Reflect(t.Go)).Local.Why)
	}
	addr := d.place().Address()
	if kind == funcPlain {
		layout.Store(dst, image.Pointer(addr))
		return
	}
	dictionary := d.place().Address()
	c, ok := deepcopy.ClosureOf(addr, dictionary)
	if !ok {
		undecodable("a %v, since this process cannot read what it captures", t.Go)
	}
	fn := d.reference(d.byte(), plans.Of(c.Struct), 1)
	d.closures = append(d.closures, receivedClosure{fn, addr, dictionary, c.DictionaryOffset})
	if layout.Store(dst, fn); kind == funcUsed {
		deepcopy.Use(t.Box(fn))
	}
}

// linkClosures gives the closures that have been read this process's addresses.
func (d *decoder) linkClosures() {
	for _, c := range d.closures {
		if *(*uintptr)(c.fn) = c.code; c.dictionaryOffset != 0 {
			*(*uintptr)(unsafe.Add(c.fn, c.dictionaryOffset)) = c.dictionary
		}
	}
}
