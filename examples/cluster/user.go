package main

import (
	"context"
	"log"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/examples/chat/room"
	"github.com/cloister-go/cloister/transfer"
)

// A login says where a user is, what it listens to, and where it puts what it hears.
type login struct {
	member *cluster.Member
	rooms  []string
	screen transfer.Shared[chan room.Line]
}

// A user is an ordinary actor. Its Ref travels to the rooms, which may be on any member.
type user struct {
	login
	self    *room.Ref
	watched map[string]*room.Ref // by the name that Terminated gives
}

func newUser(ctx context.Context, l login) (actor.Actor[any, any], error) {
	self, err := actor.Self[any, any](ctx)
	u := &user{login: l, self: self, watched: map[string]*room.Ref{}}
	for i := 0; i < len(l.rooms) && err == nil; i++ {
		err = u.enter(ctx, rooms.Ref(l.member, l.rooms[i]))
	}
	return u, err
}

// enter watches first, so that it hears if the instance that it joins should stop.
func (u *user) enter(ctx context.Context, r *room.Ref) error {
	u.watched[r.String()] = r
	if err := actor.Watch(ctx, r); err != nil {
		return err
	}
	_, err := actor.Call(ctx, r, room.Join{Member: u.self})
	return err
}

func (u *user) Receive(_ context.Context, msg any) (any, error) {
	if line, ok := msg.(room.Line); ok {
		u.screen.Value() <- line
	}
	return nil, nil
}

// OnTerminated follows a room that has moved, since its next instance knows nobody.
func (u *user) OnTerminated(ctx context.Context, t actor.Terminated) {
	if err := u.enter(ctx, u.watched[t.Actor]); err != nil {
		log.Printf("cannot get back into %s: %v", t.Actor, err)
	}
}
