package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// A func value points to a descriptor: the address of the code, followed by
// whatever the function captured. The first of these that applies decides how it
// crosses:
//
//  1. It captures nothing, or was given to Trust: as it is.
//  2. What it captures cannot be read (captures.go): refused.
//  3. It captures only what cannot change (fixed.go): as it is, or as a copy if
//     that has strings to copy.
//  4. It was given to Use, or is reached from a function that was: as a deep copy.
//  5. Refused.

// landmark is initialised and pointer-free, which puts it in the first section
// of package variables.
var landmark = [2]uintptr{1, 2}

// plainFuncs holds the descriptors of functions that capture nothing. They are
// constants, which the linker puts after the code and before the package variables.
// Unlike package image, this needs nothing private to the runtime, but it covers
// only the module that this package is in.
var plainFuncs = func() image.Range {
	plain, capturing := funcSamples(1)
	r := image.Range{Start: closure.Code(closure.Descriptor(plain)), End: uintptr(unsafe.Pointer(&landmark))}
	if r.End < r.Start || !r.Has(uintptr(closure.Descriptor(plain))) || r.Has(uintptr(closure.Descriptor(capturing))) {
		return image.Range{}
	}
	return r
}()

//go:noinline
func funcSamples(n int) (plain, capturing func() int) {
	return func() int { return 0 }, func() int { return n }
}

// isPlain is the quick test for a function that is nil or captures nothing.
func isPlain(fn unsafe.Pointer) bool { return plainFuncs.Has(uintptr(fn)) || fn == nil }

// A verdict is what there is to know about one func value.
type verdict struct {
	needs   needs // zero if the function crosses as it is
	mark    mark
	closure *closurePlan
	culprit *op // with needsUse, the first capture that can change
}

// A judging is what one verdict shares with those on the functions that it captures.
type judging struct {
	funcs  int         // how many more may be judged
	errors *errorGraph // the transfer's, if there is one
}

// judge decides on the function with the descriptor fn.
func (j *judging) judge(fn unsafe.Pointer) (v verdict) {
	if isPlain(fn) {
		return v
	}
	if v.closure = knownClosure(fn); v.closure == nil {
		if image.IsConstant(uintptr(fn)) {
			return v
		}
		if markOf(fn) == trusted {
			return verdict{mark: trusted}
		}
		v.closure = compileClosure(fn)
	}
	if v.closure.flat {
		return v
	}
	if v.needs, v.culprit = v.closure.needs(fn, j); v.needs != 0 {
		if v.mark = markOf(fn); v.mark == trusted {
			v.needs = 0
		}
	}
	return v
}

// nestedFuncs is the budget of one verdict. A transfer judges every function that
// it copies, so with this bound a chain of closures takes linear time.
const nestedFuncs = 8

func needsOf(fn unsafe.Pointer) needs {
	return (&judging{funcs: nestedFuncs}).judge(fn).needs
}

// Stateless reports whether every use of fn, a func, can share one copy of it.
func Stateless[F any](fn F) bool {
	d := closure.Descriptor(fn)
	return isPlain(d) || needsOf(d)&^(needsText|needsLocks) == 0
}

// CheckFunc returns nil if fn is [Stateless], and a *transfer.Error otherwise. It
// is for functions that are kept as they are, so [Use] does not help. F must be a
// func type.
func CheckFunc[F any](fn F) error {
	t := reflect.TypeFor[F]()
	if t.Kind() != reflect.Func {
		return rules.Publish(&rules.Refusal{Path: "value", Type: t, Reason: "it is not a function", Fix: "pass a func value"})
	}
	if Stateless(fn) {
		return nil
	}
	d := closure.Descriptor(fn)
	err := (&judging{funcs: nestedFuncs}).judge(d).refusal(t, d)
	err.Path, err.Fix = "function", fixWhereNotCopied
	return rules.Publish(err)
}

// copyFunc returns the copy of the function fn, of type t. The copy of one that
// was given to Use can be sent on in the same way, unless it is only to be called.
func (w *walker) copyFunc(t reflect.Type, fn unsafe.Pointer, onlyCalled bool) unsafe.Pointer {
	v := (&judging{nestedFuncs, &w.errors}).judge(fn)
	switch {
	case v.needs == 0, v.needs == needsText && w.recopy:
		return fn
	case v.needs&needsTrust != 0, v.needs&needsUse != 0 && v.mark != used && !w.inUse && !w.recopy:
		w.Fail(v.refusal(t, fn))
		return nil
	case v.mark != used:
		return w.reference(v.closure.plan, fn, walk.Single)
	}
	copied := w.copyUsed(v.closure.plan, fn)
	if w.Err == nil && !onlyCalled {
		setMark(copied, used)
	}
	return copied
}

// copyUsed copies a function that was given to Use, with all that it reaches.
func (w *walker) copyUsed(p *plan, fn unsafe.Pointer) unsafe.Pointer {
	if w.inUse {
		return w.reference(p, fn, walk.Single)
	}
	keep := len(w.queue)
	w.inUse = true
	copied := w.reference(p, fn, walk.Single)
	w.drain(keep)
	w.inUse = false
	if w.Err != nil && w.Err.Fix != "" {
		w.Err.Fix += fixInsteadOfUse
	}
	return copied
}

// A Closure describes a func value to code that sends it some other way.
type Closure struct {
	// Struct has the code, the captures and any type dictionary, in the closure's
	// own layout but with real types. The code and the dictionary are uintptrs. It
	// is nil if the function captures nothing.
	Struct           reflect.Type
	DictionaryOffset uintptr // zero if there is none
	Captures         []closure.Capture
	Used             bool
}

// InspectFunc describes the function fn, of type t. It refuses one whose captures
// cannot be read, or can change while neither fn nor a function that reaches it
// (inUse) was given to Use. It does not judge the functions that fn captures.
func InspectFunc(t reflect.Type, fn unsafe.Pointer, inUse bool) (Closure, *rules.Refusal) {
	if isPlain(fn) || image.IsConstant(uintptr(fn)) {
		return Closure{}, nil
	}
	v := verdict{mark: markOf(fn), closure: knownClosure(fn)}
	if v.closure == nil {
		v.closure = compileClosure(fn)
	}
	c := Closure{Used: v.mark == used}
	v.needs, v.culprit = v.closure.needs(fn, new(judging))
	if v.needs&needsTrust != 0 || v.needs&needsUse != 0 && !c.Used && !inUse {
		return c, v.refusal(t, fn)
	}
	c.Struct, c.DictionaryOffset, c.Captures = v.closure.plan.Go, v.closure.dictionaryOffset, v.closure.captures
	return c, nil
}

// ClosureOf is [InspectFunc] for the receiver, which has only the addresses of a
// closure's code and dictionary. It reports whether the captures can be read.
func ClosureOf(code, dictionary uintptr) (Closure, bool) {
	of := closuresOf(code)
	c := of.known(dictionary)
	if c == nil {
		c = of.compile(dictionary)
	}
	if c.plan == nil {
		return Closure{}, false
	}
	return Closure{Struct: c.plan.Go, DictionaryOffset: c.dictionaryOffset}, true
}
