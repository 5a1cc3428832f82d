package wire

import (
	"encoding"
	"log/slog"
	"reflect"
	"time"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/rules"
)

// Refusals of what the format cannot express.
var (
	unknownUnique = rules.Reason{
		Why:     "only handles of strings and of predeclared integers can be made again in another process",
		Instead: "send its Value, and call unique.Make on the other side",
	}
	pointsInside = rules.Reason{
		Why:     "it points inside a value that crosses only as a whole, or that it views through package unsafe",
		Instead: "send only one of the two",
	}
	errorCycle = rules.Reason{Why: "it is an error that holds itself", Instead: "break the cycle"}
	deepKey    = rules.Reason{Why: "it is nested in too many interfaces to be a map key", Instead: "use a flatter key, or a pointer"}
)

var (
	timeType        = reflect.TypeFor[time.Time]()
	locationType    = reflect.TypeFor[*time.Location]()
	reflectTypeType = reflect.TypeOf(timeType)
	logRecordType   = reflect.TypeFor[slog.Record]()
	logValueType    = reflect.TypeFor[slog.Value]()
)

// wireCodecOf returns the codec of t, or nil if t crosses by its structure, and
// the type that the codec's values contain, if any.
func wireCodecOf(t reflect.Type) (*wireCodec, reflect.Type) {
	rule := rules.Of(rules.Reflect(t))
	if isActorHandle(t) {
		return handleCodec(rule.Local), nil
	}
	switch rule.Treatment {
	case rules.Structural, rules.Assigned:
		if codec, elem := libraryCodecOf(t); codec != nil && !rule.Registered {
			return codec, elem
		}
	case rules.Method:
		if marshalsItself(t) {
			return binaryCodec, nil
		}
	case rules.Func:
		return funcCodec, nil
	case rules.Reset:
		return resetCodec, nil
	case rules.AtomicScalar:
		return atomicScalarCodec, nil
	case rules.AtomicPointer:
		return atomicPointerCodec, rules.Mentioned(t)
	case rules.WeakPointer:
		return weakCodec, rules.Mentioned(t)
	case rules.AtomicValue:
		return atomicValueCodec, nil
	case rules.SyncMap:
		return syncMapCodec, nil
	case rules.LogValue:
		return logValueCodec, nil
	default:
	}
	switch {
	case rule.ZeroLeaves:
		return zeroOnly(rule.Local), nil
	case rule.Local != nil:
		return refusing(t, rule.Local), nil
	default:
		return nil, nil
	}
}

// libraryCodecOf is wireCodecOf for the types that can be made again in another
// process, although their memory cannot be sent.
func libraryCodecOf(t reflect.Type) (*wireCodec, reflect.Type) {
	switch {
	case definedAs(t, timeType):
		return timeCodec, nil
	case definedAs(t, logValueType) && t != logValueType:
		return wireCodecOf(logValueType)
	case t == locationType:
		return locationCodec, nil
	case t == reflectTypeType:
		return reflectTypeCodec, nil
	case t.PkgPath() == "net/netip" && t.Name() == "Addr":
		return binaryCodec, nil
	case t.Kind() != reflect.Struct || t.NumField() != 1:
		return nil, nil
	case t.Field(0).PkgPath == "unique":
		return uniqueCodecOf(t)
	}
	if rule := rules.Of(rules.Reflect(t.Field(0).Type)); rule.Treatment == rules.Moved {
		return zeroOnly(rule.Local), nil // the error names the wrapper, which users know
	}
	return nil, nil
}

// definedAs reports whether t is the struct type base, or was declared as one.
func definedAs(t, base reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(base) }

type binaryValue interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshalsItself reports whether t has marshalling methods that cannot have
// been promoted from an embedded field, and so stand for all of it.
func marshalsItself(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			for _, part := range []reflect.Type{f.Type, reflect.PointerTo(f.Type)} {
				if f.Anonymous && (part.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) ||
					part.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]())) {
					return false
				}
			}
		}
	}
	return t.Size() > 0 && reflect.PointerTo(t).Implements(reflect.TypeFor[binaryValue]())
}

// refusing returns the codec that refuses every t that is not nil.
func refusing(t reflect.Type, rule *rules.Reason) *wireCodec {
	switch t.Kind() {
	case reflect.Pointer, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Interface, reflect.Map, reflect.Slice:
		return zeroOnly(rule)
	default:
	}
	return &wireCodec{
		put: func(e *encoder, t *wireType, _ unsafe.Pointer) { e.Refuse(t.Go, rule) },
		get: func(_ *decoder, t *wireType, _ unsafe.Pointer) { undecodable("a %v: %s", t.Go, rule.Why) },
	}
}

// zeroOnly returns the codec that refuses all but the zero value.
func zeroOnly(rule *rules.Reason) *wireCodec {
	return &wireCodec{
		put: func(e *encoder, t *wireType, src unsafe.Pointer) {
			if t.Size == 0 || !reflect.NewAt(t.Go, src).Elem().IsZero() {
				e.Refuse(t.Go, rule)
			}
			e.byte(refNil)
		},
		get: func(d *decoder, t *wireType, _ unsafe.Pointer) {
			if t.Size == 0 || d.byte() != refNil {
				undecodable("a %v: %s", t.Go, rule.Why)
			}
		},
	}
}
