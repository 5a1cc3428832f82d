package cluster

import (
	"context"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/transport"
)

// This file joins the members' wait-for graphs. A wait leaves one member as a debt, and enters the
// next as whatever has to act to pay it.

// A debt is what one member owes another: the answer to a request, or the handling of the oldest
// message on a route. Later messages on that route, and waits for room in it, depend on the second.
type debt struct {
	debtor, creditor string  // addresses
	id               uint64  // of the request or message
	actor            actorID // zero for an answer
}

func (d debt) append(buf []byte) []byte {
	return d.actor.append(transport.AppendNumber(transport.AppendString(transport.AppendString(buf, d.debtor), d.creditor), d.id))
}

func parseDebt(f *transport.Fields) debt {
	return debt{string(f.Bytes()), string(f.Bytes()), f.Number(), parseActorID(f)}
}

// name is the same on every member.
func (d debt) name() uint64 { return hashOf(d.append(nil)) }

func hashOf(text []byte, numbers ...uint64) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(text) // a hash takes any input
	_ = binary.Write(h, binary.LittleEndian, numbers)
	return h.Sum64()
}

// An exit is a debt that a wait in this process depends on, and the route that it arose on.
type exit struct {
	debt
	route *route
}

// Stuck implements deadlock.Source.
func (r *request) Stuck(s *deadlock.Search) bool {
	if !s.Tracing() || r.settled.Load() || r.recalled.Load() {
		return false
	}
	to := r.session.Load()
	if to == nil { // it has yet to be sent
		return elsewhere{r.route}.Stuck(s)
	}
	s.Leave(exit{debt{debtor: to.peer.address, creditor: to.member.Address(), id: r.id}, r.route})
	return true
}

// oldestDebt reports false if no message is on the channel. mu is held.
func (r *route) oldestDebt() (debt, bool) {
	if r.sent == 0 {
		return debt{}, false
	}
	return debt{r.session.peer.address, r.member.Address(), r.backlog[0].id, r.to}, true
}

// elsewhere is the consumer of a route's window. It is too far away to spin for.
type elsewhere struct{ route *route }

func (e elsewhere) Stuck(s *deadlock.Search) bool {
	if !s.Tracing() {
		return false
	}
	e.route.mu.Lock()
	defer e.route.mu.Unlock()
	d, ok := e.route.oldestDebt()
	if ok {
		s.Leave(exit{d, e.route})
	}
	return ok
}

func (e elsewhere) Includes(_ context.Context, c *park.Caller) bool {
	return c != nil && e.route.overflowing.Load() == &c.Node
}

func (elsewhere) Spinner() *park.Spinner { return nil }

// payer returns what has to act for this member to pay d. If that is an actor which is not running
// here, it returns nil and the actor's id. The id is zero if d has been paid.
func (m *Member) payer(d debt) (deadlock.Source, actorID) {
	id := d.actor
	if id == (actorID{}) {
		a := m.sessionWith(d.creditor).asker(d.id)
		if a == nil {
			return nil, id
		}
		if a.channel != nil {
			id = a.channel.to
		}
		if duty := a.duty.Load(); duty != nil && !m.slotOf(id).holdsBack(a) {
			return duty.Source, id
		}
	}
	to := m.exports.find(id)
	if s := m.slotOf(id); s != nil {
		to = s.running()
	}
	if to == nil {
		return nil, id
	}
	return to.Node(), id
}

// holdsBack reports whether a is that of a Reply in a message which waits for the next instance. s
// may be nil.
func (s *slot) holdsBack(a *remoteAsker) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.queue, func(queued *arrival) bool { return slices.Contains(queued.replies, a) })
}
