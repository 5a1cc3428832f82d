package graph

import (
	"encoding"
	"log/slog"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// Refusals of what crosses between threads but not between processes.
var (
	wireSharedRule = refuse("it is shared or moved instead of copied, and another process cannot reach this one's memory",
		"send the data itself, or make it on the other side")
	wireHandleRule = refuse("it is a handle, which works only inside this process",
		"keep it on this side, and send the data that the task needs")
	wireMoverRule = refuse("it can move to another thread, but not to another process",
		"keep it on this side, and return the value as the task's result")
	wireFuncRule = refuse("a function cannot leave its process",
		"send a name or data that selects the function on the other side")
	wireChannelRule = refuse("a Go channel cannot leave its process",
		"send the values as arguments and results")
	wireAddressRule = refuse("it points to memory of unknown type, which cannot leave its process",
		"copy the data into a Go value")
	wireLocalRule = refuse("it has a meaning only inside this process",
		"send a name or a description, and look it up on the other side")
	wireMethodRule = refuse("its TransferCopy method makes copies for this process only",
		"declare MarshalBinary and UnmarshalBinary methods on the type too, or send its data in a plain struct")
	wireWeakMapRule = refuse("a WeakMap is tied to this process's garbage collector",
		"send its entries in an ordinary map")
	wireCryptoRule = refuse("its state depends on the machine, and is used without bounds checks",
		"send the key or the state in its marshalled form")
	wireUniqueRule = refuse("only handles of strings and of predeclared integers can be made again in another process",
		"send its Value, and call unique.Make on the other side")
	wireInsideRule = refuse("it points inside a value that crosses only as a whole, or that it views through package unsafe",
		"send only one of the two")
	wireErrorCycleRule = refuse("it is an error that holds itself", "break the cycle")
	wireDeepKeyRule    = refuse("it is nested in too many interfaces to be a map key",
		"use a flatter key, or a pointer")
)

var (
	timeType        = reflect.TypeFor[time.Time]()
	locationType    = reflect.TypeFor[*time.Location]()
	reflectTypeType = reflect.TypeOf(timeType)
	logValueType    = reflect.TypeFor[slog.Value]()
)

// wireCodecOf returns the codec of t, or nil if t crosses by its structure, and
// the type that the codec's values contain, if any. compileMu must be held.
func wireCodecOf(t reflect.Type) (*wireCodec, reflect.Type) {
	var sole reflect.StructField
	if t.Kind() == reflect.Struct && t.NumField() == 1 {
		sole = t.Field(0)
	}
	rule := ruleOf(t)
	switch method, _ := copyMethodOf(t); {
	case sharedTypes[t]:
		return refusing(t, &wireSharedRule), nil
	case rule.Treatment == Refused:
		return refusing(t, betweenProcesses(rule)), nil
	case rule.Treatment == ByHandle:
		return refusing(t, &wireHandleRule), nil
	case method != nil && t.PkgPath() == modulePath+"/transfer":
		return refusing(t, &wireWeakMapRule), nil
	case method != nil && marshalsItself(t):
		return binaryCodec, nil
	case method != nil:
		return refusing(t, &wireMethodRule), nil
	case definedAs(t, timeType):
		return timeCodec, nil
	case definedAs(t, logValueType):
		return logValueCodec, nil
	case t == locationType:
		return locationCodec, nil
	case t == reflectTypeType:
		return reflectTypeCodec, nil
	case sole.PkgPath == "unique":
		return uniqueCodecOf(t)
	case sole.Type != nil && sole.Type.Kind() == reflect.Pointer && movers[sole.Type.Elem()] != nil:
		return zeroOnly(&wireMoverRule), nil // the error names the wrapper, which users know
	case t.PkgPath() == "net/netip" && t.Name() == "Addr":
		return binaryCodec, nil
	}

	switch rule.Treatment {
	case Shared:
		return zeroOnly(&wireSharedRule), nil
	case Reset:
		return resetCodec, nil
	case AtomicScalar:
		return atomicScalarCodec, nil
	case AtomicPointer:
		return atomicPointerCodec, mentioned(t)
	case WeakPointer:
		return weakCodec, mentioned(t)
	case AtomicValue:
		return atomicValueCodec, nil
	case SyncMap:
		return syncMapCodec, nil
	default:
	}
	if rule := wireRefusalOf(t); rule != nil {
		return refusing(t, rule), nil
	}
	return nil, nil
}

// wireRefusalOf returns why a t, which has no codec, cannot leave the process.
func wireRefusalOf(t reflect.Type) *Rule {
	switch t.Kind() {
	case reflect.Func:
		return &wireFuncRule
	case reflect.Chan:
		return &wireChannelRule
	case reflect.UnsafePointer:
		return &wireAddressRule
	case reflect.Pointer:
		switch rule := ruleOf(t.Elem()); {
		case movers[t.Elem()] != nil:
			return &wireMoverRule
		case sharedTypes[t.Elem()]:
			return &wireSharedRule
		case rule.Treatment == ByHandle:
			return &wireHandleRule
		case rule.Treatment == Interned:
			return &wireLocalRule
		case rule.Treatment == Refused:
			return betweenProcesses(rule)
		case IsCType(t.Elem().Name()):
			return &wireAddressRule
		}
	default:
	}
	switch path := t.PkgPath(); {
	case ruleOf(t).Treatment != Structural && t.Kind() > reflect.Complex128, path == "hash/maphash":
		return &wireLocalRule
	case strings.HasPrefix(path, "crypto/internal/"), strings.HasPrefix(path, "vendor/golang.org/x/crypto/"):
		return &wireCryptoRule
	}
	return nil
}

// betweenProcesses returns rule without the advice to share or move the value.
func betweenProcesses(rule Rule) *Rule {
	rule.Fix = strings.TrimSuffix(rule.Fix, ", or hand it over with transfer.Move")
	if strings.Contains(rule.Fix, "transfer.Share") {
		rule.Fix = "keep it on this side, and make another on the other side"
	}
	return &rule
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
func refusing(t reflect.Type, rule *Rule) *wireCodec {
	switch t.Kind() {
	case reflect.Pointer, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Interface, reflect.Map, reflect.Slice:
		return zeroOnly(rule)
	default:
	}
	return &wireCodec{
		put: func(e *encoder, t *wireType, _ unsafe.Pointer) { e.refuse(t.typ, rule) },
		get: func(_ *decoder, t *wireType, _ unsafe.Pointer) { undecodable("a %v: %s", t.typ, rule.Why) },
	}
}

// zeroOnly returns the codec that refuses all but the zero value.
func zeroOnly(rule *Rule) *wireCodec {
	return &wireCodec{
		put: func(e *encoder, t *wireType, src unsafe.Pointer) {
			if t.size == 0 || !reflect.NewAt(t.typ, src).Elem().IsZero() {
				e.refuse(t.typ, rule)
			}
			e.byte(refNil)
		},
		get: func(d *decoder, t *wireType, _ unsafe.Pointer) {
			if t.size == 0 || d.byte() != refNil {
				undecodable("a %v: %s", t.typ, rule.Why)
			}
		},
	}
}
