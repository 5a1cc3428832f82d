// Package cluster spreads actors over several processes and machines.
//
// Each process calls [Join], and becomes a [Member]. A [Kind] is a family of actors, one for
// each id. Such an actor starts when it is first used, on the member that its id belongs to,
// and stops when it is idle. [Kind.Ref] returns an ordinary *actor.Ref to it on any member.
//
// Messages are plain Go values, and may hold an *actor.Ref or an *actor.Reply. Those from one
// sender are handled in order, and none is handled twice. A type that travels inside an
// interface needs remote.RegisterType, and a sentinel error remote.RegisterError, from
// package threadpool/remote.
//
// A Proto.Actor provider, such as that for etcd, says who the members are, and Proto.Actor's
// rendezvous hash places the actors. Members talk over mutual TLS.
package cluster

// A message goes from a route (route.go), over the session with the member that owns its id
// (session.go), to an arrival (arrival.go), which a slot (slot.go) gives to the actor.
//
// Locks are taken in this order: Member.mu, slot.mu, session.mu; and route.mu, session.mu.

import (
	"errors"

	"github.com/cloister-go/cloister/threadpool/remote"
)

// MaxMessageSize is the most bytes that one encoded message or reply can have: 16 MiB.
const MaxMessageSize = 16 << 20

var (
	// ErrUnavailable is the outcome of a message that was not delivered, because no member
	// could take it. It is safe to send it again.
	ErrUnavailable = errors.New("cluster: the message was not delivered")
	// ErrMemberLost is the outcome of a message whose member died, froze or was cut off after
	// it was sent. The message is in doubt: it may have been handled, wholly or in part. It is
	// also the cause that the watchers of that member's actors are given.
	ErrMemberLost = errors.New("cluster: the member was lost")
	// ErrEvicted says that the cluster has gone on without this member. See [Member.Err].
	ErrEvicted = errors.New("cluster: this member has been evicted")
	// ErrTypeMismatch is the outcome of a message to an actor whose member defines the message
	// or reply type differently.
	ErrTypeMismatch = errors.New("cluster: the members have different types")
	// ErrTooLarge refuses a message or a reply that would be longer than [MaxMessageSize].
	ErrTooLarge = remote.ErrTooLarge
)

func init() {
	remote.RegisterError("cloister/cluster.ErrUnavailable", ErrUnavailable)
	remote.RegisterError("cloister/cluster.ErrMemberLost", ErrMemberLost)
	remote.RegisterError("cloister/cluster.ErrEvicted", ErrEvicted)
	remote.RegisterError("cloister/cluster.ErrTypeMismatch", ErrTypeMismatch)
}
