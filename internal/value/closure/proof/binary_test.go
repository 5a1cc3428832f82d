package proof

import (
	"debug/dwarf"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/image"
)

// An executable is a program's file, laid out as it would be in memory. It is a
// site.Program.
type executable struct {
	sections []section
	symbols  map[string]uintptr
	names    map[uintptr]string // of functions
	text     image.Range
	dwarf    *dwarf.Data
}

type section struct {
	addr uintptr
	data []byte
}

func open(t *testing.T, path, goos string) *executable {
	x := &executable{symbols: map[string]uintptr{}, names: map[uintptr]string{}}
	switch goos {
	case "darwin":
		x.readMachO(t, path)
	case "windows":
		x.readPE(t, path)
	default:
		x.readELF(t, path)
	}
	x.text = image.Range{Start: x.symbols["runtime.text"], End: x.symbols["runtime.etext"]}
	require.NotZero(t, x.text.Start)
	return x
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (x *executable) addSymbol(name string, addr uint64) {
	x.symbols[name] = uintptr(addr)
	if name != "runtime.text" {
		x.names[uintptr(addr)] = strings.TrimSuffix(name, ".abi0")
	}
}

func (x *executable) readELF(t *testing.T, path string) {
	f := must(elf.Open(path))
	defer func() { require.NoError(t, f.Close()) }()
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Type != elf.SHT_NOBITS {
			x.sections = append(x.sections, section{uintptr(s.Addr), must(s.Data())})
		}
	}
	for _, s := range f.Sections {
		if s.Type != elf.SHT_RELA { //nolint:misspell // the name that ELF gives it
			continue
		}
		for data := must(s.Data()); len(data) > 0; data = data[24:] {
			kind := binary.LittleEndian.Uint32(data[8:])
			if kind == uint32(elf.R_X86_64_RELATIVE) || kind == uint32(elf.R_AARCH64_RELATIVE) {
				copy(x.Code(uintptr(binary.LittleEndian.Uint64(data)), 8), data[16:24])
			}
		}
	}
	for _, s := range must(f.Symbols()) {
		x.addSymbol(s.Name, s.Value)
	}
	x.dwarf = must(f.DWARF())
}

func (x *executable) readMachO(t *testing.T, path string) {
	const zeroFill = 1
	f := must(macho.Open(path))
	defer func() { require.NoError(t, f.Close()) }()
	for _, s := range f.Sections {
		if s.Seg != "__DWARF" && s.Flags&0xff != zeroFill {
			x.sections = append(x.sections, section{uintptr(s.Addr), must(s.Data())})
		}
	}
	for _, s := range f.Symtab.Syms {
		x.addSymbol(strings.TrimPrefix(s.Name, "_"), s.Value)
	}
	x.dwarf = must(f.DWARF())
}

func (x *executable) readPE(t *testing.T, path string) {
	f := must(pe.Open(path))
	defer func() { require.NoError(t, f.Close()) }()
	base := f.OptionalHeader.(*pe.OptionalHeader64).ImageBase
	for _, s := range f.Sections {
		x.sections = append(x.sections, section{uintptr(base) + uintptr(s.VirtualAddress), must(s.Data())})
	}
	for _, s := range f.Symbols {
		if s.SectionNumber > 0 {
			x.addSymbol(s.Name, base+uint64(f.Sections[s.SectionNumber-1].VirtualAddress)+uint64(s.Value))
		}
	}
	x.dwarf = must(f.DWARF())
}

func (x *executable) Code(addr uintptr, n int) []byte {
	for _, s := range x.sections {
		if at := addr - s.addr; at < uintptr(len(s.data)) {
			return s.data[at:min(int(at)+n, len(s.data))]
		}
	}
	return nil
}

// Word serves only plugins, which are tested by running one.
func (x *executable) Word(uintptr) uintptr { return 0 }

func (x *executable) FuncName(addr uintptr) string { return x.names[addr] }

func (x *executable) word(addr uintptr) uintptr {
	if b := x.Code(addr, 8); len(b) == 8 {
		return uintptr(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// A field is one of a closure's captures, as its type descriptor has it.
type field struct{ typ, offset, size uintptr }

// closureFields reads the descriptor at addr, an internal/abi.StructType, and
// returns nil unless it is a closure's.
func (x *executable) closureFields(addr uintptr) (fields []field) {
	const kindAt, kindStruct, fieldsAt, fieldSize = 23, 25, 56, 24
	if addr < x.symbols["runtime.types"] || addr >= x.symbols["runtime.etypes"] {
		return nil
	}
	first, n := x.word(addr+fieldsAt), x.word(addr+fieldsAt+8)
	if kind := x.Code(addr+kindAt, 1); len(kind) == 0 || kind[0]&31 != kindStruct || n < 2 || x.name(x.word(first)) != "F" {
		return nil
	}
	if second := x.name(x.word(first + fieldSize)); second != "X0" && second != "R" {
		return nil
	}
	for at := first + fieldSize; at < first+n*fieldSize; at += fieldSize {
		typ := x.word(at + 8)
		fields = append(fields, field{typ: typ, offset: x.word(at + 16), size: x.word(typ)})
	}
	return fields
}

// name reads an internal/abi.Name: flags, a length and the text.
func (x *executable) name(addr uintptr) string {
	length, n := binary.Uvarint(x.Code(addr+1, 4))
	return string(x.Code(addr+1+uintptr(max(n, 0)), int(length)))
}

// typeName returns the name of the type at addr, which may start with a spare *.
func (x *executable) typeName(addr uintptr) string {
	const nameAt = 40
	return x.name(x.symbols["runtime.types"] + uintptr(binary.LittleEndian.Uint32(x.Code(addr+nameAt, 4))))
}
