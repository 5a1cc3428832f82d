package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/fnv"
	"slices"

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
// A probe is no snapshot, so a wait is cut short only when two in a row have met the same messages:
// those were all unhandled at one time, between the two. Only the probe of the cycle's first route
// gets all the way round, so just one wait gives way.
type probe struct {
	origin routeMark
	path   uint64 // a hash of the messages that it has met
	hops   uint64
}

// maxHops ends a probe that has entered a cycle from outside.
const maxHops = 1000

// A routeMark names a route by its oldest message, and orders routes.
type routeMark struct {
	hasRoom uint64 // 0 sorts first, since a wait for room does least harm in giving way
	member  string
	oldest  uint64
}

func (a routeMark) compare(b routeMark) int {
	return cmp.Or(cmp.Compare(a.hasRoom, b.hasRoom), cmp.Compare(a.member, b.member), cmp.Compare(a.oldest, b.oldest))
}

// mark is called with mu held, while a message is on the channel.
func (r *route) mark() routeMark {
	m := routeMark{member: r.member.Address(), oldest: r.backlog[0].id}
	if r.window.Len() < r.window.Limit() {
		m.hasRoom = 1
	}
	return m
}

// probeIfStalled is called at each tick.
func (r *route) probeIfStalled() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sent == 0 {
		return
	}
	mark := r.mark()
	if mark.oldest == r.oldestAtTick {
		r.sendProbe(probe{origin: mark})
	}
	r.oldestAtTick = mark.oldest
}

// sendProbe is called with mu held.
func (r *route) sendProbe(p probe) {
	body := transport.AppendString(nil, p.origin.member)
	for _, n := range []uint64{p.origin.hasRoom, p.origin.oldest, p.path, p.hops} {
		body = transport.AppendNumber(body, n)
	}
	r.session.send(recProbe, r.channel, body)
}

func (s *session) receiveProbe(c *channel, f *transport.Fields) {
	var p probe
	p.origin.member = string(f.Bytes())
	p.origin.hasRoom, p.origin.oldest, p.path, p.hops = f.Number(), f.Number(), f.Number(), f.Number()
	if c == nil || p.hops >= maxHops {
		return
	}
	to := c.exported
	if known, ok := s.member.slots.Load(c.to); ok {
		to = known.(*slot).running()
	}
	if to == nil {
		return
	}
	if exit, ok := deadlock.Trace[awaited](to.Node()); ok && exit.To.passOn(p) {
		exit.Cut(exit.To.route)
	}
}

// awaited is a message that has to be handled for a wait to end.
type awaited struct {
	route *route
	id    uint64
}

// passOn sends p after the message. It reports true instead if p has proved a cycle.
func (a awaited) passOn(p probe) (cycle bool) {
	r := a.route
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sent == 0 {
		return false
	}
	path := fnv.New64a()
	_ = binary.Write(path, binary.LittleEndian, []uint64{p.path, a.id}) // a hash takes any input
	p.path, p.hops = path.Sum64(), p.hops+1
	switch order := p.origin.compare(r.mark()); {
	case order < 0:
		r.sendProbe(p)
	case order == 0:
		cycle, r.lastPath = p.path == r.lastPath, p.path
	}
	return cycle
}

// Stuck implements remoteref.Target. A nil asker stands for a sender that waits for room.
func (r *route) Stuck(search *deadlock.Search, asker remoteref.LocalAsker) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.backlog[:r.sent], func(msg *message) bool {
		return asker == nil || msg.request != nil && msg.request.asker == asker
	})
	return i >= 0 && search.Leave(awaited{r, r.backlog[i].id})
}

// elsewhere is the consumer of a route's window. It is too far away to spin for.
type elsewhere struct{ route *route }

func (e elsewhere) Stuck(s *deadlock.Search) bool             { return s.Tracing() && e.route.Stuck(s, nil) }
func (elsewhere) Includes(context.Context, *park.Caller) bool { return false }
func (elsewhere) Spinner() *park.Spinner                      { return nil }
