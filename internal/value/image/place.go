package image

import (
	"encoding/binary"
	"hash/fnv"
	"reflect"
	"unsafe"
)

// A Place names something in the executable by its distance from the start. It means the
// same in every process with the same [Identity], wherever that was loaded. Zero is no
// place.
type Place uint64

// PlaceOf returns the place of addr, or zero if it is not in the executable. A plugin
// has no places, since another process may not have loaded it.
func PlaceOf(addr uintptr) Place {
	if m := firstModule(); m != nil && m.extent.Has(addr) {
		return Place(addr - m.extent.Start + 1)
	}
	return 0
}

// Address is the inverse of [PlaceOf]. It returns zero for a place past the end.
func (p Place) Address() uintptr {
	if m := firstModule(); m != nil && m.extent.Has(m.extent.Start+uintptr(p)-1) {
		return m.extent.Start + uintptr(p) - 1
	}
	return 0
}

// PlaceOfType returns the place of t's descriptor, or zero if t belongs to a plugin or
// was made by package reflect.
func PlaceOfType(t reflect.Type) Place { return PlaceOf(reflect.ValueOf(t).Pointer()) }

// Type returns the type at p, which must come from [PlaceOfType]. It returns nil if p
// is not among the types at all.
func (p Place) Type() reflect.Type { return TypeAt(p.Address()) }

// TypeAt returns the type whose descriptor is at addr, or nil if addr is not among
// the types of any module.
func TypeAt(addr uintptr) reflect.Type {
	if m := ModuleOf(addr); m == nil || !m.Types.Has(addr) {
		return nil
	}
	var v any
	*(*unsafe.Pointer)(unsafe.Pointer(&v)) = Pointer(addr)
	return reflect.TypeOf(v)
}

// Identity tells executables apart. It is a hash of where their sections lie, and of the
// start of their code, which is where the linker puts the build id in formats that have no
// other room for it. It is zero if the program cannot be described.
func Identity() uint64 {
	m := firstModule()
	if m == nil {
		return 0
	}
	var summary []byte
	for _, r := range append([]Range{m.Text, m.Types, m.constants}, m.variables[:]...) {
		summary = binary.AppendUvarint(summary, uint64(r.Start-m.extent.Start))
		summary = binary.AppendUvarint(summary, uint64(r.End-r.Start))
	}
	const buildIDSize = 128
	hash := fnv.New64a()
	_, _ = hash.Write(summary) // cannot fail
	_, _ = hash.Write(unsafe.Slice((*byte)(Pointer(m.Text.Start)), buildIDSize))
	return hash.Sum64()
}
