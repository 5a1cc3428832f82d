package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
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
	name             uint64  // a hash, which stays the same if another member takes over the debt
}

func newDebt(debtor, creditor string, id uint64, actor actorID) debt {
	return debt{debtor, creditor, id, actor, hashOf(creditor, id, uint64(len(actor.kind)+len(actor.member)))}
}

func (d debt) append(buf []byte) []byte {
	buf = transport.AppendString(transport.AppendString(buf, d.debtor), d.creditor)
	return transport.AppendNumber(d.actor.append(transport.AppendNumber(buf, d.id)), d.name)
}

func parseDebt(f *transport.Fields) debt {
	return debt{string(f.Bytes()), string(f.Bytes()), f.Number(), parseActorID(f), f.Number()}
}

// hashOf is the same on every member.
func hashOf(text string, a, b uint64) uint64 {
	buf := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(make([]byte, 0, 64), a), b)
	sum := sha256.Sum256(append(buf, text...))
	return binary.LittleEndian.Uint64(sum[:])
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
	return s.Leave(exit{newDebt(to.peer.address, to.member.Address(), r.id, actorID{}), r.route})
}

// oldestDebt reports false if no message is on the channel. mu is held.
func (r *route) oldestDebt() (debt, bool) {
	if r.sent == 0 {
		return debt{}, false
	}
	return newDebt(r.session.peer.address, r.member.Address(), r.backlog[0].id, r.to), true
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
	return ok && s.Leave(exit{d, e.route})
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
