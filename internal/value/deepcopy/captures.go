package deepcopy

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// A closurePlan describes how to copy the closures that have one code address and,
// in generic code, one type dictionary.
type closurePlan struct {
	plan     *plan // of the closure's struct; nil if unreadable is set
	captures []closure.Capture
	epoch    uint32
	flat     bool // all of them cross as they are

	// unreadable says why the captures cannot be copied, after the function's name.
	unreadable       string
	dictionaryOffset uintptr
}

// closuresOfCode holds the plans for one code address.
type closuresOfCode struct {
	layout           reflect.Type
	err              error
	dictionaryOffset uintptr
	only             atomic.Pointer[closurePlan] // with no dictionary
	byDictionary     addressMap[closurePlan]
}

var closures addressMap[closuresOfCode]

// An addressMap is read without a lock, and replaced by each write.
type addressMap[V any] struct {
	current atomic.Pointer[map[uintptr]*V]
}

func (m *addressMap[V]) get(address uintptr) *V {
	if current := m.current.Load(); current != nil {
		return (*current)[address]
	}
	return nil
}

func (m *addressMap[V]) put(address uintptr, v *V) {
	for {
		old, next := m.current.Load(), map[uintptr]*V{}
		if old != nil {
			next = maps.Clone(*old)
		}
		if next[address] = v; m.current.CompareAndSwap(old, &next) {
			return
		}
	}
}

// knownClosure returns the plan for fn, or nil if it has to be compiled.
func knownClosure(fn unsafe.Pointer) *closurePlan {
	of := closures.get(closure.Code(fn))
	if of == nil {
		return nil
	}
	if of.dictionaryOffset == 0 {
		return of.known(0)
	}
	return of.known(closure.Dictionary(fn, of.dictionaryOffset))
}

func (of *closuresOfCode) known(dictionary uintptr) *closurePlan {
	c := of.only.Load()
	if dictionary != 0 {
		c = of.byDictionary.get(dictionary)
	}
	if c == nil || c.epoch != rules.Epoch() {
		return nil
	}
	return c
}

func compileClosure(fn unsafe.Pointer) *closurePlan {
	of := closuresOf(closure.Code(fn))
	return of.compile(closure.Dictionary(fn, of.dictionaryOffset))
}

func closuresOf(code uintptr) *closuresOfCode {
	of := closures.get(code)
	if of == nil {
		of = new(closuresOfCode)
		if of.layout, of.err = closure.Layout(code); of.err == nil {
			of.dictionaryOffset = closure.DictionaryOffset(of.layout)
		}
		closures.put(code, of)
	}
	return of
}

func (of *closuresOfCode) compile(dictionary uintptr) *closurePlan {
	c := &closurePlan{epoch: rules.Epoch()}
	if of.err != nil {
		c.unreadable = "may capture variables, and they cannot be read: " + of.err.Error()
	} else {
		if dictionary != 0 {
			c.dictionaryOffset = of.dictionaryOffset
		}
		c.build(of.layout, closure.Captures(of.layout, dictionary))
	}
	if dictionary == 0 {
		of.only.Store(c)
	} else {
		of.byDictionary.put(dictionary, c)
	}
	return c
}

// CapturedTag is on the fields of [Closure.Struct].
const CapturedTag reflect.StructTag = `cloister:"captured"`

// build makes the plan of a struct that is laid out as the closure is.
func (c *closurePlan) build(layout reflect.Type, captures []closure.Capture) {
	c.captures = captures
	fields := make([]reflect.StructField, layout.NumField())
	rest := captures
	for i := range fields {
		// The code and the dictionary are part of the program, and need no collecting.
		fields[i] = reflect.StructField{Name: "X" + strconv.Itoa(i), Type: reflect.TypeFor[uintptr](), Tag: CapturedTag}
		if f := layout.Field(i); i == 0 || f.Offset == c.dictionaryOffset && f.Type.Size() > 0 {
			continue
		}
		if rest[0].Hidden {
			c.unreadable = fmt.Sprintf("is made in generic code, which hides the real type of the %v that it captures", rest[0])
			return
		}
		fields[i].Type, rest = capturedAs(rest[0].Type), rest[1:]
	}
	t := reflect.StructOf(fields)
	for i := range fields {
		if t.Field(i).Offset != layout.Field(i).Offset || t.Size() != layout.Size() {
			c.unreadable = "captures variables that are not laid out as expected"
			return
		}
	}
	p := plans.Of(t)
	c.plan, c.flat = &plan{Type: p.Type, ops: slices.Clone(p.ops), epoch: p.epoch, flat: p.flat}, p.flat
	for i := range c.plan.ops {
		if o := &c.plan.ops[i]; !o.assigns() {
			o.path = fmt.Sprintf(".(captured %v)%s", c.captureOf(o), afterFirstField(o.path))
		}
	}
}

func afterFirstField(path string) string {
	if i := strings.LastIndex(path, ")"); i >= 0 {
		return path[i+1:]
	}
	return strings.TrimLeft(strings.TrimPrefix(path, ".X"), "0123456789")
}

// captureOf returns the variable of which o copies a part.
func (c *closurePlan) captureOf(o *op) closure.Capture {
	for _, capture := range c.captures {
		if o.offset-capture.Offset < capture.Type.Size() || o.size == 0 && o.offset == capture.Offset {
			return capture
		}
	}
	return c.captures[len(c.captures)-1]
}

// capturedAs returns the type as which a captured t is copied. A context in data is
// refused, since it should be the call's own, but a closure may keep the one that
// is in scope, as it would in a go statement.
func capturedAs(t reflect.Type) reflect.Type {
	switch t {
	case reflect.TypeFor[context.Context]():
		return reflect.TypeFor[sharedContext]()
	case reflect.TypeFor[*context.Context]():
		return reflect.TypeFor[*sharedContext]()
	default:
		return t
	}
}

// A sharedContext has the words of an interface, and crosses as it is.
type sharedContext struct {
	_ uintptr
	_ *struct{ _ rules.Handle }
}
