package cluster

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// DefaultIdleTimeout is how long a Kind's actor lives with no message, and with no stash, callback
// or Reply outstanding, unless the Kind has an actor.WithIdleTimeout of its own.
const DefaultIdleTimeout = 10 * time.Minute

// A Kind is a family of actors, one for each id. Sent to another thread it is the same Kind.
type Kind[M, R any] struct {
	_    rules.Handle
	kind kind
}

// An AnyKind is a *[Kind] of any message and reply type.
type AnyKind interface{ untyped() *kind }

// kind is the part of a Kind that does not depend on its types.
type kind struct {
	name        string
	refType     reflect.Type
	mailboxSize int
	start       func(m *Member, id string) (remoteref.Actor, error)
	err         error // why it cannot be used
}

// NewKind returns a Kind. Its name is the same on every member. newActor and opts are as for
// actor.Spawn, with the actor's id as the argument. If anything is wrong with them, [Join]
// says so.
func NewKind[M, R any](name string, newActor func(ctx context.Context, id string) (actor.Actor[M, R], error), opts ...actor.Option) *Kind[M, R] {
	k := kind{name: name, refType: reflect.TypeFor[*actor.Ref[M, R]]()}
	asKind, opts := remoteref.AsKind(name, DefaultIdleTimeout), slices.Clone(opts)
	k.start = func(m *Member, id string) (remoteref.Actor, error) {
		opts := append([]actor.Option{asKind(id).(actor.Option)}, opts...)
		ref, err := actor.Start(context.Background(), construct[M, R], recipe[M, R]{m, newActor, id}, opts...)
		return remoteref.ActorOf(ref), err
	}
	switch k.mailboxSize, k.err = remoteref.CheckOptions(opts); {
	case k.err != nil:
	case name == "":
		k.err = errors.New("it has no name; give it one")
	case newActor == nil:
		k.err = mailbox.ErrNilFunc
	default:
		_, k.err = mailbox.NewRecipe(newActor, "")
	}
	return &Kind[M, R]{kind: k}
}

func (k *Kind[M, R]) untyped() *kind {
	if k == nil || k.kind.start == nil {
		return nil
	}
	return &k.kind
}

// A recipe is the argument of construct.
type recipe[M, R any] struct {
	member   *Member
	newActor func(context.Context, string) (actor.Actor[M, R], error)
	id       string
}

type memberKey struct{}

func construct[M, R any](ctx context.Context, r recipe[M, R]) (actor.Actor[M, R], error) {
	return r.newActor(context.WithValue(ctx, memberKey{}, r.member), r.id)
}

// MemberOf returns the Member that an actor runs on, given the context of a Kind's
// constructor. For any other context it returns nil.
func MemberOf(ctx context.Context) *Member {
	m, _ := ctx.Value(memberKey{}).(*Member)
	return m
}

// Ref returns the address of the actor with the given id, as seen from m. It starts nothing,
// and the same arguments give the same Ref. For a nil Member it returns a nil Ref, whose methods
// return errors.
//
// The Ref outlasts the actor's instances. A message, actor.Watch or Done starts an instance if
// there is none. Stop, StopNow, Watch, Done and Err concern that instance, and the next message
// after it has stopped starts another.
func (k *Kind[M, R]) Ref(m *Member, id string) *actor.Ref[M, R] {
	if m == nil || k.untyped() == nil || k.kind.name == "" {
		return nil
	}
	return m.refTo(k.kind.refType, actorID{kind: k.kind.name, id: id}, k.kind.mailboxSize).(*actor.Ref[M, R])
}

// indexKinds checks the kinds that a member is to run, and returns them by name.
func indexKinds(list []AnyKind) (map[string]*kind, error) {
	kinds := map[string]*kind{}
	for _, typed := range list {
		if typed == nil || typed.untyped() == nil {
			return nil, errors.New("a Kind is nil or zero; make each with NewKind")
		}
		k := typed.untyped()
		if k.err != nil {
			return nil, fmt.Errorf("the kind %q: %w", k.name, k.err)
		}
		if kinds[k.name] != nil {
			return nil, fmt.Errorf("two kinds are named %q; give each a name of its own", k.name)
		}
		kinds[k.name] = k
	}
	return kinds, nil
}
