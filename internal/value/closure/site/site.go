// Package site finds the place in machine code where a closure is made, and so
// the type of the closure's struct.
//
// No table leads from a closure's code to that type. But the compiler makes
// every closure that escapes in the same three steps:
//
//	load the address of the type
//	call the allocator
//	store the address of the code in the first word of the new object
//
// A search looks for an instruction that loads the address of the code. That
// proves nothing yet: the closure may be on the stack, and the type just before
// it another closure's. So the search then runs the instructions from each
// earlier address onwards, in a model of the registers and the stack, and accepts
// a type only if the very object allocated with it receives the code's address.
//
// The package reads bytes and nothing else, so it works as well on a file built
// for another system as on the running program.
package site

import "github.com/cloister-go/cloister/internal/value/image"

// A Program gives access to a linked program.
type Program interface {
	// Code returns the n bytes at addr, or as many of them as exist.
	Code(addr uintptr, n int) []byte
	// Word returns the word at addr if it cannot change, and otherwise zero.
	Word(addr uintptr) uintptr
	// FuncName returns the name of the function that starts at addr, or "".
	FuncName(addr uintptr) string
}

// An Arch is an instruction set, with Go's conventions for it.
type Arch struct {
	// addresses calls yield for each place in code that looks like an instruction
	// loading an address. With indirect, that includes loads from a table.
	addresses func(code []byte, pc uintptr, indirect bool, yield func(ref reference) bool)
	// decode returns the effects and the length of the first instruction in code.
	// The length is zero if the instruction is not one that the model knows.
	decode func(code []byte, pc uintptr) ([]effect, int)

	stackPointer register
	arguments    [2]register // the first is also the result
}

// Archs holds the instruction sets that can be searched, by GOARCH.
var Archs = map[string]*Arch{"amd64": &amd64, "arm64": &arm64}

// A reference is an instruction that loads an address.
type reference struct {
	pc       uintptr
	target   uintptr
	indirect bool // the address is the word at target
}

// A Module is the code of one executable or plugin.
type Module struct {
	Arch    *Arch
	Program Program
	Text    image.Range
	// Dynamic is set for a plugin, whose code takes addresses from a table.
	Dynamic bool
}

// A Site is a place where a closure is made on the heap.
type Site struct {
	PC   uintptr // of the instruction that loads the type
	Type uintptr // the address of the type's descriptor
	Code uintptr // the address of the closure's code
}

const (
	// chunk is how much code is searched at a time. It is a multiple of any
	// instruction's alignment.
	chunk = 16 << 10
	// overlap is enough to hold a reference that begins at the end of a chunk.
	overlap = 8
	// reach is the most code between the load of the type and the store.
	reach = 1024
)

// Find returns a site that makes the closure with the given code. It searches
// outwards from the code, since the linker keeps a package's functions together.
func (m *Module) Find(code uintptr) (Site, bool) {
	for below, above := code, code; below > m.Text.Start || above < m.Text.End; {
		if end := below; end > m.Text.Start {
			below -= min(chunk, below-m.Text.Start)
			if site, ok := m.findIn(image.Range{Start: below, End: end}, code); ok {
				return site, true
			}
		}
		if start := above; start < m.Text.End {
			above += min(chunk, m.Text.End-above)
			if site, ok := m.findIn(image.Range{Start: start, End: above}, code); ok {
				return site, true
			}
		}
	}
	return Site{}, false
}

func (m *Module) findIn(r image.Range, code uintptr) (site Site, found bool) {
	m.References(r, func(pc, addr uintptr) bool {
		if addr != code {
			return true
		}
		before := image.Range{Start: pc - min(reach, pc-m.Text.Start), End: pc}
		m.References(before, func(pc, _ uintptr) bool {
			site, found = m.Trace(pc)
			found = found && site.Code == code
			return !found
		})
		return !found
	})
	return site, found
}

// References calls yield, until it returns false, for what look like the
// instructions in r that load an address. Some may be parts of other instructions.
func (m *Module) References(r image.Range, yield func(pc, addr uintptr) bool) {
	code := m.Program.Code(r.Start, int(min(r.End+overlap, m.Text.End)-r.Start))
	m.Arch.addresses(code, r.Start, m.Dynamic, func(ref reference) bool {
		if ref.indirect {
			ref.target = m.Program.Word(ref.target)
		}
		return ref.pc < r.End && yield(ref.pc, ref.target)
	})
}
