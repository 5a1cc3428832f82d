package rules

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// A library's private fields mean what the library's code takes them to mean, and
// the sender cannot change them. Two such meanings do not show in a type: a
// pointer that is compared with a package variable, and the capacity of a slice.

// Variables knows the package variables of one library.
type Variables struct {
	library string
	finder  image.Finder
	known   sync.Map // from an address that some package variable holds to its Role
}

var variables sync.Map // from a library to its *Variables

// Variables returns those of the library whose private field a leads to, or nil.
func (a Access) Variables() *Variables { return variablesOf(a.library) }

// VariablesFor returns those of the library that declares t, or nil.
func VariablesFor(t reflect.Type) *Variables { return variablesOf(Library(t.PkgPath())) }

func variablesOf(library string) *Variables {
	if library == "" {
		return nil
	}
	v, _ := variables.LoadOrStore(library, &Variables{library: library})
	return v.(*Variables)
}

// IsStd reports whether these are the standard library's variables.
func (v *Variables) IsStd() bool { return v.library == Std }

// A Role is what a pointer is to a library.
type Role uint8

const (
	// Data is any pointer that is not one of the others.
	Data Role = iota
	// Variable points to a package variable of the library, or is held by one.
	Variable
	// Marker is a Variable that the library compares pointers with.
	Marker
)

// RoleOf returns the role of p, which was found in one of the library's private fields.
func (v *Variables) RoleOf(p unsafe.Pointer) Role {
	if !v.finder.Held(p) {
		return Data
	}
	return v.roleOfHeld(p)
}

// IsMarker reports whether p, which points to one of the library's types from anywhere, is a Marker.
// A copy of one would mean something else to the library. v may be nil.
func (v *Variables) IsMarker(p unsafe.Pointer) bool {
	return v != nil && image.HeldEarly(p) && v.roleOfHeld(p) == Marker
}

func (v *Variables) roleOfHeld(p unsafe.Pointer) Role {
	role, ok := v.known.Load(uintptr(p))
	if !ok {
		role = v.judge(image.Mentions(p), image.IsVariable(p))
		v.known.Store(uintptr(p), role)
	}
	return role.(Role)
}

// judge tells the library's variables from the program's own, which may well hold
// one of the library's values. Only the library's own can be mentioned by its
// functions. Code inlined from it can mention either, and counts only if it
// compares with a target that the linker laid out, and that nobody else mentions.
func (v *Variables) judge(mentions []image.Mention, static bool) Role {
	all := len(mentions)
	mentions = slices.DeleteFunc(mentions, func(m image.Mention) bool { return Library(m.Package) != v.library })
	own := slices.ContainsFunc(mentions, func(m image.Mention) bool { return Library(m.Compiled) == v.library })
	compared := slices.ContainsFunc(mentions, func(m image.Mention) bool { return m.Compared })
	switch {
	case compared && (own || static && len(mentions) == all):
		return Marker
	case own:
		return Variable
	default:
		return Data
	}
}

// KeepsCapacity reports whether a slice that a leads to keeps its [Capacity].
func (a Access) KeepsCapacity() bool { return a.library != "" && !a.trimmed }

// Capacity returns the capacity for the copy of s, a library's private slice whose
// elements have the given size.
//
// A library can rely only on the capacity of a slice that it made. A window on
// somebody else's large array must not cost the whole array, and can be told from
// one: the allocator starts every large object on a page of its own. Nor is a vast
// capacity believed, since old code makes slices of C memory as (*[1<<30]T)(p)[:n].
func Capacity(s *layout.Slice, size uintptr) int {
	const largeObject, page, implausible = 32 << 10, 8 << 10, 64 << 20
	if spare := uintptr(s.Cap-s.Len) * size; spare <= largeObject || spare <= implausible && uintptr(s.Data)%page == 0 {
		return s.Cap
	}
	return s.Len
}
