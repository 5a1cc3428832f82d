package deepcopy

import (
	"sync/atomic"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// An error in an interface keeps its identity, so that sentinels still match,
// unless it or an error it wraps exposes mutable data. This file decides which.
//
// It reads the error's fields instead of calling Unwrap, so no user code runs.
// A field is exposed if it is exported, counting the fields of embedded structs
// as the error's own. An exposed reference makes the error mutable, unless it
// is another error. Any field that holds an error counts as wrapping it.

// errorBody returns the plan of the memory that an error of plan p consists of.
func errorBody(p *plan) *plan {
	if p.only(opPointer) && p.ops[0].path == "" {
		return p.ops[0].elem
	}
	return p
}

// sealed reports whether no error of plan p can be mutable.
func sealed(p *plan) bool {
	body := errorBody(p)
	for i := range body.ops {
		if o := &body.ops[i]; !o.assigns() && (o.exposed || o.mayWrap()) {
			return false
		}
	}
	return true
}

func (o *op) mayWrap() bool {
	return o.wraps || o.kind == opInterface || (o.kind == opSlice || o.kind == opArray) && !o.elem.flat
}

// An errorGraph holds the verdicts on the errors of one transfer. Chains of any
// length, and cycles, take linear time and no recursion.
type errorGraph struct {
	nodes []errorNode
	index map[heldValue]int // built once a search of nodes would be slow
	links []errorLink
	stack []int
}

// A heldValue is the dynamic type and the data word of an interface.
type heldValue struct {
	plan *plan
	data unsafe.Pointer
}

type errorNode struct {
	heldValue
	mutable  bool
	wrappers int // the first link to an error that wraps this one, plus one
}

type errorLink struct{ wrapper, next int }

// mutable reports whether the error with plan p and the given data word has to
// be copied.
func (g *errorGraph) mutable(p *plan, data unsafe.Pointer) bool {
	next := len(g.nodes)
	asked := g.node(heldValue{p, data})
	for ; next < len(g.nodes); next++ {
		if g.inspect(next) {
			g.spread(next)
		}
	}
	return g.nodes[asked].mutable
}

func (g *errorGraph) node(v heldValue) int {
	if len(g.nodes) <= 8 {
		for i := range g.nodes {
			if g.nodes[i].heldValue == v {
				return i
			}
		}
	} else {
		for i := len(g.index); i < len(g.nodes); i++ {
			walk.Put(&g.index, g.nodes[i].heldValue, i)
		}
		if i, ok := g.index[v]; ok {
			return i
		}
	}
	g.nodes = append(g.nodes, errorNode{heldValue: v})
	return len(g.nodes) - 1
}

// wrap records that node wrapper wraps v, and reports whether v is already
// known to be mutable.
func (g *errorGraph) wrap(wrapper int, v heldValue) bool {
	if v.plan.asIs {
		return false
	}
	wrapped := g.node(v)
	n := &g.nodes[wrapped]
	g.links = append(g.links, errorLink{wrapper, n.wrappers})
	n.wrappers = len(g.links)
	return n.mutable
}

// spread marks node i mutable, with everything that wraps it.
func (g *errorGraph) spread(i int) {
	for g.stack = append(g.stack, i); len(g.stack) > 0; {
		n := &g.nodes[g.stack[len(g.stack)-1]]
		g.stack = g.stack[:len(g.stack)-1]
		if n.mutable {
			continue
		}
		n.mutable = true
		for link := n.wrappers; link != 0; link = g.links[link-1].next {
			g.stack = append(g.stack, g.links[link-1].wrapper)
		}
	}
}

// inspect reports whether node i is mutable by what is known so far. If not, it
// has added the errors that i wraps.
func (g *errorGraph) inspect(i int) bool {
	v := g.nodes[i].heldValue
	body := errorBody(v.plan)
	if body == v.plan && v.plan.Direct {
		word := v.data
		return g.scan(i, body, unsafe.Pointer(&word), byField)
	}
	return v.data != nil && g.scan(i, body, v.data, byField)
}

// An exposure says which parts of a value other packages can reach.
type exposure uint8

const (
	byField   exposure = iota // those that each operation says
	exposed                   // all
	hidden                    // none
	hiddenRun                 // none, and the value is already inside a slice
)

func (g *errorGraph) scan(i int, p *plan, v unsafe.Pointer, within exposure) bool {
	for j := range p.ops {
		o, e := &p.ops[j], within
		if e == byField {
			if e = hidden; o.exposed {
				e = exposed
			}
		}
		if !o.assigns() && g.scanField(i, o, unsafe.Add(v, o.offset), e) {
			return true
		}
	}
	return false
}

func (g *errorGraph) scanField(i int, o *op, v unsafe.Pointer, e exposure) bool {
	switch o.kind {
	case opPointer, opErrorPointer:
		target := layout.Load(v)
		if target != nil && o.wraps {
			return g.wrap(i, heldValue{o.self, target})
		}
		return target != nil && e == exposed
	case opInterface:
		held := *(*layout.Interface)(v)
		if held.Tag == nil {
			return false
		}
		p := plans.Held(o.typ, held)
		if p.IsError {
			return g.wrap(i, heldValue{p, held.Data})
		}
		return e == exposed && !p.flat
	case opSlice:
		s := *(*layout.Slice)(v)
		if e == hidden {
			return g.scanRun(i, o.elem, s.Data, s.Len, hiddenRun)
		}
		return e == exposed && s.Cap > 0
	case opArray:
		return g.scanRun(i, o.elem, v, o.count, e)
	case opFunc:
		return e == exposed && !mayCross(layout.Load(v))
	case opMap, opMove, opRefuseNonNil, opWeak:
		return e == exposed && layout.Load(v) != nil
	case opAtomicPointer:
		return e == exposed && atomic.LoadPointer((*unsafe.Pointer)(v)) != nil
	case opAtomicValue:
		return e == exposed && (*atomic.Value)(v).Load() != nil
	case opReset, opAtomic32, opAtomic64:
		return false
	default:
		return e == exposed
	}
}

func (g *errorGraph) scanRun(i int, p *plan, v unsafe.Pointer, n int, e exposure) bool {
	for j := 0; j < n && !p.flat; j++ {
		if g.scan(i, p, p.Element(v, j), e) {
			return true
		}
	}
	return false
}

func (g *errorGraph) reset() {
	if len(g.nodes) > 0 {
		*g = errorGraph{walk.Recycle(g.nodes), walk.RecycleMap(g.index), walk.Recycle(g.links), walk.Recycle(g.stack)}
	}
}
