package actor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// An Actor handles messages of type M, one at a time and, unless it is spawned
// [WithoutPinning], always on the same thread, and replies with an R.
// It may also be a [Stopper], a [Drainer], an [Idler] and a [Watcher].
//
// For a message sent with Ask or Request, ctx has the sender's values. It ends when the
// sender gives up, or once Receive has returned and no work submitted under it needs it. For a Tell it is the constructor's
// context, which ends when this instance is stopped or restarted.
//
// An error is a reply like any other. A panic is a failure: see [WithPolicy].
type Actor[M, R any] interface {
	Receive(ctx context.Context, msg M) (R, error)
}

// Func makes a function an [Actor]. A constructor can return a closure over the
// state that it made.
type Func[M, R any] func(ctx context.Context, msg M) (R, error)

// Receive calls f.
func (f Func[M, R]) Receive(ctx context.Context, msg M) (R, error) { return f(ctx, msg) }

// A Stopper is an actor with a stop hook.
type Stopper interface {
	// OnStop is called once for each instance, on its thread, after its children
	// have stopped and before its locals are closed. cause is the failure that led
	// to the restart or stop, or nil.
	OnStop(ctx context.Context, cause error)
}

// Spawn starts an actor, and returns when newActor has made it. newActor runs in the
// actor's place, with a copy of arg and of what it captures, and again with fresh copies at
// each restart. If it fails the first time, Spawn returns an error that matches its own.
//
// ctx bounds the start and nothing more: the actor lives until it is stopped. If ctx is an
// actor's, the new actor is that one's child, and stops when it stops or restarts.
func Spawn[A, M, R any](ctx context.Context, newActor func(context.Context, A) (Actor[M, R], error), arg A, opts ...Option) (*Ref[M, R], error) {
	return spawn(ctx, newActor, arg, opts, new(promise.Outcome))
}

// Start is [Spawn], but does not wait for newActor. Messages queue meanwhile. If newActor
// fails, the actor stops: its askers and watchers are told why, as are [Ref.Err] and
// [WithErrorHandler].
func Start[A, M, R any](ctx context.Context, newActor func(context.Context, A) (Actor[M, R], error), arg A, opts ...Option) (*Ref[M, R], error) {
	return spawn(ctx, newActor, arg, opts, nil)
}

// spawn waits for started, if that is not nil.
func spawn[A, M, R any](ctx context.Context, newActor func(context.Context, A) (Actor[M, R], error), arg A, opts []Option, started *promise.Outcome) (*Ref[M, R], error) {
	if err := checkStart(ctx, newActor == nil); err != nil {
		return nil, err
	}
	ref := newRef[M, R](kindOf(newActor), nodeOf(ctx))
	p := &ref.process
	if err := p.cfg.apply(opts); err != nil {
		return nil, err
	}
	recipe, err := mailbox.NewRecipe(newActor, arg)
	if err == nil {
		p.started = started
		err = p.run(new(constructor[A, M, R](recipe)))
	}
	if err == nil && started != nil {
		err = p.awaitStart(ctx, started)
	}
	if err != nil {
		recipe.Receipt.Undo()
		p.cfg.boot.Undo()
		return nil, err
	}
	return ref, nil
}

// newRef returns an actor that has yet to get its options and to run. parent may be nil.
func newRef[M, R any](k *kind, parent *node) *Ref[M, R] {
	ref := new(Ref[M, R])
	p := &ref.process
	if p.ref, p.cfg.kind, p.parent, p.cfg.Use = ref, k, parent, forActor; parent != nil {
		p.cfg.inherited, p.cfg.policy = parent.cfg.inherited, parent.cfg.childPolicy
	}
	return ref
}

func (p *process[M, R]) run(create creator[M, R]) error {
	p.create, p.messages, p.replies = create, deepcopy.For[M](), deepcopy.For[R]()
	p.queue.Init(cmp.Or(p.cfg.mailboxSize, defaultMailboxSize), &p.box)
	return p.launch(p)
}

// A constructor makes an actor's instances.
type constructor[A, M, R any] mailbox.Recipe[func(context.Context, A) (Actor[M, R], error), A]

func (c *constructor[A, M, R]) construct(ctx context.Context, m *mailbox.Mailbox) (Actor[M, R], error) {
	newActor, arg, err := (*mailbox.Recipe[func(context.Context, A) (Actor[M, R], error), A])(c).Fresh(m)
	if err != nil {
		return nil, err
	}
	return newActor(ctx, arg)
}

// checkStart returns why a function cannot be started under ctx, or nil.
func checkStart(ctx context.Context, nilFunc bool) error {
	if nilFunc {
		return fmt.Errorf("actor: %w", mailbox.ErrNilFunc)
	}
	return park.Reason(ctx)
}

// launch gives the actor a placement, a name and a place in the tree, and starts it.
func (n *node) launch(handler mailbox.Handler) (err error) {
	labels := n.cfg.kind.labels
	if n.cfg.name != "" {
		labels = mailbox.NewLabels("cloister.actor", n.cfg.name)
	}
	err = n.cfg.place(n, func(p mailbox.Placement, h *host) {
		n.host = h
		n.box.Init(handler, p, labels, n.cfg.onPanic)
	})
	if n.cfg.group = nil; err != nil { // a Group that is dropped must be collected
		return err
	}
	if err = n.enrol(); err == nil {
		err = n.register()
	}
	if err == nil {
		err = n.cfg.meters.join(n)
	}
	if err != nil {
		n.cfg.giveBack(n.host)
		handler.Stop(true) // whoever found it by its name may have sent it something
		n.Done()
		return err
	}
	n.box.Start()
	return nil
}

func (n *node) awaitStart(ctx context.Context, started *promise.Outcome) error {
	if err := await.Until(ctx, &started.Latch, n.milestone(), deadlock.ForChild); err != nil {
		n.abort(nil)
		return err
	}
	if err := started.Err(); err != nil {
		_ = await.Until(ctx, &n.done.Latch, n.milestone(), deadlock.ForChild) // so that its name is free; the first error is the one to tell
		return n.startError(err)
	}
	return nil
}

func (n *node) startError(err error) error { return fmt.Errorf("actor: %s did not start: %w", n, err) }
