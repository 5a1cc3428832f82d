package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cloister-go/cloister/internal/park"
)

// Leave hands the member's actors over to the others, and then leaves the cluster. Each actor
// handles the messages that it has accepted and stops, and later ones wait for its next
// instance. One that has a stash, a callback or a Reply outstanding first gets one timeout to
// finish with those. The messages that this member has sent are handled too, and answers that
// are still due either way get one timeout to arrive.
//
// If ctx ends first, the member stops at once as if it had died, and Leave returns ctx's error.
// Otherwise it returns [Member.Err]. It may be repeated.
func (m *Member) Leave(ctx context.Context) error {
	if ctx == nil {
		return park.ErrNilContext
	}
	m.leave.Do(func() { go m.drain() })
	select {
	case <-m.done:
		return m.Err()
	case <-ctx.Done():
		m.end(errLeft)
		return park.Reason(ctx)
	}
}

// drain is a graceful leave.
func (m *Member) drain() {
	defer m.end(errLeft)
	m.change(func() { m.self.status = leaving })
	m.waitWhile(m.ctx, func() bool { return !isEmpty(&m.slots) })

	m.draining.Store(true)
	m.waitWhile(m.ctx, func() bool {
		return slices.ContainsFunc(m.sessions(), (*session).hasMessages) || !isEmpty(&m.stalled)
	})
	answers, cancel := context.WithTimeout(m.ctx, m.cfg.Timeout)
	defer cancel()
	m.waitWhile(answers, func() bool { return slices.ContainsFunc(m.sessions(), (*session).hasRequests) })

	// Each peer hangs up on reading the goodbye. To hang up first could discard it.
	farewells, cancel := context.WithTimeout(m.ctx, m.cfg.Timeout)
	defer cancel()
	for _, s := range m.sessions() {
		s.stopAdmitting()
	}
	m.waitWhile(farewells, func() bool { return slices.ContainsFunc(m.sessions(), (*session).hasUnhandled) })
	m.change(func() { m.self.status = left })
	for _, s := range m.sessions() {
		s.sayGoodbye()
	}
	m.waitWhile(farewells, func() bool { return len(m.sessions()) > 0 })
}

var errBusy = errors.New("there is work under way")

// waitWhile returns when busy is false, ctx has ended or the member has.
func (m *Member) waitWhile(ctx context.Context, busy func() bool) {
	_ = m.await(ctx, func() error { // the next step is the same however the wait ends
		if busy() {
			return errBusy
		}
		return nil
	})
}

func isEmpty(m *sync.Map) bool {
	for range m.Range {
		return false
	}
	return true
}
