package cluster

import (
	"cmp"
	"maps"
	"math/bits"
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/transport"
)

// A probe finds a cycle of waits that passes through members. It is a search of debts that
// travels, with all its state, to each debtor in turn.
//
// One starts from each debt that has been unpaid for a whole tick. The debtor sees which further
// debts hold it up, and adds those to the probe. If none does, the debt is free. That ends the probe,
// or has it start again if it has passed a fork, where another branch may still be stuck. A probe that
// has met its origin again and has nothing left to visit has found debts that only hold up one
// another. It takes those with a lower name than its origin to be free, so only one gets so far.
//
// A round is no snapshot, so a second follows after deadlock.Patience. If that meets the same debts,
// they were all unpaid at one time, between the two. A third round then cuts the wait that is
// missed least.
type probe struct {
	round       uint64
	origin      debt
	free        names    // the debts that have proved so
	foundBefore findings // by the last round

	found findings
	todo  map[string][]debt // by debtor
	steps uint64
	// seen has the debts and payers where the search branches, and a debt at each power of two of
	// steps. That is enough to end every loop, and keeps the probe small in a long ring.
	seen names

	via *Member // that the last exit belongs to; this process may be in several clusters
}

type names map[uint64]bool

// The rounds.
const (
	finding = iota
	confirming
	cutting
)

type findings struct {
	path    uint64 // a hash of the debts that each debt is held up by
	closed  bool   // the origin is one of those
	forked  bool
	lowest  deadlock.Rank
	weakest uint64 // the path up to the debt whose trail has a wait of that rank
}

// maxSteps ends a probe that members pass back and forth while they disagree on who holds an actor.
const maxSteps = 1 << 20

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
		if a.sawTick && a.awaited() {
			stalled = append(stalled, newDebt(s.member.Address(), s.peer.address, id, actorID{}))
		}
		a.sawTick = true
	}
	s.mu.Unlock()
	for _, d := range stalled {
		p := &probe{origin: d, free: names{}, via: s.member}
		p.begin(finding)
		s.member.pursue(p)
	}
}

func (p *probe) begin(round uint64) {
	p.round, p.foundBefore, p.found = round, p.found, findings{lowest: deadlock.NoWait}
	p.todo, p.steps, p.seen = map[string][]debt{}, 0, names{}
	p.push(p.origin)
}

func (p *probe) push(d debt) { p.todo[d.debtor] = append(p.todo[d.debtor], d) }

// pursue visits this member's debts, and then passes the probe on.
func (m *Member) pursue(p *probe) {
	for goOn := true; goOn && p.steps < maxSteps; {
		switch own := p.todo[m.Address()]; {
		case len(own) > 0:
			if p.todo[m.Address()] = own[1:]; len(own) == 1 {
				delete(p.todo, m.Address())
			}
			p.steps++
			goOn = m.visit(p, own[0])
		case len(p.todo) > 0:
			next := slices.Min(slices.Collect(maps.Keys(p.todo)))
			if s := cmp.Or(m.sessionWith(next), p.via.sessionWith(next)); s != nil {
				s.send(recProbe, p.round, p.encode())
			}
			return
		case p.round == finding && p.found.closed && p.found.lowest != deadlock.NoWait:
			p.begin(confirming)
			time.AfterFunc(deadlock.Patience, func() { m.pursue(p) })
			return
		case p.round == confirming && p.found == p.foundBefore:
			p.begin(cutting)
		default:
			return
		}
	}
}

// visit follows d through this process, and reports whether the probe is to go on.
func (m *Member) visit(p *probe, d debt) bool {
	payer, actor := m.payer(d)
	if payer == nil {
		if d.debtor, d.actor = m.holder(actor), actor; d.debtor == "" {
			return p.retryWithout(d)
		}
		p.push(d) // it waits for the actor's old instance to stop there
		return true
	}
	payerName := hashOf(m.Address(), 0, uint64(reflect.ValueOf(payer).Pointer()))
	if p.seen[payerName] {
		return true
	}
	trail, stuck := deadlock.Trace(payer, func(e exit) bool { return e.name >= p.origin.name && !p.free[e.name] })
	if !stuck {
		return p.retryWithout(d)
	}
	if p.add(trail); len(trail.Exits) > 1 {
		p.seen[payerName] = true
	}
	if p.round != cutting || p.found.path != p.foundBefore.weakest {
		return true
	}
	for _, e := range trail.Exits {
		if trail.Rank == deadlock.ForRoom && e.actor != (actorID{}) {
			e.route.overflowing.Store(trail.Victim())
		}
	}
	trail.Cut(trail.Exits[0].route)
	return false
}

// retryWithout takes in that d is free, and reports whether the origin may be stuck all the same.
func (p *probe) retryWithout(d debt) bool {
	retry := p.round == finding && p.found.forked && d.name != p.origin.name
	if retry {
		p.free[d.name] = true
		p.begin(finding)
	}
	return retry
}

// add takes in what holds up a debt.
func (p *probe) add(trail deadlock.Trail[exit]) {
	for _, e := range trail.Exits {
		p.found.path, p.via = hashOf("", p.found.path, e.name), e.route.member
		if e.name == p.origin.name {
			p.found.closed = true
		} else if !p.seen[e.name] {
			if p.push(e.debt); len(trail.Exits) > 1 || bits.OnesCount64(p.steps) == 1 {
				p.seen[e.name] = true
			}
		}
	}
	p.found.forked = p.found.forked || trail.Forks
	if p.found.path = hashOf("", p.found.path, uint64(trail.Rank)); trail.Rank < p.found.lowest {
		p.found.lowest, p.found.weakest = trail.Rank, p.found.path
	}
}

func (p *probe) encode() []byte {
	body := p.free.append(p.foundBefore.append(p.origin.append(nil)))
	body = p.seen.append(transport.AppendNumber(p.found.append(body), p.steps))
	for _, debts := range p.todo {
		for _, d := range debts {
			body = d.append(body)
		}
	}
	return body
}

func (s *session) receiveProbe(round uint64, f *transport.Fields) error {
	p := &probe{
		round: round, origin: parseDebt(f), foundBefore: parseFindings(f), free: parseNames(f),
		found: parseFindings(f), steps: f.Number(), seen: parseNames(f), todo: map[string][]debt{}, via: s.member,
	}
	for len(f.Rest) > 0 {
		p.push(parseDebt(f))
	}
	if f.Err() == nil {
		s.member.pursue(p)
	}
	return f.Err()
}

func (n names) append(buf []byte) []byte {
	buf = transport.AppendNumber(buf, uint64(len(n)))
	for name := range n {
		buf = transport.AppendNumber(buf, name)
	}
	return buf
}

func parseNames(f *transport.Fields) names {
	parsed := names{}
	for n := f.Number(); n > 0 && f.Err() == nil; n-- {
		parsed[f.Number()] = true
	}
	return parsed
}

func (f findings) append(buf []byte) []byte {
	for _, n := range []uint64{f.path, protowire.EncodeBool(f.closed), protowire.EncodeBool(f.forked), uint64(f.lowest), f.weakest} {
		buf = transport.AppendNumber(buf, n)
	}
	return buf
}

func parseFindings(f *transport.Fields) findings {
	return findings{f.Number(), f.Number() != 0, f.Number() != 0, deadlock.Rank(f.Number()), f.Number()}
}
