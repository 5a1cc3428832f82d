package site

import "strings"

// A register is a general register's number in its instruction set.
type register uint8

const (
	zero    register = 32 + iota // always holds 0: the base of an absolute address
	scratch                      // for an instruction that takes two effects
	unknown                      // holds what the model does not follow; never written
)

// An effect is one thing that an instruction does.
type effect struct {
	op     op
	reg    register
	base   register
	offset uintptr
	width  uintptr // of a store
}

type op uint8

const (
	opSet   op = iota // reg = base + offset
	opLoad            // reg = the word at base + offset
	opStore           // the width bytes at base + offset = reg
	opCall            // call base + offset
	opJump            // go to base + offset
)

func forget(reg register) effect { return effect{op: opSet, reg: reg, base: unknown} }

// A value is what the model knows of a word: an offset from some origin.
type value struct {
	origin origin
	offset uintptr
}

type origin uint8

const (
	anywhere origin = iota // nothing is known
	absolute
	stack
	object // the one that was allocated
)

// A machine is the model of the registers and the stack during one trace.
type machine struct {
	*Module
	registers [unknown + 1]value
	slots     map[uintptr]value // the words of the stack frame, by offset
	site      Site
}

// Trace runs the code at pc, which should load the address of a type, up to the
// first store into the object allocated with that type. It reports whether that
// store put a constant, which the site names as the code, in the first word.
//
// It gives up at any branch, so what it follows is what really happens, and at
// any instruction or call whose effects it does not know.
func (m *Module) Trace(pc uintptr) (Site, bool) {
	vm := machine{Module: m, slots: map[uintptr]value{}, site: Site{PC: pc}}
	vm.forgetRegisters()
	for code := m.Program.Code(pc, int(min(reach, m.Text.End-pc))); ; {
		effects, n := m.Arch.decode(code, pc)
		if n == 0 {
			return Site{}, false
		}
		for _, e := range effects {
			if !vm.apply(e) {
				return vm.site, vm.site.Code != 0
			}
		}
		code, pc = code[n:], pc+uintptr(n)
	}
}

func (vm *machine) forgetRegisters() {
	clear(vm.registers[:])
	vm.registers[zero] = value{origin: absolute}
	vm.registers[vm.Arch.stackPointer] = value{origin: stack}
}

func (vm *machine) address(e effect) value {
	base := vm.registers[e.base]
	return value{base.origin, base.offset + e.offset}
}

// apply carries out e, and reports whether the trace goes on.
func (vm *machine) apply(e effect) bool {
	switch at := vm.address(e); e.op {
	case opSet:
		vm.registers[e.reg] = at
	case opLoad:
		vm.registers[e.reg] = vm.load(at)
	case opStore:
		return vm.store(at, e.width, vm.registers[e.reg])
	case opCall:
		return at.origin == absolute && vm.call(at.offset)
	case opJump:
		return false
	}
	return e.reg != vm.Arch.stackPointer
}

func (vm *machine) load(at value) value {
	switch at.origin {
	case stack:
		return vm.slots[at.offset]
	case absolute:
		if word := vm.Program.Word(at.offset); word != 0 {
			return value{absolute, word}
		}
	}
	return value{}
}

func (vm *machine) store(at value, width uintptr, v value) bool {
	const word = 8
	switch at.origin {
	case object:
		if at.offset == 0 && width == word && v.origin == absolute {
			vm.site.Code = v.offset
		}
	case stack:
		for offset := range vm.slots {
			if offset-at.offset < width || at.offset-offset < word {
				delete(vm.slots, offset)
			}
		}
		if width == word {
			vm.slots[at.offset] = v
		}
		return true
	}
	return false
}

// call accepts one call of an allocator, and after it the calls that -race,
// -msan and -asan put before a store.
func (vm *machine) call(target uintptr) bool {
	name := vm.calleeName(target)
	if vm.site.Type != 0 {
		vm.forgetRegisters()
		return name == "runtime.racewrite" || name == "runtime.msanwrite" || name == "runtime.asanwrite"
	}
	var typ value
	switch {
	case name == "runtime.newobject":
		typ = vm.registers[vm.Arch.arguments[0]]
	case strings.HasPrefix(name, "runtime.mallocgc"): // since Go 1.27, one for each small size
		typ = vm.registers[vm.Arch.arguments[1]]
	}
	if typ.origin != absolute || typ.offset == 0 {
		return false
	}
	vm.site.Type = typ.offset
	vm.forgetRegisters()
	vm.registers[vm.Arch.arguments[0]] = value{origin: object}
	return true
}

// calleeName returns the name of the function at target, or of the one to which
// a linker's stub at target jumps. Stubs serve calls to another module and calls
// that are too far for one instruction.
func (vm *machine) calleeName(target uintptr) string {
	const longestStub = 24
	if name := vm.Program.FuncName(target); name != "" && !strings.Contains(name, "-tramp") {
		return name
	}
	stub := machine{Module: vm.Module}
	stub.forgetRegisters()
	for code := vm.Program.Code(target, longestStub); ; {
		effects, n := vm.Arch.decode(code, target)
		if n == 0 {
			return ""
		}
		for _, e := range effects {
			if to := stub.address(e); e.op == opJump && to.origin == absolute {
				return vm.Program.FuncName(to.offset)
			}
			isArgument := e.reg == vm.Arch.arguments[0] || e.reg == vm.Arch.arguments[1]
			if e.op != opSet && e.op != opLoad || isArgument || !stub.apply(e) {
				return ""
			}
		}
		code, target = code[n:], target+uintptr(n)
	}
}
