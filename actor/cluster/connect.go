package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cloister-go/cloister/internal/transport"
)

// Two members have one connection, which the one with the lower address makes. The other dials
// too while there is none, but only to learn why not: its credentials may be wrong, or it may
// have been evicted.

const (
	firstRedial = 10 * time.Millisecond
	lastRedial  = 500 * time.Millisecond
)

var (
	errDelisted = errors.New("the provider no longer lists it")
	errReplaced = errors.New("it has connected again")
	errWillDial = errors.New("it has yet to connect to this member")
)

// addPeer starts to keep in touch with the member at address. mu is held.
func (m *Member) addPeer(address string) {
	ctx, forget := context.WithCancel(m.ctx)
	p := &peer{address: address, forget: forget}
	m.peers[address] = p
	m.workers.Go(func() {
		for delay := firstRedial; ctx.Err() == nil; delay = min(2*delay, lastRedial) {
			if s := p.session.Load(); s != nil {
				<-s.ctx.Done()
				delay = firstRedial
			} else if err := m.dial(ctx, p); errors.Is(err, ErrEvicted) {
				m.evict("the member at " + address + " has given it up")
			} else {
				m.mu.Lock()
				p.dialErr = err
				m.mu.Unlock()
			}
			select {
			case <-ctx.Done():
			case <-time.After(delay):
			}
		}
	})
}

func (m *Member) dial(ctx context.Context, p *peer) error {
	raw, err := (&net.Dialer{Timeout: m.cfg.Timeout}).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(p.address)
	creds := m.tls.Clone()
	creds.ServerName = cmp.Or(creds.ServerName, host)
	conn := tls.Client(raw, creds)
	return m.handshake(ctx, conn, func() (h hello, err error) {
		if err = m.self.hello.write(conn); err == nil {
			h, err = readHello(conn)
		}
		if err == nil && h.Address != p.address {
			err = fmt.Errorf("it calls itself %s; set its Config.Advertise to the address that the provider lists", h.Address)
		}
		return h, err
	})
}

func (m *Member) accept(listener net.Listener) {
	for m.ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil {
			time.Sleep(firstRedial) // the process may be out of file descriptors
			continue
		}
		conn := tls.Server(raw, m.tls)
		m.workers.Go(func() {
			_ = m.handshake(m.ctx, conn, func() (hello, error) { return m.answerHello(conn) }) // the dialer reports it
		})
	}
}

func (m *Member) answerHello(conn net.Conn) (hello, error) {
	h, err := readHello(conn)
	if err == nil {
		m.mu.Lock()
		err = m.refusal(h)
		m.mu.Unlock()
	}
	if err == nil && h.Address > m.self.address {
		err = errWillDial
	}
	if err != nil {
		return h, errors.Join(err, writeRecord(conn, transport.Refuse, appendError(nil, err)))
	}
	return h, m.self.hello.write(conn)
}

// refusal returns why there can be no session with the member that said h, or nil. mu is held.
func (m *Member) refusal(h hello) error {
	switch {
	case m.ctx.Err() != nil || m.self.status == left:
		return errors.New("the member has ended")
	case h.Cluster != m.cfg.Name:
		return fmt.Errorf("one member is in the cluster %q and the other in %q", m.cfg.Name, h.Cluster)
	case h.Incarnation == "":
		return transport.ErrProtocol
	case m.departed[h.Incarnation]:
		return ErrEvicted
	case m.peers[h.Address] == nil:
		return fmt.Errorf("the provider at %s does not list %s", m.self.address, h.Address)
	}
	return nil
}

// handshake calls greet, and starts a session on conn with the member whose hello that returns.
// If it cannot, it closes conn.
func (m *Member) handshake(ctx context.Context, conn *tls.Conn, greet func() (hello, error)) error {
	ctx, cancel := context.WithTimeout(ctx, m.cfg.Timeout)
	defer cancel()
	hangUp := func() { _ = conn.NetConn().Close() } // unlike conn.Close, this never waits
	keep := context.AfterFunc(ctx, hangUp)
	h, err := greet()
	if !keep() {
		err = fmt.Errorf("it did not answer in time: %w", ctx.Err())
	}
	if err == nil {
		err = m.admit(h, conn, hangUp)
	}
	if err != nil {
		hangUp()
	}
	return err
}

// admit makes conn the session with the member that said h.
func (m *Member) admit(h hello, conn net.Conn, hangUp func()) (err error) {
	var old *session
	m.change(func() {
		if err = m.refusal(h); err != nil {
			err = errors.New(err.Error()) // an ErrEvicted here is the peer's, not this member's
			return
		}
		p := m.peers[h.Address]
		if p.hello.Incarnation != h.Incarnation { // a new process at the same address
			m.departed[p.hello.Incarnation], p.status = true, joining
		}
		p.hello, p.holds, p.dialErr = h, map[actorID]bool{}, nil
		p.view.Store(0)
		s := newSession(m, p, hangUp)
		for _, value := range m.slots.Range {
			if slot := value.(*slot); slot.held {
				s.send(recHold, 0, slot.id.append(nil))
			}
		}
		m.announceTo(s)
		old = p.session.Swap(s)
		s.start(silenceLimit{conn, m.cfg.Timeout}, conn, transport.BeatInterval(h.Timeout))
	})
	if old != nil {
		old.close(errReplaced)
	}
	return err
}

// startLoopback starts the session for this member's own actors. Their messages are encoded too,
// so that a program behaves alike wherever its actors happen to be.
func (m *Member) startLoopback() {
	in, out := net.Pipe()
	s := newSession(m, m.self, func() { _, _ = in.Close(), out.Close() }) // which cannot fail
	m.self.session.Store(s)
	s.start(in, out, time.Hour)
}

// A silenceLimit is a connection whose Read fails when nothing has come for too long.
type silenceLimit struct {
	net.Conn
	timeout time.Duration
}

func (c silenceLimit) Read(buf []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buf)
}
