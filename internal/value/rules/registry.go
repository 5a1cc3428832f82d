package rules

import (
	"reflect"
	"sync"
	"sync/atomic"
)

// Handle marks a struct whose pointer is the same on both sides of a transfer.
// Declare it as a direct field:
//
//	type Pool struct {
//		_ rules.Handle
//	}
//
// Such a struct must be safe for concurrent use. It is refused by value.
type Handle struct{}

var (
	handleName  = nameFor[Handle]()
	scopeName   = typeName{modulePath + "/transfer", "Scope"}
	weakMapName = typeName{modulePath + "/transfer", "WeakMap"}
)

func nameFor[T any]() typeName { return nameOf(Reflect(reflect.TypeFor[T]())) }

// The registered types. Cloister's own are kept by name, so that they also apply
// to the types that cloistervet reads from source.
var (
	refusals    sync.Map // from typeName to *Reason
	moves       sync.Map // a set of typeName
	sharedTypes sync.Map // a set of reflect.Type
)

var (
	// compileMu is held while a plan is compiled, and while the rules change.
	compileMu sync.Mutex
	epoch     atomic.Uint32
)

// Epoch counts the changes to the rules. A plan from an earlier one is stale.
func Epoch() uint32 { return epoch.Load() }

func register(registry *sync.Map, key, value any) {
	compileMu.Lock()
	defer compileMu.Unlock()
	registry.Store(key, value)
	epoch.Add(1)
}

// RegisterRefusal refuses the named type T, every struct whose first field is
// (recursively) a T, and non-nil pointers to these.
func RegisterRefusal[T any](reason Reason) { register(&refusals, nameFor[T](), &reason) }

// RegisterMove makes pointers to the named type T [Moved].
func RegisterMove[T any]() { register(&moves, nameFor[T](), nil) }

// ShareType makes transfers that start afterwards assign values of type T, and
// pointers to them, without copying what they refer to.
func ShareType[T any]() { register(&sharedTypes, reflect.TypeFor[T](), nil) }
