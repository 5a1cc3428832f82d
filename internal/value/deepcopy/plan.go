package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// A plan describes how to copy one type. It does not change once published.
type plan struct {
	layout.Type
	ops   []op
	epoch uint32 // of the rules it was compiled under

	flat      bool // assignment is a full copy
	plain     bool // it is, apart from the bytes of strings
	settled   bool // it is for Recopy, which leaves most strings alone
	isString  bool // its one operation is opString
	built     bool
	pins      bool // it is assigned a pointer, to memory of unknown size
	hasMethod bool // a copy method runs on some part of the value itself

	// How a value of this type behaves inside an interface.
	asIs  bool // it always crosses untouched
	nests bool // its box holds further interfaces, so boxes can form a graph

	// strings has the offset of each string of a lone plan: a plain one with few.
	strings []uintptr

	library *rules.Variables // of the library that declares the type, if any

	// Error types only; see errors.go.
	exposed   bool
	sentinels image.Finder

	// bulk, if set, allocates and copies values of this type in one step.
	bulk func(src unsafe.Pointer, size uintptr) unsafe.Pointer

	// Map types only.
	key, elem *plan
	typed     typedMap // zero unless the map is of a common type
	cursors   layout.Cursors
}

// raw reports whether values can be copied as plain bytes.
func (p *plan) raw() bool { return p.flat && p.PointerFree }

// tracksBoxes reports whether a box that is met twice must be copied only once.
func (p *plan) tracksBoxes() bool { return p.nests || p.Size > maxShared }

// only reports whether the whole plan is one operation of the given kind.
func (p *plan) only(kind opKind) bool {
	return len(p.ops) == 1 && p.ops[0].kind == kind && p.ops[0].size == p.Size
}

type opKind uint8

const (
	// Operations that amount to assignment.
	opBytes opKind = iota // size bytes with no pointer among them
	opWord                // a pointer that keeps its identity

	opString
	// A string in a private field of a third-party type. Some libraries write to
	// such strings, so even Recopy does not share them.
	opPrivateString

	opArray // count values of plan elem, in place

	// From here to opPrivateInterface, operations are nilable.
	opPointer      // a pointer to plan elem
	opErrorPointer // the same, where the pointer is an error, of plan self
	opLock         // the same, where elem is a lock or an atomic number
	opSlice        // a slice of plan elem
	opMap          // a map of plan self
	opInterface
	opPrivatePointer // these three are in a library's private field; see kept.go
	opPrivateSlice
	opPrivateInterface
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
	kind         opKind
	nilable      bool // it has nothing to do if its first word is nil
	offset, size uintptr
	count        int
	elem, self   *plan

	typ       reflect.Type // the part's type; for a piece of an assigned value, that value's
	path      string       // the selectors that lead here, such as ".Inner.Conn"
	access    rules.Access // of those selectors
	reason    *rules.Reason
	variables *rules.Variables // of the library, if the part is private to one
	move      mover
	method    copyMethod
}

// assigns reports whether o does no more than assignment would.
func (o *op) assigns() bool { return o.kind <= opWord || o.kind == opArray && o.elem.flat }

// plain reports whether o does no more than that and copy strings.
func (o *op) plain() bool { return o.kind <= opPrivateString || o.kind == opArray && o.elem.plain }
