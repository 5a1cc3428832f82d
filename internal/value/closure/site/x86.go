package site

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

var amd64 = Arch{
	addresses:    addressesAMD64,
	decode:       decodeAMD64,
	stackPointer: register(x86asm.RSP - x86asm.RAX),
	arguments:    [2]register{0, register(x86asm.RBX - x86asm.RAX)},
}

const (
	opcodeLEA  = 0x8d
	opcodeMOV  = 0x8b
	breakpoint = 0xcc
	prefix64   = 0x48
)

// addressesAMD64 looks for LEAQ, and MOVQ, of an address relative to the next
// instruction: a prefix, the opcode, a byte for the operands, and 32 bits.
func addressesAMD64(code []byte, pc uintptr, indirect bool, yield func(reference) bool) {
	const length = 7
	for i := 0; i+length <= len(code); i++ {
		if !indirect {
			skip := bytes.IndexByte(code[i+1:len(code)-length+2], opcodeLEA)
			if skip < 0 {
				return
			}
			i += skip
		}
		if opcode := code[i+1]; code[i+2]&0xc7 == 0x05 && (opcode == opcodeLEA || opcode == opcodeMOV) {
			at, distance := pc+uintptr(i), int32(binary.LittleEndian.Uint32(code[i+3:]))
			if !yield(reference{at, at + length + uintptr(distance), opcode == opcodeMOV}) {
				return
			}
		}
	}
}

func decodeAMD64(code []byte, pc uintptr) ([]effect, int) {
	switch {
	case bytes.HasPrefix(code, []byte{0xf3, 0x0f, 0x1e, 0xfa}): // ENDBR64, which may begin a stub
		return nil, 4
	case bytes.HasPrefix(code, []byte{breakpoint, opcodeLEA}):
		// A debugger's breakpoint on the closure's line has replaced the prefix.
		code = append([]byte{prefix64}, code[1:]...)
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil {
		return nil, 0
	}
	effects, ok := effectsAMD64(inst, pc+uintptr(inst.Len))
	if !ok {
		return nil, 0
	}
	return effects, inst.Len
}

func effectsAMD64(inst x86asm.Inst, next uintptr) ([]effect, bool) {
	to, from := operandAMD64(inst.Args[0], next), operandAMD64(inst.Args[1], next)
	switch inst.Op {
	case x86asm.NOP, x86asm.TEST, x86asm.CMP:
		return nil, true
	case x86asm.CALL:
		return []effect{{op: opCall, base: to.base, offset: to.offset}}, to.kind == branchOperand
	case x86asm.JMP:
		return []effect{{op: opLoad, reg: scratch, base: to.base, offset: to.offset}, {op: opJump, base: scratch}},
			to.kind == memoryOperand
	case x86asm.LEA:
		if to.kind == wordOperand {
			return []effect{{op: opSet, reg: to.base, base: from.base, offset: from.offset}}, true
		}
	case x86asm.MOV:
		switch {
		case to.kind == wordOperand && from.kind == wordOperand:
			return []effect{{op: opSet, reg: to.base, base: from.base}}, true
		case to.kind == wordOperand && from.kind == memoryOperand:
			return []effect{{op: opLoad, reg: to.base, base: from.base, offset: from.offset}}, true
		case to.kind == memoryOperand && from.kind == wordOperand:
			return []effect{{op: opStore, reg: from.base, base: to.base, offset: to.offset, width: 8}}, true
		}
	case x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVUPS, x86asm.MOVSD_XMM, x86asm.MOVSS,
		x86asm.XOR, x86asm.XORPS, x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR, x86asm.SHL, x86asm.SHR, x86asm.SAR:
	default:
		return nil, false
	}
	// What is left writes only its first operand, with a value of no interest.
	switch to.kind {
	case wordOperand, partOperand:
		return []effect{forget(to.base)}, true
	case memoryOperand:
		return []effect{{op: opStore, reg: unknown, base: to.base, offset: to.offset, width: uintptr(inst.MemBytes)}}, true
	}
	return nil, to.kind == vectorOperand
}

// An operand is a register, which is then its base, or the address base + offset.
type operand struct {
	kind   operandKind
	base   register
	offset uintptr
}

type operandKind uint8

const (
	otherOperand  operandKind = iota
	wordOperand               // a whole general register
	partOperand               // the lower half of one
	vectorOperand             // a register that the model leaves out
	memoryOperand
	branchOperand
)

func operandAMD64(arg x86asm.Arg, next uintptr) operand {
	switch arg := arg.(type) {
	case x86asm.Reg:
		switch {
		case x86asm.RAX <= arg && arg <= x86asm.R15:
			return operand{kind: wordOperand, base: register(arg - x86asm.RAX)}
		case x86asm.EAX <= arg && arg <= x86asm.R15L:
			return operand{kind: partOperand, base: register(arg - x86asm.EAX)}
		case x86asm.X0 <= arg && arg <= x86asm.X15:
			return operand{kind: vectorOperand, base: unknown}
		}
	case x86asm.Mem:
		base, offset := operandAMD64(arg.Base, next), uintptr(int32(arg.Disp))
		switch {
		case arg.Segment != 0 || arg.Index != 0:
		case arg.Base == x86asm.RIP:
			return operand{memoryOperand, zero, next + offset}
		case base.kind == wordOperand:
			return operand{memoryOperand, base.base, offset}
		}
		return operand{kind: memoryOperand, base: unknown}
	case x86asm.Rel:
		return operand{branchOperand, zero, next + uintptr(arg)}
	}
	return operand{base: unknown}
}
