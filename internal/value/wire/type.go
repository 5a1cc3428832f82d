package wire

import (
	"compress/flate"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// A wireType describes the encoding of one type. It is finer than the type's
// plan, which need not tell bools from padding, or look inside what it assigns.
type wireType struct {
	layout.Type
	epoch uint32 // of the rules it was compiled under
	ops   []wireOp
	// min is the length of the shortest encoding, not counting what the value
	// refers to. It is zero only if size is.
	min  int
	code int // its position in builtinTypes plus one, or zero

	built  bool
	flat   bool // it holds only numbers, bools and strings
	dense  bool // its encoding is its memory
	nests  bool // it holds interfaces in place
	opaque bool // a rule covers it, so nothing may point inside it

	symbol  bool             // see rules.Rule.IsSymbol
	library *rules.Variables // of the third-party library that declares it, if any

	key, elem *wireType   // as in reflect; elem is also set for the library's containers
	fields    []wireField // of a struct, without those that are reset

	cursors     layout.Cursors // of a map
	sentinels   image.Finder   // of an error type
	announced   atomic.Bool    // For has made it known
	fingerprint func() [16]byte
	tags        sync.Map // from an interface type to the method table for this type
}

type wireField struct {
	offset uintptr
	typ    *wireType
}

type wireKind uint8

const (
	// The flat operations.
	wireBytes wireKind = iota // size bytes of numbers
	wireBools                 // size bools
	wireString
	wireFlatArray

	wireArray // count values of type elem, in place
	wirePointer
	wireSlice
	wireMap
	wireInterface
	wireSpecial // a value with a codec of its own
)

// A wireOp encodes one part of a value. Nested structs are flattened.
type wireOp struct {
	kind         wireKind
	offset, size uintptr
	count        int
	self, elem   *wireType
	codec        *wireCodec
	path         string
	access       rules.Access
	lock         bool             // a pointer to a lock or an atomic number
	library      *rules.Variables // unless nil, it is private to this third-party library
	spare        bool             // a slice that is preceded by its spare capacity
}

// A wireCodec carries a type that its structure does not describe. It writes at
// least one byte for a value that has a size.
type wireCodec struct {
	put   func(e *encoder, t *wireType, src unsafe.Pointer)
	get   func(d *decoder, t *wireType, dst unsafe.Pointer)
	nests bool
}

// filler returns how many zero bytes precede a wireSpecial value, so that no
// short input stands for a large value.
func (o *wireOp) filler() int { return int(o.size / 64) }

var plans rules.Cache[wireType]

// newWireType is the start of a type's compilation.
func newWireType(typ reflect.Type) *wireType {
	t := &wireType{Type: layout.Describe(typ), epoch: rules.Epoch(), code: slices.Index(builtinTypes, typ) + 1}
	t.fingerprint = sync.OnceValue(func() [16]byte { return fingerprintOf(typ) })
	t.symbol, t.library = rules.Of(rules.Reflect(typ)).IsSymbol(), thirdParty(rules.VariablesFor(typ))
	if typ.PkgPath() == "compress/flate" {
		flate.NewReader(nil) // this fills in a table that a decoded reader needs
	}
	return t
}

// The compiler is set here because codecs lead back to the cache.
func init() { plans.New, plans.Build = newWireType, func(t *wireType) { build(t) } }

// current returns t, or its successor if the rules have changed.
func (t *wireType) current() *wireType {
	if t.epoch == rules.Epoch() {
		return t
	}
	return plans.Of(t.Go)
}

// build fills in t, once. It recurs only into types that t holds in place.
func build(t *wireType) *wireType {
	if t.built {
		return t
	}
	t.built = true
	if codec, elem := wireCodecOf(t.Go); codec != nil {
		t.opaque = true
		if elem != nil {
			t.elem = plans.Part(elem)
		}
		if t.Size > 0 || codec != resetCodec {
			t.add(wireOp{kind: wireSpecial, size: t.Size, self: t, codec: codec})
		}
	} else {
		t.addStructure()
	}

	t.flat = true
	for i := range t.ops {
		o := &t.ops[i]
		t.flat = t.flat && o.kind <= wireFlatArray
		switch o.kind {
		case wireBytes, wireBools:
			t.min += int(o.size)
			t.dense = len(t.ops) == 1 && o.size == t.Size
		case wireArray, wireFlatArray:
			t.min += o.count * o.elem.min
			t.nests = t.nests || o.elem.nests
		case wireSpecial:
			t.min += o.filler() + int(min(o.size, 1))
			t.nests = t.nests || o.codec.nests
		default:
			t.min++
			t.nests = t.nests || o.kind == wireInterface
		}
	}
	return t
}

func (t *wireType) addStructure() {
	o := wireOp{size: t.Size, self: t}
	switch t.Go.Kind() {
	case reflect.Struct:
		t.addFields()
		return
	case reflect.Array:
		t.elem = build(plans.Part(t.Go.Elem()))
		switch o.kind, o.count = wireArray, t.Go.Len(); {
		case o.count == 0 || len(t.elem.ops) == 0:
			return
		case t.elem.dense:
			o.kind = t.elem.ops[0].kind
		case t.elem.flat:
			o.kind = wireFlatArray
		}
	case reflect.Pointer:
		o.kind, t.elem = wirePointer, plans.Part(t.Go.Elem())
		o.lock = rules.Of(rules.Reflect(t.Go)).Treatment == rules.LockPointer
	case reflect.Slice:
		o.kind, t.elem = wireSlice, plans.Part(t.Go.Elem())
	case reflect.Map:
		o.kind, t.key, t.elem = wireMap, plans.Part(t.Go.Key()), plans.Part(t.Go.Elem())
	case reflect.Interface:
		o.kind = wireInterface
	case reflect.String:
		o.kind = wireString
	case reflect.Bool:
		o.kind = wireBools
	default:
		o.kind = wireBytes
	}
	o.elem = t.elem
	t.add(o)
}

func (t *wireType) addFields() {
	for f := range t.Go.Fields() {
		if isResetField(t.Go, f) {
			if f.Type.Size() > 0 {
				t.add(wireOp{kind: wireSpecial, offset: f.Offset, size: f.Type.Size(), codec: resetCodec})
			}
			continue
		}
		if f.Name == "PC" && definedAs(t.Go, logRecordType) {
			t.add(wireOp{kind: wireSpecial, offset: f.Offset, size: f.Type.Size(), codec: programCounterCodec})
			continue
		}
		field := build(plans.Part(f.Type))
		t.fields = append(t.fields, wireField{f.Offset, field})
		for _, o := range field.ops {
			if access := rules.AccessTo(t.Go, f); o.path == "" {
				o.setAccess(access)
			} else {
				o.setAccess(access.Then(o.access))
			}
			o.offset, o.path = f.Offset+o.offset, selector(f)+o.path
			t.add(o)
		}
	}
}

// selector returns the step to f in the path of a refusal.
func selector(f reflect.StructField) string {
	if f.Tag == deepcopy.CapturedTag {
		return fmt.Sprintf(".(captured %v)", f.Type)
	}
	return "." + f.Name
}

func isResetField(t reflect.Type, f reflect.StructField) bool {
	return rules.Named(t.PkgPath(), t.Name()).Resets(rules.Reflect(t), f.Name)
}

func (t *wireType) add(o wireOp) {
	if n := len(t.ops); n > 0 && o.kind <= wireBools {
		if last := &t.ops[n-1]; last.kind == o.kind && last.offset+last.size == o.offset {
			last.size += o.size
			return
		}
	}
	t.ops = append(t.ops, o)
}

// holds reports whether n values of type t have count values of type want at the
// given offset, as fields, elements or themselves. Both types have a size. The
// type safety of every decoded reference rests on this function.
func (t *wireType) holds(n int, offset uintptr, want *wireType, count int) bool {
	total := uintptr(n) * t.Size
	if offset >= total || uintptr(count) > (total-offset)/want.Size {
		return false
	}
	length := uintptr(count) * want.Size
	for want = want.innermost(); ; {
		t = t.innermost()
		if offset %= t.Size; offset == 0 && t.viewableAs(want) {
			return true
		}
		i := slices.IndexFunc(t.fields, func(f wireField) bool {
			return f.offset <= offset && offset+length <= f.offset+f.typ.Size
		})
		if i < 0 {
			return false
		}
		t, offset = t.fields[i].typ, offset-t.fields[i].offset
	}
}

func (t *wireType) innermost() *wireType {
	for !t.opaque && t.Go.Kind() == reflect.Array {
		t = t.elem
	}
	return t
}

// viewableAs reports whether Go lets a *t become a pointer to other.
func (t *wireType) viewableAs(other *wireType) bool {
	return t.Go == other.Go || !t.opaque && !other.opaque && t.Size == other.Size &&
		t.Go.Kind() == other.Go.Kind() && reflect.PointerTo(t.Go).ConvertibleTo(reflect.PointerTo(other.Go))
}
