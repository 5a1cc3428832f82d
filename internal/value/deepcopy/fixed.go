package deepcopy

import (
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// The compiler captures a variable by value only if nothing assigns to it later,
// so a closure's own words never change. This file decides whether anything that
// they refer to can. If not, the closure is "fixed": no code can tell it from its
// copy, and it crosses without Use.

// needs is the set of things that a closure's captures call for.
type needs uint8

const (
	needsText  needs = 1 << iota // the bytes of a string have to be copied
	needsLocks                   // a lock is a handle, unless the same transfer copies it
	needsWalk                    // a part is left for the transfer to judge and copy
	needsUse                     // a part can change
	needsTrust                   // the captures cannot be read
)

// maxBoxes bounds how many interfaces within interfaces count as fixed.
const maxBoxes = 64

// needs returns what the closure fn calls for, and the capture that needs Use.
func (c *closurePlan) needs(fn unsafe.Pointer, j *judging) (needs, *op) {
	if c.plan == nil {
		return needsTrust, nil
	}
	s := captureScan{judging: j}
	culprit := s.value(c.plan, fn)
	if culprit != nil {
		s.needs |= needsUse
	}
	return s.needs, culprit
}

type captureScan struct {
	*judging
	needs needs
	boxes int
}

// value returns the first part of the value at v that is not fixed, or nil.
func (s *captureScan) value(p *plan, v unsafe.Pointer) *op {
	for i := range p.ops {
		if o := &p.ops[i]; !o.assigns() && !s.fixed(o, unsafe.Add(v, o.offset)) {
			return o
		}
	}
	return nil
}

func (s *captureScan) fixed(o *op, v unsafe.Pointer) bool {
	switch o.kind {
	case opString:
		if needsCopy(*(*string)(v)) {
			s.needs |= needsText
		}
	case opPrivateString:
		s.needs |= needsWalk
	case opLock:
		s.needs |= needsLocks
	case opFunc:
		s.function(layout.Load(v))
	case opArray:
		for i := range o.count {
			if s.value(o.elem, o.elem.Element(v, i)) != nil {
				return false
			}
		}
	case opInterface, opPrivateInterface:
		return s.held(o, (*layout.Interface)(v))
	case opErrorPointer:
		// Outside an interface it is ordinary data, or a variable captured by reference.
		return o.self.isSentinel(layout.Load(v))
	case opPointer, opPrivatePointer:
		if layout.Load(v) == nil || o.elem.Size == 0 && o.elem.flat {
			return true
		}
		s.needs |= needsWalk
		return rules.Unchanging(o.elem.Go.PkgPath(), o.elem.Go.Name())
	case opSlice, opPrivateSlice, opMap, opMove, opRefuseNonNil, opAtomicPointer, opWeak:
		return layout.Load(v) == nil
	case opReset, opAtomic32, opAtomic64: // using one would have taken its address
	default:
		return false
	}
	return true
}

// function notes a captured function. One that is not fixed does not make its
// holder need Use, since it may have been given to Use itself.
func (s *captureScan) function(fn unsafe.Pointer) {
	if isPlain(fn) {
		return
	}
	inner := needsWalk
	if s.funcs > 0 {
		s.funcs--
		inner = s.judge(fn).needs
	}
	if inner&(needsUse|needsTrust) != 0 {
		inner = needsWalk
	}
	s.needs |= inner
}

func (s *captureScan) held(o *op, v *layout.Interface) bool {
	if v.Tag == nil {
		return true
	}
	p := plans.Held(o.typ, *v)
	if p.asIs || p.IsError && !p.plain && s.keepsIdentity(p, v.Data) {
		return true
	}
	if s.boxes++; s.boxes > maxBoxes {
		return false
	}
	if p.Direct {
		return s.value(p, unsafe.Pointer(&v.Data)) == nil
	}
	return s.value(p, v.Data) == nil
}

func (j *judging) keepsIdentity(p *plan, data unsafe.Pointer) bool {
	if j.errors == nil {
		j.errors = new(errorGraph)
	}
	return !j.errors.mutable(p, data)
}
