package rules

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// VariableEqualTo returns the package variable that the t at v is a copy of, or nil. A sentinel that
// is declared as a struct gets a new box each time it is returned, and is == to its variable only
// while its pointers stay the same.
func VariableEqualTo(t reflect.Type, v unsafe.Pointer) unsafe.Pointer {
	parts := layout.Parts(t)
	for _, part := range parts {
		if !part.Pointer {
			continue
		}
		for _, word := range image.Holders(layout.Load(unsafe.Add(v, part.Offset))) {
			start := word - part.Offset
			differs := func(p layout.Part) bool {
				return !image.VariableEquals(start+p.Offset, unsafe.Add(v, p.Offset), p.Size)
			}
			if !slices.ContainsFunc(parts, differs) {
				return image.Pointer(start)
			}
		}
	}
	return nil
}

// Outline returns the bytes of the t at v, with 1 in place of each pointer that is not nil. It is
// what [FromVariable] needs in another process.
func Outline(t reflect.Type, v unsafe.Pointer) []byte {
	outline := make([]byte, t.Size())
	for _, part := range layout.Parts(t) {
		if at := unsafe.Add(v, part.Offset); !part.Pointer {
			layout.CopyBytes(unsafe.Pointer(&outline[part.Offset]), at, part.Size)
		} else if layout.Load(at) != nil {
			outline[part.Offset] = 1
		}
	}
	return outline
}

// FromVariable returns a new t with that outline and the pointers of the variable at v, or nil if
// the variable does not fit. The sender's value may only have happened to equal some variables of
// other types, so no more is taken from v than the words that are known to be pointers.
//
//go:norace
//go:nocheckptr
func FromVariable(t reflect.Type, outline []byte, v unsafe.Pointer) unsafe.Pointer {
	if uintptr(len(outline)) != t.Size() {
		return nil
	}
	box := reflect.New(t).UnsafePointer()
	for _, part := range layout.Parts(t) {
		to, want := unsafe.Add(box, part.Offset), unsafe.Pointer(&outline[part.Offset])
		if !part.Pointer {
			if !image.VariableEquals(uintptr(v)+part.Offset, want, part.Size) {
				return nil
			}
			layout.CopyBytes(to, want, part.Size)
		} else if outline[part.Offset] == 1 {
			pointer := *(*unsafe.Pointer)(unsafe.Add(v, part.Offset))
			if layout.Store(to, pointer); pointer == nil {
				return nil
			}
		}
	}
	return box
}
