package savina

import (
	"context"
	"log"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/transfer"
)

// A Library is Cloister or Proto.Actor, behind the few calls that the benchmarks need.
// Each call is one branch, and then what a user of that library would write. Both have
// their default mailboxes, and in both an actor is the child of its spawner.
type Library struct {
	options []actor.Option
	root    *proto.RootContext // nil for Cloister
}

// Cloister starts every actor with these options.
func Cloister(options ...actor.Option) *Library { return &Library{options: options} }

// ProtoActor runs the actors in a plain Proto.Actor system.
func ProtoActor(system *proto.ActorSystem) *Library { return &Library{root: system.Root} }

type none = struct{}

// A turn is an actor's context while it handles one message. One field is set.
type turn struct {
	cloister context.Context
	proto    proto.Context
}

// A behavior is an actor: a closure over its state, which handles one message.
type behavior[M any] func(t turn, msg M)

// An address names an actor that takes an M. One field is set. The PID is Shared so
// that Cloister has no more to copy than it would for a bare Ref.
type address[M any] struct {
	ref *actor.Ref[M, none]
	pid transfer.Shared[*proto.PID]
}

func (a address[M]) tell(t turn, msg M) {
	if t.proto != nil {
		t.proto.Send(a.pid.Value(), msg)
		return
	}
	check(a.ref.Tell(t.cloister, msg))
}

// self returns the address of the actor whose turn it is.
func self[M any](t turn) address[M] {
	if t.proto != nil {
		return address[M]{pid: transfer.Share(t.proto.Self())}
	}
	return address[M]{ref: must(actor.Self[M, none](t.cloister))}
}

// quit stops the actor whose turn it is.
func quit[M any](t turn) {
	if t.proto != nil {
		t.proto.Stop(t.proto.Self())
		return
	}
	check(self[M](t).ref.Stop(t.cloister))
}

// A kind is what any number of like actors are spawned from: Props, or a constructor.
type kind[M any] struct {
	props     *proto.Props
	construct func(context.Context, none) (actor.Actor[M, none], error)
	options   []actor.Option
}

// define makes a kind whose actors each get a behavior from produce. What produce
// captures is shared in both libraries, so it must not change once an actor can see it.
func define[M any](lib *Library, produce func() behavior[M]) *kind[M] {
	if lib.root != nil {
		return &kind[M]{props: proto.PropsFromProducer(func() proto.Actor { return protoActor[M](produce()) })}
	}
	return &kind[M]{options: lib.options, construct: transfer.Trust(func(context.Context, none) (actor.Actor[M, none], error) {
		return cloisterActor[M](produce()), nil
	})}
}

func (k *kind[M]) spawn(t turn) address[M] {
	if t.proto != nil {
		return address[M]{pid: transfer.Share(t.proto.Spawn(k.props))}
	}
	return address[M]{ref: must(actor.Start(t.cloister, k.construct, none{}, k.options...))}
}

func (k *kind[M]) spawnMany(t turn, n int) []address[M] {
	all := make([]address[M], n)
	for i := range all {
		all[i] = k.spawn(t)
	}
	return all
}

// spawn starts the only actor of its kind.
func spawn[M any](lib *Library, t turn, b behavior[M]) address[M] {
	return define(lib, func() behavior[M] { return b }).spawn(t)
}

// run calls start in a new actor. When wait has returned, it stops that actor and its
// descendants, and waits for them to end.
func (lib *Library) run(start func(turn), wait func()) {
	main := define(lib, func() behavior[none] { return func(t turn, _ none) { start(t) } })
	if lib.root != nil {
		pid := lib.root.Spawn(main.props)
		lib.root.Send(pid, none{})
		wait()
		check(lib.root.StopFuture(pid).Wait())
		return
	}
	outside := turn{cloister: context.Background()}
	a := main.spawn(outside)
	a.tell(outside, none{})
	wait()
	check(a.ref.Stop(outside.cloister))
}

type cloisterActor[M any] behavior[M]

func (b cloisterActor[M]) Receive(ctx context.Context, msg M) (none, error) {
	b(turn{cloister: ctx}, msg)
	return none{}, nil
}

type protoActor[M any] behavior[M]

func (b protoActor[M]) Receive(c proto.Context) {
	if msg, ok := c.Message().(M); ok {
		b(turn{proto: c}, msg)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// check ends the process. A panic would only restart the actor, and the run would hang.
func check(err error) {
	if err != nil {
		log.Fatal("savina: ", err)
	}
}
