package actor

import (
	"context"
	"errors"
	"fmt"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/option"
	"github.com/cloister-go/cloister/supervision"
)

// An Option configures [Spawn], [Start] and [Props]; [SpawnThread] and [Go]; or [PinProps].
// Each says which it applies to, and is an error for the others.
type Option func(*config) error

// The functions that take options.
const (
	forActor  option.Use = "actor.Spawn"
	forThread option.Use = "actor.SpawnThread"
	forProps  option.Use = "actor.PinProps"
)

type config struct {
	option.Use
	kind        *kind
	name        string
	boot        *mailbox.Bootloader
	mailboxSize int
	idleTimeout time.Duration
	group       *Group
	unpinned    bool
	idleWaits   bool // the idle timeout spares an actor that has unfinished work

	policy, childPolicy *supervision.Policy
	*inherited
}

// inherited is the options that a child takes from its parent unless it has its own. Many
// actors share one, so it is changed only through override.
type inherited struct {
	system       *proto.ActorSystem // nil for the default one
	onPanic      fault.Reporter
	onError      func(error)
	onDeadLetter func(DeadLetter)
	meters       *meters
}

var defaults inherited

func (c *config) override() *inherited {
	c.inherited = new(*c.inherited)
	return c.inherited
}

func (c *config) apply(opts []Option) error {
	if c.inherited == nil {
		c.inherited = &defaults
	}
	err := option.Apply(c, opts)
	if err == nil && c.unpinned && c.group != nil {
		err = errors.New("actor: WithGroup and WithoutPinning each say where to run; leave one out")
	}
	if err != nil {
		c.boot.Undo()
	}
	return err
}

// WithName names an actor or thread in errors, reports and profiler labels. An
// actor's name is unique among live actors, and [Lookup] finds it.
func WithName(name string) Option {
	return option.Only("WithName", func(c *config) error {
		c.name = name
		return nil
	}, forActor, forThread)
}

// WithBootloader has a thread or actor call fn, with a copy of arg, on its own
// thread before anything else, and again at each restart. If fn fails, so does the
// thread's future, or the actor's start.
func WithBootloader[A any](fn func(context.Context, A) error, arg A) Option {
	return option.Only("WithBootloader", func(c *config) (err error) {
		c.boot.Undo()
		if c.boot, err = mailbox.NewBootloader(fn, arg); err != nil {
			return fmt.Errorf("actor: bootloader: %w", err)
		}
		return nil
	}, forActor, forThread)
}

const defaultMailboxSize = 1024

// WithMailboxSize bounds the messages that wait for an actor. The default, and 0,
// is 1,024. A mailbox takes memory only for what it holds.
func WithMailboxSize(n int) Option {
	return option.Only("WithMailboxSize", func(c *config) error {
		if c.mailboxSize = n; n < 0 {
			return fmt.Errorf("actor: mailbox size %d; use a positive number, or 0 for %d", n, defaultMailboxSize)
		}
		return nil
	}, forActor)
}

// WithGroup puts an actor, or pinned Props, on one of g's threads instead of a
// thread of its own.
func WithGroup(g *Group) Option {
	return option.Only("WithGroup", func(c *config) error {
		if c.group = g; g == nil || g.threads == nil {
			return errNoGroup
		}
		return nil
	}, forActor, forProps)
}

// WithoutPinning runs an actor, a thread's function or pinned Props on Go's scheduler, with
// no thread of its own. That is faster and smaller, and right for any code that uses no
// thread-bound state. An idle actor has no goroutine, and one that blocks holds up no other.
// All else is the same, except that the body of an iter.Pull iterator counts as another
// goroutine. Children do not inherit it.
func WithoutPinning() Option { return withoutPinning }

func withoutPinning(c *config) error {
	c.unpinned = true
	return nil
}

// WithPolicy decides what follows an actor's failure. The default is its parent's
// [WithChildPolicy], or else to restart every time.
//
// Whatever the policy, a constructor that fails on a restart is tried again with
// backoff, for as long as MaxRestarts allows. One that fails because its argument has
// moved (transfer.ErrTaken, future.ErrMoved) can never succeed, and stops the actor at once.
func WithPolicy(policy supervision.Policy) Option {
	return option.Only("WithPolicy", func(c *config) error {
		c.policy = &policy
		return policy.Validate()
	}, forActor)
}

// WithChildPolicy is the policy of an actor's children, unless they have their own.
func WithChildPolicy(policy supervision.Policy) Option {
	return option.Only("WithChildPolicy", func(c *config) error {
		c.childPolicy = &policy
		return policy.Validate()
	}, forActor)
}

// WithPanicHandler reports each panic to fn instead of slog.Default. It applies to
// threads, actors and pinned Props. The exception's Actor and MessageType say where it was.
//
// Like the other handlers, fn may capture variables, must be safe for concurrent
// use, and is inherited by an actor's children.
func WithPanicHandler(fn func(*supervision.RemoteException)) Option {
	return option.Only("WithPanicHandler", func(c *config) error {
		c.override().onPanic = fn
		return nil
	}, forActor, forThread, forProps)
}

// WithErrorHandler reports to fn, instead of slog.Default, an actor's errors that
// nobody is waiting for: those from a Tell, from a constructor on a restart, and
// supervision.ErrTooManyRestarts.
func WithErrorHandler(fn func(error)) Option {
	return option.Only("WithErrorHandler", func(c *config) error {
		c.override().onError = fn
		return nil
	}, forActor)
}

// WithDeadLetterHandler gives fn each message that an actor accepted and will never
// handle, other than requests, whose futures fail. Without it they are counted in a
// line to slog.Default.
func WithDeadLetterHandler(fn func(DeadLetter)) Option {
	return option.Only("WithDeadLetterHandler", func(c *config) error {
		c.override().onDeadLetter = fn
		return nil
	}, forActor)
}

// WithSystem runs an actor, and its children, in a Proto.Actor system of the
// program's own, whose actors can then send to [Ref.PID]. The actor's name, if it
// has one, is its id there.
func WithSystem(system *proto.ActorSystem) Option {
	return option.Only("WithSystem", func(c *config) error {
		c.override().system = system
		return nil
	}, forActor)
}
