package graph

import (
	"reflect"
	"unsafe"
)

// Handle marks a struct whose pointer is the same on both sides of a transfer.
// Declare it as a direct field:
//
//	type Pool struct {
//		_ graph.Handle
//	}
//
// Such a struct must be safe for concurrent use. It is refused by value.
type Handle struct{}

// The registered types, guarded by compileMu.
var (
	refusals    = map[reflect.Type]Rule{}
	movers      = map[reflect.Type]mover{}
	sharedTypes = map[reflect.Type]bool{}
)

// RegisterRefusal makes transfers refuse T, every struct whose first field is
// (recursively) a T, and non-nil pointers to these. The error names the
// outermost such type. Call it from an init function.
func RegisterRefusal[T any](why, fix string) {
	changeRules(func() { refusals[reflect.TypeFor[T]()] = refuse(why, fix) })
}

// RegisterMover makes transfers replace each non-nil *T by the pointer that
// move returns. One transfer calls move once for each distinct pointer. An
// error from move refuses the transfer, and a transfer that is refused undoes
// the effects of its earlier moves. The effect may be nil. Call it from an
// init function.
func RegisterMover[T any](move func(src *T) (dst *T, effect Effect, err error)) {
	changeRules(func() {
		movers[reflect.TypeFor[T]()] = func(src unsafe.Pointer) (unsafe.Pointer, Effect, error) {
			dst, effect, err := move((*T)(src))
			return unsafe.Pointer(dst), effect, err
		}
	})
}

// ShareType makes transfers that start afterwards assign values of type T, and
// pointers to them, without copying what they refer to.
func ShareType[T any]() {
	changeRules(func() { sharedTypes[reflect.TypeFor[T]()] = true })
}

// ruleOf returns the rule for t, whatever its source. compileMu must be held.
func ruleOf(t reflect.Type) Rule {
	if sharedTypes[t] {
		return interned
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Type == reflect.TypeFor[Handle]() {
				return Rule{Treatment: ByHandle}
			}
		}
	}
	for first := t; ; first = first.Field(0).Type {
		if rule, ok := refusals[first]; ok {
			return rule
		}
		if first.Kind() != reflect.Struct || first.NumField() == 0 {
			break
		}
	}
	switch method, malformed := copyMethodOf(t); {
	case malformed:
		return methodSignatureRule
	case method != nil:
		return Rule{}
	}
	return RuleFor(t.PkgPath(), t.Name())
}
