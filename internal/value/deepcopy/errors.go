package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// An error in an interface keeps its identity if a package variable holds it,
// which makes it a sentinel, or if nothing in it can change: it has only
// unexported numbers, strings and errors that keep their identity. This file
// decides that by reading the error's fields, so no user code runs.

// keepsIdentity reports whether the error with plan p and the given data word
// crosses as itself.
func (w *walker) keepsIdentity(p *plan, data unsafe.Pointer) bool {
	return p.asIs || !w.errors.mutable(p, data)
}

// isSentinel reports whether a package variable holds the error of plan p.
func (p *plan) isSentinel(data unsafe.Pointer) bool {
	return data == nil || p.sentinels.Held(data) || !p.Direct && rules.VariableEqualTo(p.Go, data) != nil
}

// errorBody returns the plan of the memory that an error of plan p consists of.
func errorBody(p *plan) *plan {
	if p.Go.Kind() == reflect.Pointer && p.only(opErrorPointer) {
		return p.ops[0].elem
	}
	return p
}

// judgeErrors notes what p's type alone says about errors of that type.
func (p *plan) judgeErrors() {
	body := errorBody(p)
	// Nobody can assign to a field of a box, but anybody can through a pointer.
	p.exposed = body != p && exposes(body.Go)
	// A plain value is equal to its copy, so its strings may as well be copied.
	p.asIs = p.asIs || body != p && body.plain && !p.exposed
}

// exposes reports whether other packages can assign to a part of a t.
func exposes(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return true
	}
	for f := range t.Fields() {
		if f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct && exposes(f.Type) {
			return true
		}
	}
	return false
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

// spread marks node i mutable, with everything that wraps it, up to any sentinel.
func (g *errorGraph) spread(i int) {
	for g.stack = append(g.stack, i); len(g.stack) > 0; {
		n := &g.nodes[g.stack[len(g.stack)-1]]
		g.stack = g.stack[:len(g.stack)-1]
		if n.mutable || n.plan.isSentinel(n.data) {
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
	body, at := errorBody(v.plan), v.data
	if at == nil || v.plan.exposed {
		return true
	}
	if body == v.plan && body.Direct {
		at = unsafe.Pointer(&v.data)
	}
	for j := range body.ops {
		if o := &body.ops[j]; !o.plain() && g.holdsMutable(i, o, unsafe.Add(at, o.offset)) {
			return true
		}
	}
	return false
}

var errorList = reflect.TypeFor[[]error]()

// holdsMutable is inspect for one field, which is at v.
func (g *errorGraph) holdsMutable(i int, o *op, v unsafe.Pointer) bool {
	switch {
	case o.kind == opErrorPointer:
		return g.wrap(i, heldValue{o.self, layout.Load(v)})
	case o.kind == opInterface, o.kind == opPrivateInterface:
		return g.wrapHeld(i, o.typ, *(*layout.Interface)(v))
	case o.typ == errorList && o.variables != nil && o.variables.IsStd():
		// errors.Join and fmt.Errorf never change their lists.
		for _, held := range *(*[]layout.Interface)(v) {
			if g.wrapHeld(i, layout.ErrorType, held) {
				return true
			}
		}
		return false
	default:
		return true
	}
}

func (g *errorGraph) wrapHeld(wrapper int, static reflect.Type, v layout.Interface) bool {
	return v.Tag != nil && g.wrap(wrapper, heldValue{plans.Held(static, v), v.Data})
}

// wrap records that node wrapper holds v, and reports whether v is already known
// to be mutable.
func (g *errorGraph) wrap(wrapper int, v heldValue) bool {
	if v.plan.asIs || v.plan.plain {
		return false
	}
	if !v.plan.IsError {
		return true
	}
	wrapped := g.node(v)
	n := &g.nodes[wrapped]
	g.links = append(g.links, errorLink{wrapper, n.wrappers})
	n.wrappers = len(g.links)
	return n.mutable
}

func (g *errorGraph) reset() {
	if len(g.nodes) > 0 {
		*g = errorGraph{walk.Recycle(g.nodes), walk.RecycleMap(g.index), walk.Recycle(g.links), walk.Recycle(g.stack)}
	}
}
