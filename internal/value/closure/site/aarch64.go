package site

import (
	"encoding/binary"
	"sync"

	"golang.org/x/arch/arm64/arm64asm"
)

var arm64 = Arch{addresses: addressesARM64, decode: decodeARM64, stackPointer: 31, arguments: [2]register{0, 1}}

// An encoding is one instruction. The decoder says which it is, but keeps most
// offsets private, so they are read from here.
type encoding uint32

func (x encoding) bits(low, n int) uintptr { return uintptr(x>>low) & (1<<n - 1) }

func (x encoding) signed(low, n int) uintptr { return uintptr(int32(x<<(32-low-n)) >> (32 - n)) }

// pcRelative returns the address that an ADR or ADRP at pc gives.
func (x encoding) pcRelative(pc uintptr) uintptr {
	distance := x.signed(5, 19)<<2 | x.bits(29, 2)
	if x.bits(31, 1) == 0 {
		return pc + distance
	}
	return pc&^0xfff + distance<<12
}

// addressesARM64 looks for ADRP, which gives a page, followed by ADD or LDR with
// the place in the page; and for ADR, to which a linker may shorten the first pair.
func addressesARM64(code []byte, pc uintptr, indirect bool, yield func(reference) bool) {
	for ; len(code) >= 8; code, pc = code[4:], pc+4 {
		x := encoding(binary.LittleEndian.Uint32(code))
		if x&0x1f000000 != 0x10000000 {
			continue
		}
		ref := reference{pc: pc, target: x.pcRelative(pc)}
		switch next := encoding(binary.LittleEndian.Uint32(code[4:])); {
		case x.bits(31, 1) == 0:
		case next&0xffc00000 == 0x91000000:
			ref.target += next.bits(10, 12)
		case next&0xffc00000 == 0xf9400000 && indirect:
			ref.target, ref.indirect = ref.target+next.bits(10, 12)*8, true
		default:
			continue
		}
		if !yield(ref) {
			return
		}
	}
}

// decoding guards arm64asm.Decode, which writes to a table of its own.
var decoding sync.Mutex

func decodeARM64(code []byte, pc uintptr) ([]effect, int) {
	decoding.Lock()
	inst, err := arm64asm.Decode(code)
	decoding.Unlock()
	if err != nil {
		return nil, 0
	}
	effects, ok := effectsARM64(inst, pc)
	if !ok {
		return nil, 0
	}
	return effects, 4
}

func effectsARM64(inst arm64asm.Inst, pc uintptr) ([]effect, bool) {
	x := encoding(inst.Enc)
	to, from := operandARM64(inst.Args[0]), operandARM64(inst.Args[1])
	switch inst.Op {
	case arm64asm.NOP:
		return nil, true
	case arm64asm.BL:
		return []effect{{op: opCall, base: zero, offset: pc + x.signed(0, 26)*4}}, true
	case arm64asm.BR:
		return []effect{{op: opJump, base: to.base}}, true
	case arm64asm.ADR, arm64asm.ADRP:
		return []effect{{op: opSet, reg: to.base, base: zero, offset: x.pcRelative(pc)}}, to.kind == wordOperand
	case arm64asm.ADD:
		if _, ok := inst.Args[2].(arm64asm.ImmShift); ok && to.kind == wordOperand {
			return []effect{{op: opSet, reg: to.base, base: from.base, offset: x.bits(10, 12) << (12 * x.bits(22, 1))}}, true
		}
	case arm64asm.MOV:
		if to.kind == wordOperand && from.kind == wordOperand {
			return []effect{{op: opSet, reg: to.base, base: from.base}}, true
		}
	case arm64asm.LDR, arm64asm.LDRB, arm64asm.LDRH, arm64asm.LDRSB, arm64asm.LDRSH, arm64asm.LDRSW:
		if inst.Op == arm64asm.LDR && to.kind == wordOperand && from.kind == memoryOperand {
			return []effect{{op: opLoad, reg: to.base, base: from.base, offset: x.bits(10, 12) * 8}}, true
		}
		_, indexed := inst.Args[1].(arm64asm.MemExtend)
		return forgetResult(x, to), from.kind == memoryOperand || indexed
	case arm64asm.STR, arm64asm.STRB, arm64asm.STRH:
		width := uintptr(1) << x.bits(30, 2)
		if to.kind == vectorOperand && x.bits(23, 1) == 1 {
			width = 16
		}
		return []effect{storeARM64(to, from, x.bits(10, 12)*width, width)}, from.kind == memoryOperand
	case arm64asm.STP:
		at, offset := operandARM64(inst.Args[2]), x.signed(15, 7)*8
		return []effect{storeARM64(to, at, offset, 8), storeARM64(from, at, offset+8, 8)},
			at.kind == memoryOperand && x.bits(30, 2) == 2 && to.kind != vectorOperand
	case arm64asm.LDP:
		at, offset := operandARM64(inst.Args[2]), x.signed(15, 7)*8
		return []effect{
			{op: opSet, reg: scratch, base: at.base},
			{op: opLoad, reg: to.base, base: scratch, offset: offset},
			{op: opLoad, reg: from.base, base: scratch, offset: offset + 8},
		}, at.kind == memoryOperand && to.kind == wordOperand && from.kind == wordOperand
	default:
	}
	// One STP may store the code together with the first capture, and then whatever
	// computes that capture comes before the store.
	return forgetResult(x, to), x.computes()
}

// computes reports whether x is in one of the groups for data processing, whose
// members write one register or the flags, and nothing else.
func (x encoding) computes() bool {
	const withImmediate, withRegisters, withVectors = 0b100, 0b101, 0b111
	return x.bits(26, 3) == withImmediate || x.bits(25, 3) == withRegisters || x.bits(25, 3) == withVectors
}

// forgetResult returns the effect of an instruction whose first operand is first.
// If that is where its result goes, the lowest bits of x have the same number.
func forgetResult(x encoding, first operand) []effect {
	if (first.kind == wordOperand || first.kind == partOperand) && uintptr(first.base) == x.bits(0, 5) {
		return []effect{forget(first.base)}
	}
	return nil
}

func storeARM64(from, at operand, offset, width uintptr) effect {
	if from.kind != wordOperand {
		from.base = unknown
	}
	return effect{op: opStore, reg: from.base, base: at.base, offset: offset, width: width}
}

// operandARM64 leaves the offset of a memory operand to the caller. It knows no
// addressing that changes the base register.
func operandARM64(arg arm64asm.Arg) operand {
	switch arg := arg.(type) {
	case arm64asm.RegSP:
		switch arm64asm.Reg(arg) {
		case arm64asm.SP:
			return operand{kind: wordOperand, base: 31}
		case arm64asm.WSP:
			return operand{kind: partOperand, base: 31}
		default:
			return operandARM64(arm64asm.Reg(arg))
		}
	case arm64asm.Reg:
		switch {
		case arm64asm.X0 <= arg && arg <= arm64asm.X30:
			return operand{kind: wordOperand, base: register(arg - arm64asm.X0)}
		case arm64asm.W0 <= arg && arg <= arm64asm.W30:
			return operand{kind: partOperand, base: register(arg - arm64asm.W0)}
		case arm64asm.B0 <= arg && arg <= arm64asm.Q31:
			return operand{kind: vectorOperand, base: unknown}
		}
	case arm64asm.MemImmediate:
		if arg.Mode == arm64asm.AddrOffset {
			return operand{kind: memoryOperand, base: operandARM64(arg.Base).base}
		}
	}
	return operand{base: unknown}
}
