package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/fnv"
	"math"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
)

// A probe finds a cycle of waits that passes through routes, by Chandy, Misra and Haas's edge chasing.
//
// A route whose oldest message has gone unhandled for a whole tick sends one after it. The receiver
// sees what that actor is waiting for. If it is a request that another route still holds, or room in
// one, the probe goes on by that route. One that comes back to its own route has been round a cycle.
//
// A probe is no snapshot, so it proves a cycle only when two in a row have met the same messages:
// those were all unhandled at one time, between the two. Only the probe of the cycle's first route
// gets all the way round. It then goes round once more, as far as the wait that is missed least.
type probe struct {
	origin  routeMark
	request uint64        // that the last waiter is waiting for; 0 for room, or if that is unknown
	path    uint64        // a hash of the messages that it has met
	lowest  deadlock.Rank // of the waits that it has met
	weakest uint64        // names the exit that leads on from that wait
	hops    uint64
}

// maxHops ends a probe that has entered a cycle from outside.
const maxHops = 1000

// A routeMark names a route by its oldest message, and orders routes.
type routeMark struct {
	member string
	oldest uint64
}

// probing is what a route keeps for probes. The route's mu guards all but overflowing.
type probing struct {
	oldestAtTick uint64
	returned     probe // the last that came back
	// overflowing has waited for room in a cycle, and need not again until a message has been handled.
	overflowing atomic.Pointer[deadlock.Node]
}

// probeIfStalled is called at each tick.
func (r *route) probeIfStalled() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sent == 0 {
		return
	}
	oldest := r.backlog[0].id
	if oldest == r.oldestAtTick {
		r.sendProbe(recProbe, probe{origin: routeMark{r.member.Address(), oldest}, request: r.returned.request, lowest: math.MaxUint8})
	}
	r.oldestAtTick = oldest
}

// sendProbe is called with mu held.
func (r *route) sendProbe(kind transport.Kind, p probe) { r.session.send(kind, 0, p.encode(r.to)) }

func (p probe) encode(to actorID) []byte {
	body := transport.AppendString(to.append(nil), p.origin.member)
	for _, n := range []uint64{p.origin.oldest, p.request, p.path, uint64(p.lowest), p.weakest, p.hops} {
		body = transport.AppendNumber(body, n)
	}
	return body
}

// relayProbe follows a message that waits here for the actor's old instance to stop elsewhere.
func (m *Member) relayProbe(kind transport.Kind, id actorID, p probe) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p.request, p.hops = 0, p.hops+1
	for _, holder := range m.peers {
		if s := holder.session.Load(); s != nil && holder.holds[id] {
			s.send(kind, 0, p.encode(id))
		}
	}
}

func (s *session) receiveProbe(kind transport.Kind, f *transport.Fields) {
	id := parseActorID(f)
	p := probe{routeMark{string(f.Bytes()), f.Number()}, f.Number(), f.Number(), deadlock.Rank(f.Number()), f.Number(), f.Number()}
	s.mu.Lock()
	asker := s.askers[p.request]
	s.mu.Unlock()
	if p.hops >= maxHops || asker != nil && asker.passedOn.Load() {
		return
	}
	to := s.member.exports.find(id)
	if known, ok := s.member.slots.Load(id); ok {
		to = known.(*slot).running()
	}
	if to == nil {
		s.member.relayProbe(kind, id, p)
		return
	}
	switch exit, ok := deadlock.Trace[awaited](to.Node()); {
	case !ok:
	case kind == recCycle && exit.To.name() == p.weakest:
		if exit.Rank == deadlock.ForRoom && exit.To.request == 0 {
			exit.To.route.overflowing.Store(exit.Victim())
		}
		exit.Cut(exit.To.route)
	default:
		if kind == recProbe && exit.Rank < p.lowest {
			p.lowest, p.weakest = exit.Rank, exit.To.name()
		}
		exit.To.passOn(kind, p)
	}
}

// awaited is what a wait needs of a route: an answer to a request or, for 0, room.
type awaited struct {
	route   *route
	request uint64
	oldest  uint64 // of the route's messages
}

// name is the same for a wait only while its route has made no progress.
func (a awaited) name() uint64 { return hashOf([]byte(a.route.member.Address()), a.request, a.oldest) }

func hashOf(text []byte, numbers ...uint64) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(text) // a hash takes any input
	_ = binary.Write(h, binary.LittleEndian, numbers)
	return h.Sum64()
}

func (a awaited) passOn(kind transport.Kind, p probe) {
	r := a.route
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sent == 0 {
		return
	}
	p.request, p.path, p.hops = a.request, hashOf(nil, p.path, a.name()), p.hops+1
	switch order := cmp.Or(cmp.Compare(p.origin.member, r.member.Address()), cmp.Compare(p.origin.oldest, a.oldest)); {
	case order < 0:
		r.sendProbe(kind, p)
	case order > 0 || kind == recCycle:
	case p != r.returned:
		r.returned = p
	default:
		r.returned, p.hops = probe{}, 0
		r.sendProbe(recCycle, p)
	}
}

// Stuck implements remoteref.Target. A nil asker stands for a sender that waits for room.
func (r *route) Stuck(search *deadlock.Search, asker remoteref.LocalAsker) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if asker == nil {
		return r.sent > 0 && search.Leave(awaited{r, 0, r.backlog[0].id})
	}
	request := r.requestOf(asker)
	return request != nil && r.sent > 0 && search.Leave(awaited{r, request.id, r.backlog[0].id})
}

// elsewhere is the consumer of a route's window. It is too far away to spin for.
type elsewhere struct{ route *route }

func (e elsewhere) Stuck(s *deadlock.Search) bool { return s.Tracing() && e.route.Stuck(s, nil) }

func (e elsewhere) Includes(_ context.Context, c *park.Caller) bool {
	return c != nil && e.route.overflowing.Load() == &c.Node
}

func (elsewhere) Spinner() *park.Spinner { return nil }
