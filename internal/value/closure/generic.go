package closure

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
)

// Generic code is compiled once for all type arguments of one "shape": the same
// underlying type, or any pointer. A closure made there describes its variables
// by their shapes, so go.shape.*uint8 may be any pointer and go.shape.int64 a
// time.Duration. It also holds a pointer to a constant dictionary, which lists,
// among other things, the real type of every variable that depends on a type
// argument. Only the debugger's information says which entry is which, so a
// variable's real type is known when just one entry fits its shape.

// DictionaryOffset returns the offset of the field that may hold a type
// dictionary in a closure with the given layout, or zero if there is none.
func DictionaryOffset(layout reflect.Type) uintptr {
	field, _ := dictionaryField(layout)
	return field.Offset
}

// dictionaryField finds the dictionary, which is last in a function literal and
// first in a method value.
func dictionaryField(layout reflect.Type) (reflect.StructField, bool) {
	for _, i := range []int{layout.NumField() - 1, 1} {
		field := layout.Field(i)
		if t := field.Type; t.Kind() == reflect.Pointer && t.Name() == "" && t.Elem().Name() == "" &&
			t.Elem().Kind() == reflect.Array && t.Elem().Elem() == reflect.TypeFor[uintptr]() {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

// Dictionary returns the address of the dictionary that the closure fn holds at
// offset, or zero if the field is a variable of the same type.
func Dictionary(fn unsafe.Pointer, offset uintptr) uintptr {
	if addr := *(*uintptr)(unsafe.Add(fn, offset)); offset != 0 && image.IsConstant(addr) {
		return addr
	}
	return 0
}

// A Capture is one variable in a closure's struct.
type Capture struct {
	Type   reflect.Type
	Offset uintptr
	// Hidden is set if Type is only a shape, and the real type may need other treatment.
	Hidden bool
}

// Captures lists what closures with the given layout and dictionary capture, by
// their real types where those can be told. It leaves out the dictionary.
func Captures(layout reflect.Type, dictionary uintptr) []Capture {
	var entries []uintptr
	skip, ok := dictionaryField(layout)
	if ok && dictionary != 0 {
		entries = unsafe.Slice((*uintptr)(image.Pointer(dictionary)), skip.Type.Elem().Len())
	}
	var captures []Capture
	for i := 1; i < layout.NumField(); i++ {
		field := layout.Field(i)
		if dictionary != 0 && field.Name == skip.Name {
			continue
		}
		c := Capture{Type: field.Type, Offset: field.Offset}
		if hasShape(c.Type) {
			if found := realTypes(c.Type, entries); len(found) == 1 {
				c.Type = found[0]
			} else {
				c.Hidden = hides(c.Type)
			}
		}
		captures = append(captures, c)
	}
	return captures
}

// String names the type as well as it is known.
func (c Capture) String() string {
	name := strings.ReplaceAll(c.Type.String(), shapePrefix+"*uint8", "<some pointer>")
	return strings.ReplaceAll(name, shapePrefix, "~")
}

const shapePrefix = "go.shape."

// hasShape reports whether t depends on a shape. It need not look inside a named
// type, whose name has its type arguments.
func hasShape(t reflect.Type) bool { return strings.Contains(t.String(), shapePrefix) }

// hides reports whether the types that t may stand for can differ in how they
// are copied. Numbers and strings cannot, and funcs and interfaces describe
// themselves.
func hides(t reflect.Type) bool {
	switch k := t.Kind(); {
	case !hasShape(t), t.Size() == 0:
		return false
	case k <= reflect.Complex128, k == reflect.String, k == reflect.Func, k == reflect.Interface:
		return false
	case t.Name() != "", k == reflect.Struct:
		return true
	case k == reflect.Map && hides(t.Key()):
		return true
	}
	return hides(t.Elem())
}

// realTypes returns the types in a dictionary that a field of type shaped may
// have, whether it holds the variable or points to it.
func realTypes(shaped reflect.Type, entries []uintptr) (found []reflect.Type) {
	add := func(t reflect.Type) {
		if !slices.Contains(found, t) {
			found = append(found, t)
		}
	}
	for _, entry := range entries {
		if t := entryFitting(shaped, entry); t != nil {
			add(t)
		}
		if shaped.Kind() == reflect.Pointer && shaped.Name() == "" {
			if t := entryFitting(shaped.Elem(), entry); t != nil {
				add(reflect.PointerTo(t))
			}
		}
	}
	return found
}

// entryFitting returns the type at entry, if it is a type and fits shaped. Other
// entries are code, dictionaries and method tables. None of those starts as a
// type does, with its size and the length of the part that has pointers.
func entryFitting(shaped reflect.Type, entry uintptr) reflect.Type {
	t := image.TypeAt(entry)
	if t == nil || shaped.Size() == 0 {
		return nil
	}
	if *(*[2]uintptr)(image.Pointer(entry)) != *(*[2]uintptr)(reflect.ValueOf(shaped).UnsafePointer()) || !fits(shaped, t) {
		return nil
	}
	return t
}

// fits reports whether shaped may stand for t. It must never say no in error,
// while a yes in error only makes the real type unknown.
func fits(shaped, t reflect.Type) bool {
	if !hasShape(shaped) {
		return shaped.String() == t.String() // a plugin may have its own descriptor
	}
	if shaped.Kind() != t.Kind() || shaped.Size() != t.Size() {
		return false
	}
	if !strings.HasPrefix(shaped.String(), shapePrefix) {
		a, _, _ := strings.Cut(shaped.Name(), "[")
		b, _, _ := strings.Cut(t.Name(), "[")
		if a != b {
			return false
		}
		if a != "" {
			return true // instances of one generic type, which may refer to itself
		}
	}
	switch shaped.Kind() {
	case reflect.Pointer:
		return shaped.String() == shapePrefix+"*uint8" || fits(shaped.Elem(), t.Elem())
	case reflect.Slice, reflect.Array, reflect.Chan:
		return fits(shaped.Elem(), t.Elem())
	case reflect.Map:
		return fits(shaped.Key(), t.Key()) && fits(shaped.Elem(), t.Elem())
	case reflect.Struct:
		if shaped.NumField() != t.NumField() {
			return false
		}
		for i := range t.NumField() {
			if a, b := shaped.Field(i), t.Field(i); a.Name != b.Name || !fits(a.Type, b.Type) {
				return false
			}
		}
	}
	return true
}
