package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	protocluster "github.com/asynkron/protoactor-go/cluster"
)

// Members learn of a change at different moments, and so for a while disagree on where an id
// belongs. To keep it from running on two of them, each follows a change with a recHold for every
// actor that it must give up, then the hash of its new view, and a recRelease as each of
// those actors stops. A member starts an actor only when all the others have announced the view
// that it has itself, and none holds that id. So two instances overlap only if a member is
// dropped from the list while it is still running.

// A peer is a member that the provider lists. It outlasts its sessions.
type peer struct {
	address string
	forget  context.CancelFunc // stops dialing it
	session atomic.Pointer[session]
	view    atomic.Uint64 // the hash that it last announced, or 0

	// Guarded by Member.mu.
	hello   hello // zero until it has been met
	status  status
	holds   map[actorID]bool
	dialErr error
}

// hasActors reports whether p is between joining and having left.
func (p *peer) hasActors() bool { return p.status == active || p.status == leaving }

func (p *peer) unreachable() error {
	if p.dialErr != nil {
		return fmt.Errorf("the member at %s cannot be reached: %w", p.address, p.dialErr)
	}
	return fmt.Errorf("the member at %s does not answer", p.address)
}

// A view is one member's idea of the cluster at one moment. It does not change.
type view struct {
	hash      uint64 // of the active members; never 0
	placement *protocluster.Rendezvous
	placed    map[string]*peer // the active members, by what placement calls them
	peers     map[string]*peer // those that have not left, by address
	all       []*peer          // this member included
	active    []string
	nodes     []string
}

func newView(peers []*peer) *view {
	v := &view{all: peers, placement: protocluster.NewRendezvous(), placed: map[string]*peer{}, peers: map[string]*peer{}}
	var members protocluster.Members
	for _, p := range peers {
		if p.status != left {
			v.peers[p.address] = p
		}
		if p.status != active {
			continue
		}
		// The rendezvous hash is FNV, which shares ids unevenly among addresses that are nearly alike.
		member := &protocluster.Member{Id: p.hello.Incarnation, Host: fmt.Sprintf("%.8x", sha256.Sum256([]byte(p.address))), Kinds: p.hello.Kinds}
		members, v.placed[member.Address()] = append(members, member), p
		if v.active = append(v.active, p.address); p.hello.Node != "" {
			v.nodes = append(v.nodes, p.hello.Node)
		}
	}
	slices.Sort(v.active)
	slices.Sort(v.nodes)
	v.placement.UpdateMembers(members)
	v.hash = protocluster.TopologyHash(members) | 1
	return v
}

// owner returns the member that an actor belongs to, or nil.
func (v *view) owner(a actorID) *peer {
	if a.exported() {
		return v.peers[a.member]
	}
	return v.placed[v.placement.GetByClusterIdentity(protocluster.NewClusterIdentity(a.id, a.kind))]
}

// sessions returns those that are open, the one with this member itself included.
func (m *Member) sessions() (open []*session) {
	for _, p := range m.view.Load().all {
		if s := p.session.Load(); s != nil {
			open = append(open, s)
		}
	}
	return open
}

// sessionWith returns nil unless one is open to the member at address, which may be m.
func (m *Member) sessionWith(address string) *session {
	if p := m.view.Load().peers[address]; p != nil {
		return p.session.Load()
	}
	return nil
}

// setListed takes the provider's word on who the members are.
func (m *Member) setListed(addresses map[string]bool) {
	var dropped []*peer
	m.change(func() {
		if m.ctx.Err() != nil {
			return
		}
		if addresses[m.self.address] {
			m.listed = true
		} else if m.self.status != joining {
			m.evict("the provider no longer lists it")
			return
		}
		for address, p := range m.peers {
			if !addresses[address] {
				p.forget()
				m.departed[p.hello.Incarnation], dropped = true, append(dropped, p)
				delete(m.peers, address)
			}
		}
		for address := range addresses {
			if address != m.self.address && m.peers[address] == nil {
				m.addPeer(address)
			}
		}
	})
	for _, p := range dropped {
		if s := p.session.Load(); s != nil {
			s.close(errDelisted)
		}
	}
}

// change calls fn, which alters the membership, under mu, and then acts on the result.
func (m *Member) change(fn func()) {
	defer m.retryStalled()
	m.mu.Lock()
	defer m.mu.Unlock()
	before, status := m.view.Load(), m.self.status
	fn()
	v := newView(append(slices.Collect(maps.Values(m.peers)), m.self))
	m.view.Store(v)
	if m.self.view.Store(v.hash); before != nil && (v.hash != before.hash || status != m.self.status) {
		m.handOver(v)
		for _, p := range m.peers {
			m.announceTo(p.session.Load())
		}
	}
	m.retryBlocked()
}

// announceTo tells a session, which may be nil, this member's view and status. mu is held.
func (m *Member) announceTo(s *session) {
	if s != nil && m.self.status != left {
		s.send(recState, m.view.Load().hash, []byte{byte(m.self.status)})
	}
}

// disagreement returns nil if all the members have announced this one's view. mu is held.
func (m *Member) disagreement() error {
	for _, p := range m.peers {
		switch {
		case !p.hasActors() || p.view.Load() == m.view.Load().hash:
		case p.session.Load() == nil:
			return p.unreachable()
		default:
			return fmt.Errorf("the member at %s has another list of members", p.address)
		}
	}
	return nil
}

// reachesMajority reports whether more than half of the members are in touch. mu is held.
func (m *Member) reachesMajority() bool {
	lead := 1
	for _, p := range m.peers {
		switch {
		case !p.hasActors():
		case p.session.Load() != nil:
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}
