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
