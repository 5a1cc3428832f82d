package cluster

import (
	"math/bits"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/transport"
)

// A probe finds a cycle of waits that passes through members. It is a depth-first search of debts
// that travels, with all its state, to each debtor in turn.
//
// One starts from each debt that has been unpaid for a whole tick. The debtor sees which further
// debts hold it up, and adds those to the probe. If it is held up by none, it is working, and the
// probe ends. A probe that has met its origin again and has nothing left to visit has found debts
// that only hold up one another. Only the one from the debt with the lowest name gets so far.
//
// A round is no snapshot, so a second follows after deadlock.Patience. If that meets the same debts,
// they were all unpaid at one time, between the two. A third round then cuts the wait that is
// missed least.
type probe struct {
	round  uint64
	origin debt
	todo   []debt // the last is the one in hand
	hops   uint64
	// seen has the names of the debts at forks, and of one at each power of two of hops. That is
	// enough to end every loop, and keeps the probe small in a long ring.
	seen []uint64

	found, foundBefore findings // by this round so far, and by the last
}

// The rounds.
const (
	finding = iota
	confirming
	cutting
)

type findings struct {
	path    uint64 // a hash of the debts that each debt is held up by
	closed  bool   // the origin is one of those
	lowest  deadlock.Rank
	weakest uint64 // the path up to the debt whose trail has a wait of that rank
}

// maxHops ends a probe that members pass back and forth while they disagree on who holds an actor.
const maxHops = 100_000

// probeStalled starts probes from the debts of s that were there at the last tick too.
func (s *session) probeStalled() {
	var stalled []debt
	for _, r := range s.routes() {
		r.mu.Lock()
		d, ok := r.oldestDebt()
		if ok && d.id == r.oldestAtTick && len(r.backlog) > 1 { // a lone message holds up only its own asker
			stalled = append(stalled, d)
		}
		r.oldestAtTick = d.id
		r.mu.Unlock()
	}
	s.mu.Lock()
	for id, a := range s.askers {
		if a.sawTick && !a.watches {
			stalled = append(stalled, debt{debtor: s.member.Address(), creditor: s.peer.address, id: id})
		}
		a.sawTick = true
	}
	s.mu.Unlock()
	for _, d := range stalled {
		s.member.startRound(probe{origin: d})
	}
}

func (m *Member) startRound(last probe) {
	m.pass(probe{
		round: last.round, origin: last.origin, todo: []debt{last.origin},
		found: findings{lowest: deadlock.NoWait}, foundBefore: last.found,
	})
}

// pass takes p to the debtor of the debt in hand.
func (m *Member) pass(p probe) {
	if p.hops++; p.hops > maxHops {
		return
	}
	if debtor := p.todo[len(p.todo)-1].debtor; debtor == m.Address() {
		m.visit(p)
	} else if s := m.sessionWith(debtor); s != nil {
		s.send(recProbe, p.round, p.encode())
	}
}

// visit follows the debt in hand through this process.
func (m *Member) visit(p probe) {
	var d debt
	d, p.todo = p.todo[len(p.todo)-1], p.todo[:len(p.todo)-1]
	payer, actor := m.payer(d)
	if payer == nil { // it may wait for the actor's old instance to stop elsewhere
		if holder := m.holder(actor); holder != "" {
			p.todo = append(p.todo, debt{debtor: holder, actor: actor})
			m.pass(p)
		}
		return
	}
	trail, stuck := deadlock.Trace[exit](payer)
	if !stuck || !p.add(trail) {
		return
	}
	last := trail.Exits[len(trail.Exits)-1].route
	switch m := last.member; { // this process may be in several clusters
	case p.round == cutting && p.found.path == p.foundBefore.weakest:
		for _, e := range trail.Exits {
			if trail.Rank == deadlock.ForRoom && e.actor != (actorID{}) {
				e.route.overflowing.Store(trail.Victim())
			}
		}
		trail.Cut(last)
	case len(p.todo) > 0:
		m.pass(p)
	case p.round == finding && p.found.closed && p.found.lowest != deadlock.NoWait:
		p.round = confirming
		time.AfterFunc(deadlock.Patience, func() { m.startRound(p) })
	case p.round == confirming && p.found == p.foundBefore:
		p.round = cutting
		m.startRound(p)
	}
}

// add takes in what holds up the debt in hand. It reports false if another probe has the better claim.
func (p *probe) add(trail deadlock.Trail[exit]) bool {
	origin := p.origin.name()
	for _, e := range trail.Exits {
		name := e.name()
		p.found.path = hashOf(nil, p.found.path, name)
		switch {
		case name < origin:
			return false
		case name == origin:
			p.found.closed = true
		case !slices.Contains(p.seen, name):
			if p.todo = append(p.todo, e.debt); len(trail.Exits) > 1 || bits.OnesCount64(p.hops) == 1 {
				p.seen = append(p.seen, name)
			}
		}
	}
	if p.found.path = hashOf(nil, p.found.path, uint64(trail.Rank)); trail.Rank < p.found.lowest {
		p.found.lowest, p.found.weakest = trail.Rank, p.found.path
	}
	return true
}

func (p probe) encode() []byte {
	body := transport.AppendNumber(p.foundBefore.append(p.found.append(p.origin.append(nil))), p.hops)
	body = transport.AppendNumber(body, uint64(len(p.seen)))
	for _, name := range p.seen {
		body = transport.AppendNumber(body, name)
	}
	for _, d := range p.todo {
		body = d.append(body)
	}
	return body
}

func (f findings) append(buf []byte) []byte {
	var closed uint64
	if f.closed {
		closed = 1
	}
	for _, n := range []uint64{f.path, closed, uint64(f.lowest), f.weakest} {
		buf = transport.AppendNumber(buf, n)
	}
	return buf
}

func parseFindings(f *transport.Fields) findings {
	return findings{f.Number(), f.Number() == 1, deadlock.Rank(f.Number()), f.Number()}
}

func (s *session) receiveProbe(round uint64, f *transport.Fields) error {
	p := probe{round: round, origin: parseDebt(f), found: parseFindings(f), foundBefore: parseFindings(f), hops: f.Number()}
	for n := f.Number(); n > 0 && f.Err() == nil; n-- {
		p.seen = append(p.seen, f.Number())
	}
	for len(f.Rest) > 0 && f.Err() == nil {
		p.todo = append(p.todo, parseDebt(f))
	}
	if f.Err() != nil || len(p.todo) == 0 {
		return transport.ErrProtocol
	}
	s.member.visit(p)
	return nil
}
