// Package room is the chat example's room: an actor that repeats what each member says to all.
package room

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/supervision"
)

// Ref is the address of a room, or of a member, which is sent a [Line] for all that is said.
type Ref = actor.Ref[any, any]

// The messages that a room takes.
type (
	// Join adds a member.
	Join struct {
		actor.Returns[Joined]
		Member *Ref
	}
	// Leave removes one.
	Leave struct{ Member *Ref }
	// Say returns once every member has been sent the text.
	Say struct {
		actor.Returns[struct{}]
		From, Text string
	}
	// Roll throws a die for all to see.
	Roll struct {
		actor.Returns[int]
		From  string
		Sides int
	}
)

// Joined is the reply to [Join].
type Joined struct {
	Room    *Ref
	Members int
}

// A Line is something that was said in a room.
type Line struct{ Room, From, Text string }

// Policy has a room go on after a panic. A restart would forget who is in it, and no message
// can leave that half changed.
var Policy = supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive { return supervision.Resume }}

type room struct {
	name    string
	self    *Ref
	lines   *actor.Topic[any]
	members map[string]func() // ends each one's subscription
	closing bool
}

// New makes an empty room.
func New(ctx context.Context, name string) (actor.Actor[any, any], error) {
	self, err := actor.Self[any, any](ctx)
	return &room{name: name, self: self, lines: actor.NewTopic[any](), members: map[string]func(){}}, err
}

func (r *room) Receive(ctx context.Context, msg any) (any, error) {
	switch msg := msg.(type) {
	case Join:
		return r.join(msg.Member)
	case Leave:
		if unsubscribe, ok := r.members[msg.Member.String()]; ok {
			unsubscribe()
			delete(r.members, msg.Member.String())
		}
		return nil, nil
	case Say:
		r.publish(ctx, msg.From, msg.Text)
		return nil, nil
	case Roll:
		n := 1 + rand.IntN(msg.Sides) // the bug: this panics for a die with no sides
		r.publish(ctx, msg.From, fmt.Sprint("rolls ", n))
		return n, nil
	}
	return nil, fmt.Errorf("a room takes no %T", msg)
}

func (r *room) join(member *Ref) (Joined, error) {
	if r.closing { // the message came in just before the mailbox closed
		return Joined{}, actor.ErrStopped
	}
	unsubscribe, err := actor.Subscribe(r.lines, member)
	if err != nil {
		return Joined{}, err
	}
	r.members[member.String()] = unsubscribe
	return Joined{r.self, r.lines.Len()}, nil
}

// publish goes on if the speaker leaves. Its error is about members that cannot keep up, and
// each of those hears of it as a dead letter.
func (r *room) publish(ctx context.Context, from, text string) {
	_ = r.lines.Publish(context.WithoutCancel(ctx), Line{r.name, from, text})
}

// OnIdle closes a room that is empty.
func (r *room) OnIdle(ctx context.Context) {
	if r.closing = r.lines.Len() == 0; r.closing {
		_ = r.self.Stop(ctx) // an actor's own Stop cannot fail
	}
}
