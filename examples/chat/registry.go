package main

import (
	"context"
	"errors"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/examples/chat/room"
)

// enter asks the registry to put a member in a room. It is the room that replies.
type enter struct {
	actor.Returns[room.Joined]
	Room   string
	Member *room.Ref
}

type registryRef = actor.Ref[enter, any]

// A registry is the parent of the rooms, and opens each on first use.
type registry struct {
	idle  time.Duration
	rooms map[string]*room.Ref
	names map[string]string // of the rooms, by the names of their actors
}

func newRegistry(_ context.Context, idle time.Duration) (actor.Actor[enter, any], error) {
	return &registry{idle, map[string]*room.Ref{}, map[string]string{}}, nil
}

func (r *registry) Receive(ctx context.Context, e enter) (any, error) {
	if open := r.rooms[e.Room]; open != nil {
		if err := actor.Forward[any](ctx, open, room.Join{Member: e.Member}); !errors.Is(err, actor.ErrStopped) {
			return nil, err
		}
	}
	opened, err := actor.Start(ctx, room.New, e.Room, actor.WithoutPinning(), actor.WithPolicy(room.Policy), actor.WithIdleTimeout(r.idle))
	if err != nil {
		return nil, err
	}
	r.rooms[e.Room], r.names[opened.String()] = opened, e.Room
	return nil, errors.Join(actor.Watch(ctx, opened), actor.Forward[any](ctx, opened, room.Join{Member: e.Member}))
}

// OnTerminated forgets a room that has closed, unless another has taken its name.
func (r *registry) OnTerminated(_ context.Context, t actor.Terminated) {
	if name := r.names[t.Actor]; r.rooms[name].String() == t.Actor {
		delete(r.rooms, name)
	}
	delete(r.names, t.Actor)
}
