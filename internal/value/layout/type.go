package layout

import (
	"reflect"
	"sync/atomic"
	"unsafe"
)

// A Type holds what is worth working out once about a type's memory.
type Type struct {
	Go   reflect.Type
	Size uintptr
	ID   uint32 // small, and different for each call of Describe

	PointerFree bool // the garbage collector does not scan it
	IsError     bool // it implements error, and is not an interface
	IsInterface bool
	Direct      bool // in an interface it is the data word itself, with no box

	make         func(n int) unsafe.Pointer // nil if allocating takes reflection
	pointer      unsafe.Pointer             // the tag of *Go
	slicePointer unsafe.Pointer             // the tag of *[]Go
}

// The interface types that the copier and the codec treat specially.
var (
	ErrorType = reflect.TypeFor[error]()
	AnyType   = reflect.TypeFor[any]()
)

var described atomic.Uint32

// Describe returns the layout of t.
func Describe(t reflect.Type) Type {
	d := Type{Go: t, Size: t.Size(), ID: described.Add(1), PointerFree: PointerFree(t), IsInterface: t.Kind() == reflect.Interface}
	d.IsError = !d.IsInterface && t.Implements(ErrorType)
	d.Direct = !d.IsInterface && !d.PointerFree && d.Size == WordSize && WordsOf(reflect.Zero(t).Interface()).Data == nil
	d.pointer = Tag(reflect.PointerTo(t))
	d.chooseAllocator()
	return d
}

// PointerFree reports whether a t holds no pointer, not even a string's.
func PointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !PointerFree(f.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return t.Len() == 0 || PointerFree(t.Elem())
	default:
		return t.Kind() <= reflect.Complex128
	}
}

// A Part is a piece of a value: one pointer, or bytes with none.
type Part struct {
	Offset, Size uintptr
	Pointer      bool
}

// Parts returns the pieces of a t, in order and without its padding.
func Parts(t reflect.Type) []Part { return appendParts(nil, t, 0) }

func appendParts(parts []Part, t reflect.Type, at uintptr) []Part {
	switch kind := t.Kind(); {
	case t.Size() == 0:
	case kind == reflect.Struct:
		for f := range t.Fields() {
			parts = appendParts(parts, f.Type, at+f.Offset)
		}
	case PointerFree(t):
		parts = append(parts, Part{at, t.Size(), false})
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			parts = appendParts(parts, t.Elem(), at+i*t.Elem().Size())
		}
	case kind == reflect.Interface:
		parts = append(parts, Part{at, WordSize, true}, Part{at + WordSize, WordSize, true})
	case kind == reflect.String, kind == reflect.Slice:
		parts = append(parts, Part{at, WordSize, true}, Part{at + WordSize, t.Size() - WordSize, false})
	default:
		parts = append(parts, Part{at, WordSize, true})
	}
	return parts
}

// Element returns the address of the i'th value of this type after base.
func (t *Type) Element(base unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(base, uintptr(i)*t.Size)
}

// Zero clears the value at v.
func (t *Type) Zero(v unsafe.Pointer) { t.at(v).SetZero() }

// Move copies n values from src to dst, and clears them at src.
func (t *Type) Move(dst, src unsafe.Pointer, n int) {
	for i := range n {
		from := t.at(t.Element(src, i))
		t.at(t.Element(dst, i)).Set(from)
		from.SetZero()
	}
}

func (t *Type) at(v unsafe.Pointer) reflect.Value {
	return reflect.ValueOf(Interface{t.pointer, v}.Value()).Elem()
}

// Box returns the empty interface that has this type and the given data word.
func (t *Type) Box(data unsafe.Pointer) any { return Interface{Tag(t.Go), data}.Value() }
