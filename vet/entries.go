package vet

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

const (
	cloister   = "github.com/cloister-go/cloister/"
	protoActor = "github.com/asynkron/protoactor-go/actor."

	remotePackage   = cloister + "threadpool/remote"
	transferPackage = cloister + "transfer"

	poolType      = cloister + "threadpool.Pool"
	trustFunc     = cloister + "transfer.Trust"
	shareTypeFunc = cloister + "transfer.ShareType"
	actorType     = cloister + "actor.Actor"
	actorFuncType = cloister + "actor.Func"
)

// A role is what an entry point does with one of its arguments.
type role uint8

const (
	stays role = iota // it does not cross

	task        // code whose result comes back
	registered  // a task that is meant for other processes
	bootloader  // code
	initializer // code whose result stays on its thread
	constructor // code that makes an actor
	props       // Proto.Actor's recipe for an actor, which may capture

	argument
	items // each element is an argument
	message
	value
)

func (r role) String() string {
	return [...]string{
		task: "task", registered: "task", bootloader: "bootloader", initializer: "initializer",
		constructor: "constructor", props: "actor",
		argument: "argument", items: "item", message: "message", value: "value",
	}[r]
}

// exceptions gives the roles for the functions whose signatures mislead.
var exceptions = map[string][]role{
	cloister + "actor.Func.Receive": nil,
	cloister + "actor.Local.Set":    nil,
	cloister + "actor.NewLocal":     {initializer},
	cloister + "actor.PinProps":     {props},
}

// rolesOf returns the roles of the arguments of call, or nil if it is not a handoff.
func rolesOf(call *ssa.CallCommon) []role {
	// A method value has its receiver elsewhere than in the arguments.
	if _, direct := call.Value.(*ssa.Function); !direct {
		return nil
	}
	return entryRoles(flow.Callee(call))
}

// entryRoles reads from the signature of one of Cloister's functions what it hands
// to another thread, counting a receiver as the first argument. It relies on two
// conventions of the API:
//
//   - Code for another thread takes a context first and returns an error last.
//     Callbacks that stay with their owner lack one or the other.
//   - Data for another thread has a type parameter as its type, or is named msg.
//     It comes with such code, or the function returns an error, as it must to
//     refuse a value.
func entryRoles(fn *types.Func) []role {
	if fn == nil || fn.Pkg() == nil || !isLibrary(fn.Pkg()) {
		return nil
	}
	if roles, ok := exceptions[flow.Name(fn)]; ok {
		return roles
	}
	var roles []role
	if fn.Signature().Recv() != nil {
		roles = append(roles, stays)
	}
	params := slices.Collect(fn.Signature().Params().Variables())
	withCode := slices.ContainsFunc(params, func(p *types.Var) bool { return isCode(p.Type()) })
	for _, param := range params {
		r := stays
		switch t := param.Type(); {
		case isCode(t):
			r = codeRole(fn, t.Underlying().(*types.Signature))
		case withCode && isData(t):
			r = argument
		case withCode && isData(itemType(t)):
			r = items
		case !returnsError(fn.Signature()):
		case param.Name() == "msg":
			r = message
		case isData(t):
			r = value
		}
		roles = append(roles, r)
	}
	if slices.Max(append(roles, stays)) == stays {
		return nil
	}
	return roles
}

func codeRole(entry *types.Func, code *types.Signature) role {
	switch {
	case flow.TypeName(code.Results().At(0).Type()) == actorType:
		return constructor
	case code.Results().Len() == 1 || strings.HasSuffix(entry.Name(), "Bootloader"):
		return bootloader
	case strings.HasPrefix(entry.Name(), "Register"):
		return registered
	}
	return task
}

func isCode(t types.Type) bool {
	code, ok := t.Underlying().(*types.Signature)
	return ok && code.Params().Len() > 0 && flow.IsContext(code.Params().At(0).Type()) && returnsError(code)
}

func isData(t types.Type) bool {
	_, ok := t.(*types.TypeParam)
	return ok
}

func returnsError(fn *types.Signature) bool {
	n := fn.Results().Len()
	return n > 0 && types.Identical(fn.Results().At(n-1).Type(), flow.ErrorType)
}

// itemType returns the type of the items in a slice, a map or a sequence, or nil.
func itemType(container types.Type) types.Type {
	switch t := container.Underlying().(type) {
	case *types.Slice:
		return t.Elem()
	case *types.Map:
		return t.Elem()
	case *types.Signature:
		if t.Params().Len() != 1 {
			return nil
		}
		if yield, ok := t.Params().At(0).Type().Underlying().(*types.Signature); ok && yield.Params().Len() > 0 {
			return yield.Params().At(0).Type()
		}
	}
	return nil
}

// drivenMethods returns the methods that an actor's thread calls on a value of
// the interface type iface: Receive, and its hooks if it has them.
func drivenMethods(iface types.Type) []string {
	switch flow.TypeName(iface) {
	case actorType:
		return []string{"Receive", "OnDrain", "OnIdle", "OnStop", "OnTerminated"}
	case protoActor + "Actor":
		return []string{"Receive"}
	}
	return nil
}
