package image

import (
	"slices"
	"unsafe"
)

// A Ref names a pointer by a package variable of the executable, so that another process
// of it can find its own counterpart.
type Ref struct {
	Place Place
	// Held says that the word at Place holds the pointer. If not, the pointer is the
	// address of Place.
	Held bool
	// Tag is the constant that the word before a held pointer refers to, if any. In an
	// interface that word gives the pointer's type, which may differ between processes.
	Tag Place
}

// Refs returns the names of p, for which [Finder.Held] has returned true.
func Refs(p unsafe.Pointer) (refs []Ref) {
	if IsVariable(p) {
		refs = append(refs, Ref{Place: PlaceOf(uintptr(p))})
	} else {
		for _, word := range currentIndex().set[uintptr(p)] {
			if load(word) == uintptr(p) {
				refs = append(refs, Ref{PlaceOf(uintptr(word)), true, tagBefore(uintptr(word))})
			}
		}
	}
	return slices.DeleteFunc(refs, func(r Ref) bool { return r.Place == 0 })
}

// Pointer returns this process's pointer for r. It is nil if the variable has not been set
// here, or has been set to something of another type.
func (r Ref) Pointer() unsafe.Pointer {
	switch addr := r.Place.Address(); {
	case addr == 0 || !firstModule().hasVariable(addr):
		return nil
	case !r.Held:
		return Pointer(addr)
	case tagBefore(addr) != r.Tag:
		return nil
	default:
		return loadPointer(Pointer(addr))
	}
}

func tagBefore(word uintptr) Place {
	before := word - unsafe.Sizeof(word)
	if m := ModuleOf(word); m.hasVariable(before) {
		if tag := load(Pointer(before)); m.constants.Has(tag) {
			return PlaceOf(tag)
		}
	}
	return 0
}

//go:norace
func loadPointer(p unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(p) }

// IsPreset reports whether p points into a package variable of the executable whose contents
// the linker laid out, so that every process starts with the same.
func IsPreset(p unsafe.Pointer) bool {
	m := firstModule()
	return m != nil && (m.variables[0].Has(uintptr(p)) || m.variables[2].Has(uintptr(p)))
}
