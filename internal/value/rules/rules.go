// Package rules decides what happens to each type when a value crosses to
// another thread or process. The copier, the wire codec and cloistervet all ask
// [Of], so they cannot disagree.
//
// The order of the rules is in this file. The rules for named library types are
// in library.go, and the words of each refusal in reasons.go.
package rules

import (
	"reflect"
	"slices"
	"strings"
)

// A Treatment says what a transfer between threads does with a value.
type Treatment uint8

const (
	// Structural values are copied as their kind suggests: a struct field by
	// field, a pointer with its target, and so on.
	Structural Treatment = iota
	// Assigned values cross as they are, with all that they refer to. They are
	// immutable, or handles, or shared on purpose.
	Assigned
	// Reset values arrive as the zero value, and are never read.
	Reset
	// Refused values fail the transfer.
	Refused
	// RefusedUnlessNil values are one word, and fail the transfer unless it is nil.
	RefusedUnlessNil
	// Method values are copied by their own TransferCopy method.
	Method
	// Moved values are pointers to a type that was given to [RegisterMove].
	Moved
	// Func values cross or not according to what they capture.
	Func
	// LockPointer values point to a lock, a WaitGroup or an atomic number. They
	// are handles, unless the target is part of something that is copied.
	LockPointer
	// AtomicScalar values are integers read with an atomic load.
	AtomicScalar
	// AtomicPointer is atomic.Pointer: its target is copied.
	AtomicPointer
	// AtomicValue is atomic.Value: what it holds is copied.
	AtomicValue
	// SyncMap is sync.Map: its keys and values are copied.
	SyncMap
	// WeakPointer is weak.Pointer: it follows its target, if that travels.
	WeakPointer
	// LogValue is slog.Value, which packs strings and slices into one word.
	LogValue
)

// A Rule is the treatment of one type.
type Rule struct {
	Treatment Treatment
	// Reason explains a Refused or RefusedUnlessNil type.
	Reason *Reason
	// Local, unless nil, is why the type cannot leave its process.
	Local *Reason
	// ZeroLeaves says that the zero value can leave the process all the same.
	ZeroLeaves bool
	// Registered says that the rule comes from [ShareType].
	Registered bool

	pointer     pointerRule // what becomes of a pointer to the type
	resetFields []string    // the fields of a Structural struct that arrive zero
	trimmed     bool        // its private slices need no spare capacity
	// shape, unless nil, reports whether the type's private fields are still the
	// ones that the rule was written for.
	shape func(Type) bool
}

type pointerRule uint8

const (
	pointerCopied pointerRule = iota // with its target
	pointerKept
	pointerToLock
	pointerToSymbol
)

// Of returns the rule for t. The first of these that applies decides:
//
//  1. t was given to [ShareType];
//  2. t is a struct with a [Handle] field;
//  3. t, or the first field of t at any depth, was given to [RegisterRefusal];
//  4. t has a TransferCopy method;
//  5. the library table names t;
//  6. t's kind, and for a pointer the rule of its target.
func Of(t Type) Rule {
	if rule := declared(t); rule.Treatment != Structural || rule.Local != nil || t.Kind() == reflect.Struct {
		return rule
	}
	switch t.Kind() {
	case reflect.Func:
		return Rule{Treatment: Func, Local: &localFunc}
	case reflect.Chan:
		return Rule{Treatment: RefusedUnlessNil, Reason: &channel, Local: &localChannel}
	case reflect.UnsafePointer:
		return Rule{Treatment: RefusedUnlessNil, Reason: &unsafePointer, Local: &localAddress}
	case reflect.Pointer:
		return pointerTo(t.Elem())
	default:
		return Rule{}
	}
}

// IsSymbol reports whether the type's values are told apart by their addresses alone.
func (r Rule) IsSymbol() bool { return r.pointer == pointerToSymbol }

// declared is steps 1 to 5 of [Of].
func declared(t Type) Rule {
	if t.Shared() {
		return Rule{Treatment: Assigned, Local: &localShared, Registered: true, pointer: pointerKept}
	}
	if slices.ContainsFunc(t.Fields(), func(f Field) bool { return nameOf(f.Type) == handleName }) {
		return handle
	}
	for first := t; ; first = first.Fields()[0].Type {
		if reason, ok := refusals.Load(nameOf(first)); ok {
			return refuse(reason.(*Reason))
		}
		if len(first.Fields()) == 0 {
			break
		}
	}
	if rule, ok := methodRule(t); ok {
		return rule
	}
	rule := Named(t.PkgPath(), t.Name())
	if rule.shape != nil && !rule.shape(t) {
		return refuse(&changedLayout)
	}
	if t.Kind() <= reflect.Complex128 && rule.Treatment == Assigned {
		rule.Local = nil // a number means the same anywhere
	}
	return rule
}

func pointerTo(target Type) Rule {
	if _, ok := moves.Load(nameOf(target)); ok {
		return Rule{Treatment: Moved, Local: &localMoved}
	}
	switch rule := declared(target); {
	case rule.pointer == pointerKept:
		if rule.Local == nil {
			rule.Local = &localMeaning
		}
		return Rule{Treatment: Assigned, Local: rule.Local, Registered: rule.Registered}
	case rule.pointer == pointerToSymbol:
		return Rule{Treatment: Assigned}
	case rule.pointer == pointerToLock:
		return Rule{Treatment: LockPointer}
	case rule.Treatment == Refused:
		return Rule{Treatment: RefusedUnlessNil, Reason: rule.Reason, Local: rule.Local}
	case strings.HasPrefix(target.Name(), "_Ctype_"): // cgo's name for a C type
		return Rule{Treatment: RefusedUnlessNil, Reason: &cPointer, Local: &localAddress}
	default:
		return Rule{}
	}
}

// methodRule returns the rule that follows from t's TransferCopy method, if any.
// A method promoted from an embedded field takes a pointer to that field's type,
// and copies that field only. Any other that takes a Scope is a mistake.
func methodRule(t Type) (Rule, bool) {
	params, results := t.CopyMethod()
	scope := slices.IndexFunc(params, func(p Type) bool { return p.Kind() == reflect.Pointer && nameOf(p.Elem()) == scopeName })
	switch {
	case scope < 0:
		return Rule{}, false
	case len(params) == 2 && scope == 1 && params[0].Kind() == reflect.Pointer && params[0].Name() == "" && params[0].Elem().Is(t) &&
		len(results) == 1 && nameOf(results[0]) == (typeName{name: "error"}):
		if nameOf(t) == weakMapName {
			return Rule{Treatment: Method, Local: &localWeakMap}, true
		}
		return Rule{Treatment: Method, Local: &localMethod}, true
	default:
		return refuse(&methodSignature), !slices.ContainsFunc(t.Fields(), func(f Field) bool { return f.Embedded })
	}
}

// CopyMethodName is the name of the method by which a type copies itself.
const CopyMethodName = "TransferCopy"

// Resets reports whether the named field of the struct t, whose rule is r,
// arrives zero and is never read.
func (r Rule) Resets(t Type, field string) bool {
	// A generated protobuf message remembers its size in this field. Marshalling,
	// which counts as a read, writes to it.
	return slices.Contains(r.resetFields, field) || field == "sizeCache" && IsProtoMessage(t)
}

// IsProtoMessage reports whether t is the struct of a generated protobuf message.
func IsProtoMessage(t Type) bool {
	fields := t.Fields()
	return len(fields) > 0 && nameOf(fields[0].Type) == typeName{protobufPath + "/internal/impl", "MessageState"}
}

func refuse(reason *Reason) Rule { return Rule{Treatment: Refused, Reason: reason, Local: reason} }
