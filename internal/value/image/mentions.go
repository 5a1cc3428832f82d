package image

import (
	"encoding/binary"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// A running program has no table of its variables' names. What tells whose a
// variable is, is the code that mentions its address. This file finds that code
// by the few instruction patterns that the compiler uses. A pattern that it
// misses makes a variable seem to be nobody's.

// A Mention is an instruction that uses a package variable.
type Mention struct {
	// Package is the one whose source has the instruction. Compiled is the one whose
	// function it is part of, which differs if it was inlined.
	Package, Compiled string
	// Compared says that the instruction tests a pointer against the one that was asked about. It
	// can miss a test that comes several instructions after the variable is read.
	Compared bool
}

// Mentions returns the uses of the variable at p, and of each variable that holds
// p. The first call reads all of the program's code, at about a millisecond a
// megabyte, and each call takes time in proportion to the number of uses in it.
func Mentions(p unsafe.Pointer) (mentions []Mention) {
	for m := firstModule(); m != nil; m = m.nextModule() {
		for _, u := range usesIn(m) {
			if !m.leadsTo(u.variable, uintptr(p)) {
				continue
			}
			if f := runtime.FuncForPC(u.pc); f != nil {
				compared := u.compared && u.address == (u.variable == uintptr(p))
				mentions = append(mentions, Mention{packageOf(f), packageOf(runtime.FuncForPC(f.Entry())), compared})
			}
		}
	}
	return mentions
}

// leadsTo reports whether a variable of m is at p, or is a pointer or an interface
// that holds p.
func (m *Module) leadsTo(variable, p uintptr) bool {
	const wordSize = unsafe.Sizeof(p)
	if variable == p || variable%wordSize != 0 {
		return variable == p
	}
	first, second := load(Pointer(variable)), variable+wordSize
	return first == p || m.constants.Has(first) && m.hasVariable(second) && load(Pointer(second)) == p
}

// packageOf returns the import path in a name such as a/b%2ev2.(*T[...]).M.
func packageOf(f *runtime.Func) string {
	name, _, _ := strings.Cut(f.Name(), "[")
	dir := strings.LastIndexByte(name, '/') + 1
	last, _, _ := strings.Cut(name[dir:], ".")
	return name[:dir] + strings.ReplaceAll(last, "%2e", ".")
}

type use struct {
	pc, variable uintptr
	address      bool // it takes the variable's address, and not its contents
	compared     bool // with something
}

var uses sync.Map // from *Module to a func() []use that scans it once

func usesIn(m *Module) []use {
	scan, _ := uses.LoadOrStore(m, sync.OnceValue(func() (found []use) {
		code := unsafe.Slice((*byte)(Pointer(m.Text.Start)), m.Text.End-m.Text.Start)
		add := func(u use) {
			if m.hasVariable(u.variable) {
				found = append(found, u)
			}
		}
		switch runtime.GOARCH {
		case "amd64":
			scanAMD64(code, m.Text.Start, add)
		case "arm64":
			scanARM64(code, m.Text.Start, add)
		}
		return found
	}))
	return scan.(func() []use)()
}

// scanAMD64 finds 64-bit MOV, LEA and CMP instructions with a RIP-relative operand:
// a REX prefix, the opcode, a ModRM byte, and a 32-bit displacement.
func scanAMD64(code []byte, start uintptr, add func(use)) {
	const length, store, fetch, address = 7, 0x89, 0x8B, 0x8D
	isCompare := func(b []byte) bool { return b[0]&0xF8 == 0x48 && b[1]&^2 == 0x39 }
	for i := 0; i+length+3 <= len(code); i++ {
		b := code[i : i+length+3]
		if b[2]&0xC7 != 0x05 || b[0]&0xF8 != 0x48 || b[1] != store && b[1] != fetch && b[1] != address && !isCompare(b) {
			continue
		}
		pc, next, register := start+uintptr(i), b[length:], b[2]>>3&7
		thenCompared := b[1] != store && isCompare(next) && (next[2]>>3&7 == register || next[2]&0xC7 == 0xC0|register)
		add(use{pc, pc + length + uintptr(int32(binary.LittleEndian.Uint32(b[3:]))), b[1] == address, isCompare(b) || thenCompared})
	}
}

// scanARM64 finds an ADRP, which makes the address of a page, followed by an ADD or
// a 64-bit load or store that adds the rest.
func scanARM64(code []byte, start uintptr, add func(use)) {
	const lookahead = 5 // instructions, from the ADRP to the last that may compare
	for i := 0; i+4*lookahead <= len(code); i += 4 {
		word := func(n int) uint32 { return binary.LittleEndian.Uint32(code[i+4*n:]) }
		adrp, next := word(0), word(1)
		if adrp&0x9F000000 != 0x90000000 || next>>5&31 != adrp&31 {
			continue
		}
		offset := uintptr(next >> 10 & 0xFFF)
		if next&0xFF800000 == 0xF9000000 { // LDR or STR
			offset *= 8
		} else if next&0xFFC00000 != 0x91000000 { // ADD
			continue
		}
		pages := int32(adrp>>5<<13|adrp>>29&3<<11) >> 11
		u := use{pc: start + uintptr(i), address: next&0xFFC00000 == 0x91000000}
		u.variable = u.pc&^0xFFF + uintptr(pages)<<12 + offset
		for n := 2; n < lookahead; n++ {
			cmp := word(n)
			u.compared = u.compared || cmp&0xFFE0FC1F == 0xEB00001F && (cmp>>5&31 == next&31 || cmp>>16&31 == next&31)
		}
		add(u)
	}
}
