package actor

import (
	"context"
	"errors"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/mailbox"
)

// Props returns Proto.Actor Props for typed actors, to spawn as usual, to use as [Routees], or to
// give to any other Proto.Actor package. Each actor is made as by [Start], from a fresh copy of
// arg, and keeps its own placement, policy and hooks. If it fails for good, its PID stops.
//
// The PID behaves as [Ref.PID] does. Middleware that is added to the Props sees each message
// before the actor's mailbox takes it. The spawner chooses the name and the system, so [WithName]
// and [WithSystem] are errors.
func Props[A, M, R any](newActor func(context.Context, A) (Actor[M, R], error), arg A, opts ...Option) (*proto.Props, error) {
	if err := checkStart(context.Background(), newActor == nil); err != nil {
		return nil, err
	}
	b := &blueprint[M, R]{cfg: config{Use: forActor, kind: kindOf(newActor)}}
	if err := b.cfg.apply(opts); err != nil {
		return nil, err
	}
	if b.cfg.name != "" || b.cfg.system != nil {
		b.cfg.boot.Undo()
		return nil, errors.New("actor: WithName and WithSystem do not apply to Props; use SpawnNamed, in the system that you want")
	}
	recipe, err := mailbox.NewRecipe(newActor, arg)
	if err != nil {
		b.cfg.boot.Undo()
		return nil, err
	}
	b.create = new(constructor[A, M, R](recipe))
	props := proto.PropsFromProducer(func() proto.Actor { return &front[M, R]{blueprint: b} }, proto.WithReceiverMiddleware(notePoison))
	return PinProps(props, WithoutPinning(), WithPanicHandler(b.cfg.onPanic))
}

// A blueprint is what the actors of one call to Props are made from.
type blueprint[M, R any] struct {
	cfg    config
	create creator[M, R]
}

// A front is the plain actor that Proto.Actor sees, and that middleware wraps. It passes its
// messages, which have been copied, to a typed actor. The two start and stop together.
type front[M, R any] struct {
	*blueprint[M, R]
	typed    *process[M, R] // nil if it did not start
	poisoned bool
}

// notePoison tells a front what Proto.Actor hides: that the coming stop is a graceful one.
func notePoison(next proto.ReceiverFunc) proto.ReceiverFunc {
	return func(ctx proto.ReceiverContext, env *proto.MessageEnvelope) {
		if f, ok := ctx.Actor().(interface{ poison() }); ok && is[*proto.PoisonPill](env.Message) {
			f.poison()
		}
		next(ctx, env)
	}
}

func (f *front[M, R]) poison() { f.poisoned = true }

func (f *front[M, R]) Receive(ctx proto.Context) {
	switch msg := ctx.Message().(type) {
	case *proto.Started:
		f.start(ctx.ActorSystem(), ctx.Self())
	case *proto.Stopping, *proto.Restarting:
		f.stop()
	case proto.AutoReceiveMessage, proto.SystemMessage:
	default:
		if f.typed != nil {
			f.typed.post(&proto.MessageEnvelope{Message: msg, Sender: ctx.Sender()}, false)
		}
	}
}

func (f *front[M, R]) start(system *proto.ActorSystem, self *proto.PID) {
	p := &newRef[M, R](f.cfg.kind, nil).process
	p.cfg = f.cfg
	p.cfg.override().system = system
	if err := p.run(f.create); err != nil {
		p.reportError(p.startError(err))
		system.Root.Stop(self)
		return
	}
	f.typed = p
	box := mailbox.Current().Handler().(mailbox.Poster)
	p.onDone(func() {
		box.PostTask(func() {
			if f.typed != nil { // or else the front has stopped it, perhaps to restart
				system.Root.Stop(self)
			}
		})
	})
}

func (f *front[M, R]) stop() {
	p := f.typed
	if f.typed = nil; p == nil {
		return
	}
	if f.poisoned {
		p.drain()
	} else {
		p.abort(nil)
	}
	await.Outlast(&p.done.Latch, &p.box)
}
