package mailbox

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/promise"
)

// DefaultSystem returns the actor system of whatever is given no other. A system takes
// milliseconds to make and no goroutine to keep, so there is one, made on first use.
var DefaultSystem = sync.OnceValue(NewSystem)

// NewSystem returns an actor system for Cloister's own use, which logs nothing.
func NewSystem() *actor.ActorSystem {
	system := actor.NewActorSystem(
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // how long a goroutine outlives a dead letter
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
	)
	// The registry comes with 32,768 maps, which every garbage collection of the
	// program would mark for milliseconds. It works with any number of buckets.
	registry := system.ProcessRegistry.LocalPIDs
	registry.LocalPIDs = slices.Clone(registry.LocalPIDs[:2])
	return system
}

// An Addressee takes what is sent to a PID, on the sender's goroutine.
type Addressee interface {
	// Post takes a user message, as Proto.Actor passes it.
	Post(msg any)
	// Len returns the number of messages that wait.
	Len() int
	// Interrupt asks for a stop without draining, which ends in Address.Close.
	Interrupt()
}

// A Watcher is an Addressee that watches other PIDs.
type Watcher interface{ Terminated(*actor.Terminated) }

// An Address is the Proto.Actor actor of a worker or actor, and implements actor.Mailbox
// for it. Proto.Actor keeps its PID, its place in the registry and its watchers.
//
// User messages go to the Addressee. System messages do not wait for its turn: whoever
// posts one passes it to Proto.Actor, unless somebody else is doing so.
type Address struct {
	System *actor.ActorSystem
	PID    *actor.PID

	to      Addressee
	invoker actor.MessageInvoker
	stopped promise.Latch

	mu       sync.Mutex // guards the rest
	inbox    []any
	invoking bool
}

// NewAddress returns an address that is not registered yet. An empty id is replaced by a
// fresh one.
func NewAddress(system *actor.ActorSystem, id string, to Addressee) *Address {
	if id == "" {
		id = "cloister" + system.ProcessRegistry.NextId()
	}
	return &Address{System: system, PID: system.NewLocalPID(id), to: to, invoking: true}
}

// Register spawns the actor. The only error is actor.ErrNameExists.
func (a *Address) Register() error {
	_, err := a.System.Root.SpawnNamed(actor.PropsFromFunc(a.receive, actor.WithMailbox(func() actor.Mailbox { return a })), a.PID.Id)
	return err
}

// Close stops an actor that was registered, and returns when its id is free.
func (a *Address) Close() {
	a.invoke(&actor.Stop{})
	await.Outlast(&a.stopped, nil)
}

// DeadLetter gives a message that was sent to the PID to Proto.Actor's dead letter
// process, which answers a sender that waits.
func (a *Address) DeadLetter(msg any) { a.System.DeadLetter.SendUserMessage(a.PID, msg) }

func (a *Address) receive(ctx actor.Context) {
	if _, ok := ctx.Message().(*actor.Stopped); ok {
		a.stopped.Open()
	}
}

// PostUserMessage implements actor.Mailbox.
func (a *Address) PostUserMessage(msg any) { a.to.Post(msg) }

// UserMessageCount implements actor.Mailbox.
func (a *Address) UserMessageCount() int { return a.to.Len() }

// RegisterHandlers implements actor.Mailbox.
func (a *Address) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	a.invoker = invoker
}

// PostSystemMessage implements actor.Mailbox.
func (a *Address) PostSystemMessage(msg any) {
	switch msg := msg.(type) {
	case *actor.Stop:
		a.to.Interrupt()
	case *actor.Terminated:
		if watcher, ok := a.to.(Watcher); ok {
			watcher.Terminated(msg)
		}
	case *actor.Started, *actor.Watch, *actor.Unwatch:
		a.invoke(msg)
	}
}

func (a *Address) invoke(msg any) {
	a.mu.Lock()
	a.inbox = append(a.inbox, msg)
	first := !a.invoking
	a.invoking = true
	if a.mu.Unlock(); first {
		a.Start()
	}
}

// Start implements actor.Mailbox. It passes on the system messages that have come.
func (a *Address) Start() {
	for {
		a.mu.Lock()
		inbox := a.inbox
		a.inbox, a.invoking = nil, len(inbox) > 0
		a.mu.Unlock()
		if len(inbox) == 0 {
			return
		}
		for _, msg := range inbox {
			a.invoker.InvokeSystemMessage(msg)
		}
	}
}
