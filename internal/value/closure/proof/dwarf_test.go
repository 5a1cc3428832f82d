package proof

import (
	"debug/dwarf"
	"strings"
)

const (
	attrRuntimeType   dwarf.Attr = 0x2904
	attrClosureOffset dwarf.Attr = 0x2907
)

// A variable is one of a closure's captures, as the debugger sees it.
type variable struct {
	name string
	// forms holds the fields that the variable may be. One named &v has two: the
	// closure points to v, or holds v and uses it in place.
	forms []field
}

// capturedVariables returns the captures of every closure, by its code. Variables
// that the optimiser has removed may be missing.
func (x *executable) capturedVariables() map[uintptr][]variable {
	captures := map[uintptr][]variable{}
	var code uintptr
	entries := x.dwarf.Reader()
	for e := must(entries.Next()); e != nil; e = must(entries.Next()) {
		if e.Tag == dwarf.TagSubprogram {
			low, _ := e.Val(dwarf.AttrLowpc).(uint64)
			code = uintptr(low)
		}
		if offset, ok := e.Val(attrClosureOffset).(int64); ok && code != 0 {
			v, typ := variable{name: e.Val(dwarf.AttrName).(string)}, typeOf(e)
			v.forms = append(v.forms, x.field(typ, offset))
			if strings.HasPrefix(v.name, "&") && typeOf(x.entry(typ)) != 0 {
				v.forms = append(v.forms, x.field(typeOf(x.entry(typ)), offset))
			}
			captures[code] = append(captures[code], v)
		}
	}
	return captures
}

func typeOf(e *dwarf.Entry) dwarf.Offset {
	typ, _ := e.Val(dwarf.AttrType).(dwarf.Offset)
	return typ
}

// entry returns the definition of a type, behind any other names for it.
func (x *executable) entry(typ dwarf.Offset) *dwarf.Entry {
	entries := x.dwarf.Reader()
	entries.Seek(typ)
	e := must(entries.Next())
	if e.Tag == dwarf.TagTypedef && e.Val(attrRuntimeType) == nil {
		return x.entry(typeOf(e))
	}
	return e
}

// field describes a field of the given type. Its descriptor is zero if the linker
// names none.
func (x *executable) field(typ dwarf.Offset, offset int64) field {
	f := field{offset: uintptr(offset), size: uintptr(must(x.dwarf.Type(typ)).Size())}
	if at, _ := x.entry(typ).Val(attrRuntimeType).(uint64); at != 0 {
		f.typ = x.symbols["runtime.types"] + uintptr(at)
	}
	return f
}
