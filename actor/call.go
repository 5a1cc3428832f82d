package actor

import (
	"context"
	"fmt"
	"reflect"
)

// Returns is embedded in a message, to give the type of its reply to [Call]:
//
//	type Join struct {
//		actor.Returns[int]
//		Name string
//	}
type Returns[T any] struct{}

func (Returns[T]) returns(T) {}

// A Query is a message that embeds [Returns].
type Query[T any] interface{ returns(T) }

// Call is [Ref.Ask] for an actor whose messages have replies of different types. The actor's
// message and reply types are usually interfaces, such as any, and msg says which type this
// reply has. If the handler gives another, the error matches [ErrReplyType]. A handler may reply
// with nil for a type that can be nil, and for struct{}.
func Call[T, M, R any](ctx context.Context, to *Ref[M, R], msg Query[T]) (reply T, err error) {
	m, ok := msg.(M)
	if !ok {
		return reply, fmt.Errorf("actor: %s takes a %v, not a %T", to, reflect.TypeFor[M](), msg)
	}
	r, err := to.Ask(ctx, m)
	if err != nil {
		return reply, err
	}
	if reply, ok = convert[T](r); !ok {
		return reply, fmt.Errorf("%w: the reply to %T must be of type %v, but %s replied with %T", ErrReplyType, msg, reflect.TypeFor[T](), to, r)
	}
	return reply, nil
}
