package vet

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

const (
	cloister   = "github.com/cloister-go/cloister/"
	protoActor = "github.com/asynkron/protoactor-go/actor."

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
		constructor: "actor", props: "actor",
		argument: "argument", items: "item", message: "message", value: "value",
	}[r]
}

// entries gives the roles of the arguments of each function that hands code or
// data to another thread. A receiver is the first argument.
var entries = map[string][]role{
	cloister + "threadpool.Submit":         {2: task, argument},
	cloister + "threadpool.TrySubmit":      {2: task, argument},
	cloister + "threadpool.Map":            {2: items, task},
	cloister + "threadpool.MapValues":      {2: items, task},
	cloister + "threadpool.MapWith":        {2: argument, items, task},
	cloister + "threadpool.Stream":         {2: items, task},
	cloister + "threadpool.WithBootloader": {bootloader, argument},

	cloister + "threadpool/remote.Register":       {1: registered},
	cloister + "threadpool/remote.RegisterWith":   {1: registered},
	cloister + "threadpool/remote.WithBootloader": {bootloader, argument},

	cloister + "actor.Spawn":          {1: constructor, argument},
	cloister + "actor.SpawnThread":    {1: task, argument},
	cloister + "actor.NewLocal":       {initializer},
	cloister + "actor.PinProps":       {props},
	cloister + "actor.WithBootloader": {bootloader, argument},
	cloister + "actor.Ref.Ask":        {2: message},
	cloister + "actor.Ref.Request":    {2: message},
	cloister + "actor.Ref.Tell":       {2: message},
	cloister + "actor.Ref.TellAfter":  {2: message},
	cloister + "actor.Ref.TellEvery":  {2: message},
	cloister + "actor.Ref.TryTell":    {1: message},

	cloister + "future.State.Complete": {1: value},

	cloister + "transfer.Copy":            {value},
	cloister + "transfer.CopyIn":          {1: value},
	cloister + "transfer.Channel.Send":    {2: value},
	cloister + "transfer.Channel.TrySend": {1: value},
}

// rolesOf returns the roles of the arguments of call, or nil if it is not a handoff.
func rolesOf(call *ssa.CallCommon) []role {
	// A method value has its receiver elsewhere than in the arguments.
	if _, direct := call.Value.(*ssa.Function); !direct {
		return nil
	}
	return entries[flow.Name(flow.Callee(call))]
}

// drivenMethods returns the methods that an actor's thread calls on a value of
// the interface type iface.
func drivenMethods(iface types.Type) []string {
	switch flow.TypeName(iface) {
	case actorType:
		return []string{"Receive", "OnStop", "OnTerminated"}
	case protoActor + "Actor":
		return []string{"Receive"}
	}
	return nil
}
