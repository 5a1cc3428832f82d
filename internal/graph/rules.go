package graph

import "strings"

// A Treatment says what a transfer does with the values of a named type.
type Treatment uint8

const (
	// Structural values are copied field by field. It is the default.
	Structural Treatment = iota
	// Immutable values are assigned, because nothing they refer to changes.
	// A pointer to one is a variable like any other, and is copied.
	Immutable
	// Interned values are Immutable, and pointers to them keep their identity.
	Interned
	// Shared values are assigned although what they refer to may change.
	Shared
	// ByHandle types cross as the same pointer, and are refused by value.
	ByHandle
	// Reset values arrive as the zero value, and are never read.
	Reset
	// Refused values, and non-nil pointers to them, fail the transfer.
	Refused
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

// A Rule is the treatment of one named type.
type Rule struct {
	Treatment Treatment
	// Why and Fix explain a Refused type to the user.
	Why, Fix string
	// ResetFields names the fields of a Structural struct that arrive zero.
	// Callers must not modify it.
	ResetFields []string
}

// RuleFor returns the rule for the type declared as name in the package with
// the given import path. Type arguments in name are ignored. A type with no
// rule of its own gets the zero Rule, which is Structural.
//
// RuleFor knows only the fixed table. [Handle] fields, copy methods and
// registered types take precedence over it.
func RuleFor(pkgPath, name string) Rule {
	name = withoutTypeArguments(name)
	if rule, ok := library[pkgPath][name]; ok {
		return rule
	}
	return library[pkgPath][everyType]
}

// IsCType reports whether name is one that cgo gives to a C type. A non-nil
// pointer to such a type is refused.
func IsCType(name string) bool { return strings.HasPrefix(name, "_Ctype_") }

func withoutTypeArguments(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return name
}

func refuse(why, fix string) Rule { return Rule{Treatment: Refused, Why: why, Fix: fix} }

// Refusals that follow from the shape of a type rather than from its name.
var (
	channelRule = refuse("a Go channel would pass values between the two sides without copying them",
		"use a transfer.Channel, or wrap it with transfer.Share")
	unsafePointerRule = refuse("the size and type of what it points to are unknown",
		"use a typed pointer, give the type that holds it a TransferCopy method, or wrap it with transfer.Share")
	cPointerRule = refuse("it points to C memory, whose extent and owner are unknown",
		"copy the data into a Go value, or hand the pointer over with transfer.Move")
	handleValueRule = refuse("it is a handle, which works only through its original pointer",
		"send the pointer instead of the value")
	methodSignatureRule = refuse("its TransferCopy method has the wrong signature",
		"declare it as func (src *T) TransferCopy(dst *T, s *transfer.Scope) error")
	aliasRule = refuse("its memory is also reachable as an unrelated type, through package unsafe",
		"send only one of the two views")
	unstableRule = refuse("its overlapping parts were different each time they were read",
		"do not change a value during a transfer, and pass CopyIn the same memory on every call of TransferCopy")
)
