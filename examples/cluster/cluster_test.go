//go:build unix

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheExample(t *testing.T) {
	check := func(t *testing.T, args ...string) {
		p := startSelf(t, "example", args...)
		p.finish(t)
		assert.Equal(t, 3, strings.Count(p.stdout.String(), "has joined"))
		assert.Equal(t, 6, strings.Count(p.stdout.String(), "<bob> hello"))
		assert.Equal(t, 6, strings.Count(p.stdout.String(), "<bob> still here"))
	}
	t.Run("on an embedded etcd", func(t *testing.T) { check(t) })
	t.Run("on the user's", func(t *testing.T) { check(t, "-etcd", newEtcd(t).endpoint) })
}

// A trial is three members in processes of their own, each of which sends to all the actors.
type trial struct {
	t       *testing.T
	etcd    *etcdServer
	members [3]*process
	all     []*process
	killed  string // the name of a member that could not report on all that it sent
}

func newTrial(t *testing.T) *trial {
	tr := &trial{t: t, etcd: newEtcd(t)}
	for i := range tr.members {
		tr.startMember(i)
	}
	tr.awaitProgress(tr.members[:]...)
	return tr
}

func (tr *trial) startMember(i int) {
	p := startSelf(tr.t, "member", fmt.Sprint("m", len(tr.all)), tr.etcd.endpoint)
	tr.members[i], tr.all = p, append(tr.all, p)
	tr.awaitEvent(p, "joined", 1)
}

func (tr *trial) awaitEvent(p *process, event string, times int) {
	tr.t.Helper()
	until(tr.t, p.Args[1]+" has "+event, func() bool { return strings.Count(p.stdout.String(), event) >= times })
}

// awaitProgress waits until each of the members has had a new answer from every actor.
func (tr *trial) awaitProgress(members ...*process) {
	tr.t.Helper()
	for _, p := range members {
		seen := len(p.stdout.String())
		until(tr.t, p.Args[1]+" gets answers", func() bool {
			news := p.stdout.String()[seen:]
			for desk := range desksPerSender {
				if !strings.Contains(news, fmt.Sprintf("answered %s %d ", p.Args[1], desk)) {
					return false
				}
			}
			return true
		})
	}
}

// A history is what became of one ticket.
type history struct {
	ticket
	events    map[string]int
	handledAt int64
}

// account stops the members, checks every ticket, and returns how often each event occurred.
func (tr *trial) account() (totals map[string]int) {
	t := tr.t
	tr.awaitProgress(tr.members[:]...)
	for _, p := range tr.members {
		p.finish(t)
	}
	totals, histories := map[string]int{}, map[ticket]*history{}
	for _, p := range tr.all {
		for line := range strings.Lines(p.stdout.String()) {
			var event string
			var k ticket
			var at int64
			_, err := fmt.Sscan(line, &event, &k.Sender, &k.Desk, &k.Serial, &at)
			require.NoError(t, err, line)
			if totals[event]++; k.Serial == 0 {
				continue
			}
			h := cmp.Or(histories[k], &history{ticket: k, events: map[string]int{}})
			if histories[k], h.events[event] = h, h.events[event]+1; event == "handled" {
				h.handledAt = at
			}
		}
	}
	t.Log(totals)
	require.Zero(t, totals["unexpected"])

	latest := map[ticket]int64{} // by sender and desk
	for _, h := range slices.SortedFunc(maps.Values(histories), func(a, b *history) int { return cmp.Compare(a.Serial, b.Serial) }) {
		e := h.events
		require.Equal(t, 1, e["sent"], "%+v", h)
		require.LessOrEqual(t, e["handled"], 1, "handled twice: %+v", h)
		require.LessOrEqual(t, e["answered"]+e["failed"]+e["doubt"], 1, "two outcomes: %+v", h)
		switch line := (ticket{Sender: h.Sender, Desk: h.Desk}); {
		case e["failed"] > 0:
			require.Zero(t, e["handled"], "said to be undelivered: %+v", h)
		case e["doubt"] > 0, h.Sender == tr.killed && e["answered"] == 0:
		default:
			require.Equal(t, 1, e["handled"], "lost in silence: %+v", h)
			require.GreaterOrEqual(t, h.handledAt, latest[line], "out of order: %+v", h)
			latest[line] = h.handledAt
		}
	}
	return totals
}

// busiest returns the index of the member that has handled most, and so surely has actors.
func (tr *trial) busiest() (index int) {
	var before, handled [3]int
	for i, p := range tr.members {
		before[i] = len(p.stdout.String())
	}
	tr.awaitProgress(tr.members[:]...)
	for i, p := range tr.members {
		handled[i] = strings.Count(p.stdout.String()[before[i]:], "handled")
	}
	return slices.Index(handled[:], slices.Max(handled[:]))
}

func TestKillOne(t *testing.T) {
	tr := newTrial(t)
	i := tr.busiest()
	tr.killed = tr.members[i].Args[1]
	tr.members[i].kill()
	began := time.Now()
	tr.awaitProgress(tr.members[(i+1)%3])
	t.Log("every actor answered again after", time.Since(began))
	tr.startMember(i)
	assert.Zero(t, tr.account()["evicted"])
}

func TestFreezeOne(t *testing.T) {
	tr := newTrial(t)
	i := tr.busiest()
	frozen := tr.members[i]
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))
	began := time.Now()
	tr.awaitEvent(tr.members[(i+1)%3], "doubt", 1)
	tr.awaitProgress(tr.members[(i+1)%3], tr.members[(i+2)%3])
	t.Log("every actor answered again after", time.Since(began))

	require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
	tr.awaitEvent(frozen, "evicted", 1)
	tr.awaitEvent(frozen, "joined", 2)
	assert.Equal(t, 1, tr.account()["evicted"])
}

func TestRestartEtcd(t *testing.T) {
	tr := newTrial(t)
	tr.etcd.kill()
	for outage := time.Now(); time.Since(outage) < 4*time.Second; { // longer than a member's lease
		tr.awaitProgress(tr.members[:]...)
	}
	tr.etcd.start(t)
	// A member whose client is slow to reconnect loses its lease, and joins again.
	for recovery := time.Now(); time.Since(recovery) < 8*time.Second; {
		tr.awaitProgress(tr.members[:]...)
	}
	tr.members[0].finish(t)
	tr.startMember(0)
	tr.account()
}

func TestRollThroughAll(t *testing.T) {
	tr := newTrial(t)
	for i, p := range tr.members {
		p.finish(t)
		tr.startMember(i)
		tr.awaitProgress(tr.members[:]...)
	}
	totals := tr.account()
	assert.Equal(t, totals["sent"], totals["handled"])
	assert.Zero(t, totals["failed"]+totals["doubt"]+totals["evicted"])
}
