package rules

import (
	"reflect"
	"strings"
)

// A Type is as much of a Go type as the rules need. [Reflect] makes one at run
// time, and cloistervet makes them from go/types.
type Type interface {
	// Kind is the kind of the underlying type.
	Kind() reflect.Kind
	// PkgPath and Name are as in package reflect. Type arguments may be left out.
	PkgPath() string
	Name() string
	// Elem is the target of a pointer, or the element of an array.
	Elem() Type
	// Fields is empty unless the type is a struct.
	Fields() []Field
	// CopyMethod returns the signature, less the receiver, of the TransferCopy method
	// of a pointer to this named type. It returns nothing if there is none.
	CopyMethod() (params, results []Type)
	// Is reports whether the two types are identical.
	Is(Type) bool
	// Shared reports whether the type was given to transfer.ShareType.
	Shared() bool
}

// A Field is one field of a struct.
type Field struct {
	Name     string
	Type     Type
	Embedded bool
}

// A typeName names a declared type, with all of its instantiations.
type typeName struct{ pkgPath, name string }

func nameOf(t Type) typeName { return typeName{t.PkgPath(), BaseName(t.Name())} }

// BaseName returns the name of a type without its type arguments.
func BaseName(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return name
}

// Reflect returns t as the rules see it.
func Reflect(t reflect.Type) Type { return reflected{t} }

// Mentioned returns the *T of an atomic.Pointer[T] or a weak.Pointer[T]. Both
// begin with a field of type [0]*T, or else [Of] refuses them.
func Mentioned(t reflect.Type) reflect.Type { return t.Field(0).Type.Elem() }

type reflected struct{ t reflect.Type }

func (r reflected) Kind() reflect.Kind { return r.t.Kind() }
func (r reflected) PkgPath() string    { return r.t.PkgPath() }
func (r reflected) Name() string       { return r.t.Name() }
func (r reflected) Elem() Type         { return reflected{r.t.Elem()} }
func (r reflected) Is(other Type) bool { return other == Type(r) }

func (r reflected) Shared() bool {
	_, ok := sharedTypes.Load(r.t)
	return ok
}

func (r reflected) Fields() (fields []Field) {
	if r.t.Kind() == reflect.Struct {
		for f := range r.t.Fields() {
			fields = append(fields, Field{f.Name, reflected{f.Type}, f.Anonymous})
		}
	}
	return fields
}

func (r reflected) CopyMethod() (params, results []Type) {
	if r.t.Name() == "" {
		return nil, nil
	}
	// With a constant name, the linker can still drop the program's unused methods.
	m, ok := reflect.PointerTo(r.t).MethodByName(CopyMethodName)
	if !ok {
		return nil, nil
	}
	for in := range m.Type.Ins() {
		params = append(params, reflected{in})
	}
	for out := range m.Type.Outs() {
		results = append(results, reflected{out})
	}
	return params[1:], results
}
