package graph

import (
	"reflect"
	"sync"
	"unsafe"
)

// A plan describes how to copy one type. It does not change once published.
type plan struct {
	typ  reflect.Type
	size uintptr
	ops  []op
	// id is unique among plans; epoch is that of the rules it was compiled under.
	id, epoch uint32

	flat        bool // assignment is a full copy
	pointerFree bool // the garbage collector does not scan it
	isError     bool // it implements error
	isInterface bool
	built       bool
	hasMethod   bool // a copy method runs on some part of the value itself

	// How a value of this type behaves inside an interface.
	direct bool // it is the data word itself, not a box that the word points to
	asIs   bool // it always crosses untouched
	nests  bool // its box holds further interfaces, so boxes can form a graph

	// How to get memory for values of this type; see chooseAllocator.
	bulk         func(src unsafe.Pointer, size uintptr) unsafe.Pointer
	make         func(n int) unsafe.Pointer
	slicePointer unsafe.Pointer // the type tag of *[]typ

	// Map types only.
	key, elem *plan
	typed     typedMap  // zero unless the map is of a common type
	cursors   sync.Pool // of *mapCursor
}

// raw reports whether values can be copied as plain bytes.
func (p *plan) raw() bool { return p.flat && p.pointerFree }

// only reports whether the whole plan is one operation of the given kind.
func (p *plan) only(kind opKind) bool {
	return len(p.ops) == 1 && p.ops[0].kind == kind && p.ops[0].size == p.size
}

type opKind uint8

const (
	// Operations that amount to assignment.
	opBytes  opKind = iota // size bytes with no pointer among them
	opString               // a string header
	opWord                 // a pointer that keeps its identity

	opArray        // count values of plan elem, in place
	opPointer      // a pointer to plan elem
	opErrorPointer // a pointer, of plan self, by which one error wraps another
	opSlice        // a slice of plan elem
	opMap          // a map of plan self
	opInterface
	opFunc
	opReset // nothing is read or written
	opAtomic32
	opAtomic64
	opAtomicPointer // an atomic.Pointer standing for a pointer of plan self
	opAtomicValue
	opSyncMap
	opWeak // a weak pointer standing for a pointer of plan self
	opLogValue
	opMethod       // the type's own copy method
	opMove         // a pointer with a registered mover
	opRefuse       // always refused
	opRefuseNonNil // a one-word value, refused unless nil
)

// An op fills one part of a value. Nested structs are flattened into the
// operations of the outermost one.
type op struct {
	kind opKind
	// exposed and wraps matter when the value is an error; see errors.go.
	exposed, wraps bool
	offset, size   uintptr
	count          int
	elem, self     *plan

	typ    reflect.Type // the part's type; for a piece of an assigned value, that value's
	path   string       // the selectors that lead here, such as ".Inner.Conn"
	rule   *Rule
	move   mover
	method copyMethod
}

// assigns reports whether o does no more than assignment would.
func (o *op) assigns() bool { return o.kind <= opWord }

// The layouts of an interface and of a slice.
type (
	ifaceWords struct{ tag, data unsafe.Pointer }
	sliceWords struct {
		data     unsafe.Pointer
		len, cap int
	}
)

const wordSize = unsafe.Sizeof(uintptr(0))

func wordsOf(v any) ifaceWords { return *(*ifaceWords)(unsafe.Pointer(&v)) }

func (w ifaceWords) value() any { return *(*any)(unsafe.Pointer(&w)) }
