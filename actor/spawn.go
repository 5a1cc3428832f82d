package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/pinned"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
)

// An Actor handles messages of type M, one at a time and always on the same
// thread, and replies with an R. It may also be a [Stopper] and a [Watcher].
//
// For a message sent with Ask or Request, ctx has the sender's values and ends when
// Receive returns or the sender gives up. For a Tell it is the constructor's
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

// Spawn starts an actor, and returns when newActor has made it. newActor must
// capture no variables. It runs on the actor's thread, with a copy of arg, and
// again with a fresh copy at each restart. If it fails the first time, Spawn
// returns an error that matches its own.
//
// ctx bounds the start and nothing more: the actor lives until it is stopped. If
// ctx is an actor's, the new actor is that one's child, and stops when it stops or
// restarts.
func Spawn[A, M, R any](ctx context.Context, newActor func(context.Context, A) (Actor[M, R], error), arg A, opts ...Option) (*Ref[M, R], error) {
	if err := checkStart(ctx, newActor, newActor == nil); err != nil {
		return nil, err
	}
	ref := new(Ref[M, R])
	p := &ref.process
	p.ref = ref
	cfg := &config{Use: forActor}
	if p.parent = nodeOf(ctx); p.parent != nil {
		cfg.heritage, cfg.policy = p.parent.cfg.heritage, p.parent.cfg.childPolicy
	}
	if err := cfg.apply(opts); err != nil {
		return nil, err
	}
	stock, err := pinned.NewStock(arg)
	if err == nil {
		p.create = func(ctx context.Context) (Actor[M, R], error) {
			arg, err := stock.Fresh(&p.cell)
			if err != nil {
				return nil, err
			}
			return newActor(ctx, arg)
		}
		p.messages, p.replies = deepcopy.For[M](), deepcopy.For[R]()
		p.queue.Init(cmp.Or(cfg.mailboxSize, defaultMailboxSize), &p.node)
		err = p.start(ctx, p, cfg, kindOf(newActor))
	}
	if err != nil {
		stock.Receipt.Undo()
		cfg.boot.Undo()
		return nil, err
	}
	return ref, nil
}

// A kind is what the actors of one constructor have in common.
type kind struct {
	name   string
	labels context.Context
}

var kinds sync.Map // code pointer → *kind

func kindOf(constructor any) *kind {
	pc := reflect.ValueOf(constructor).Pointer()
	k, ok := kinds.Load(pc)
	if !ok {
		name := path.Base(runtime.FuncForPC(pc).Name())
		k, _ = kinds.LoadOrStore(pc, &kind{name, pinned.Labels("cloister.actor", name)})
	}
	return k.(*kind)
}

var serial atomic.Int64

// start gives the actor a name, a thread and a place in the tree, and waits for its
// constructor.
func (n *node) start(ctx context.Context, tenant pinned.Tenant, cfg *config, k *kind) error {
	n.cfg, n.named = cfg.settings, cfg.name != ""
	cell := pinned.Config{Name: cfg.name, Labels: k.labels, Boot: cfg.boot, Reporter: n.cfg.onPanic}
	id := ""
	if cell.Name == "" {
		cell.Name = k.name + "#" + strconv.FormatInt(serial.Add(1), 10)
	} else if cell.Labels = pinned.Labels("cloister.actor", cell.Name); n.cfg.system != pinned.DefaultSystem() {
		id = cell.Name
	}
	started := &promise.Core{Producer: (*milestone)(n)}
	n.starting.Store(started)
	n.done.Producer = started.Producer
	if err := n.home.take(cfg.group, &n.cell, tenant, cell, n); err != nil {
		return err
	}
	err := n.enrol()
	if err == nil && n.cell.Spawn(n.cfg.system, id) != nil {
		err = fmt.Errorf("%w: the actor system has a process with the id %q; choose another", ErrNameTaken, id)
	}
	if err != nil {
		n.home.giveBack()
		n.Gone()
		return err
	}

	if err := started.Wait(ctx, wait.ForChild); err != nil {
		n.abort(nil)
		return err
	}
	if err := started.Err(); err != nil {
		_ = n.done.Wait(ctx, wait.ForChild) // so that its name is free; the first error is the one to tell
		return fmt.Errorf("actor: %s did not start: %w", cell.Name, err)
	}
	return nil
}

// nodeOf returns the actor that ctx belongs to, or nil.
func nodeOf(ctx context.Context) *node {
	if c, ok := ctx.Value(pinned.Key{}).(*pinned.Cell); ok {
		if owner, ok := c.Tenant().(interface{ self() *node }); ok {
			return owner.self()
		}
	}
	return nil
}

var errNoActor = errors.New("actor: the context is not an actor's; use the one given to a constructor or to Receive")

// Self returns the Ref of the actor that ctx belongs to.
func Self[M, R any](ctx context.Context) (*Ref[M, R], error) {
	n := nodeOf(ctx)
	if n == nil {
		return nil, errNoActor
	}
	return refOf[M, R](n)
}

var names sync.Map // name → *node

// Lookup returns the live actor that was spawned [WithName].
func Lookup[M, R any](name string) (*Ref[M, R], error) {
	n, ok := names.Load(name)
	if !ok || n.(*node).starting.Load() != nil {
		return nil, fmt.Errorf("%w: no live actor is named %q", ErrNotFound, name)
	}
	return refOf[M, R](n.(*node))
}

func refOf[M, R any](n *node) (*Ref[M, R], error) {
	ref, ok := n.ref.(*Ref[M, R])
	if !ok {
		return nil, fmt.Errorf("actor: %s is a %T, not a %T; use its message and reply types", &n.cell, n.ref, ref)
	}
	return ref, nil
}
