package main

import (
	"strings"
	"time"

	"github.com/cloister-go/cloister/actor"
)

func init() { register(40, actorRows) }

// actorRow sets ours against locked goroutines if it is pinned, and else against Proto.Actor.
// Groups have no targets.
func actorRow(where placement, name string, ops int, ours, lockedPeer, protoPeer contender) row {
	r := row{group: where.group("actors"), name: name, ops: ops, ours: ours, peers: []contender{protoPeer}}
	switch where {
	case pinned:
		r.peers, r.targets = []contender{lockedPeer}, []target{timesBest(1)}
	case unpinned:
		r.targets = []target{timesBest(1)}
	default:
		r.group, r.name = "Grouped actors", name+", "+strings.ToLower(string(where))
	}
	return r
}

// A sending is some senders that each tell an adder so many notes, and then ask for the sum.
type sending struct{ senders, tells int }

// round gives each sender its own pair of functions from connect.
func (s sending) round(connect func() (tell func(note), ask func(note) int)) func() {
	rounds := make([]func(), s.senders)
	for i := range rounds {
		tell, ask := connect()
		sum := 0
		rounds[i] = func() {
			for id := range s.tells {
				tell(note{ID: id, Amount: 1})
			}
			least := sum + s.tells + 1
			sum = ask(note{Amount: 1, Last: true})
			expect(sum >= least, true)
		}
	}
	return together(rounds)
}

func (s sending) toProto() contender {
	return contender{"Proto.Actor", func() (func(), func()) {
		root := protoSystem().Root
		pid := root.Spawn(protoAdder)
		return s.round(func() (func(note), func(note) int) {
			return func(n note) { root.Send(pid, n) }, func(n note) int { return protoAsk(pid, n).(int) }
		}), protoStopping(pid)
	}}
}

func (s sending) row(where placement, name string) row {
	ours := where.withActors(func(home actor.Option) (func(), func()) {
		r := must(actor.Spawn(background, newAdder, 0, home))
		return s.round(func() (func(note), func(note) int) {
			return func(n note) { check(r.Tell(background, n)) }, func(n note) int { return must(r.Ask(background, n)) }
		}), stopping(r)
	})
	lockedPeer := contender{locked, func() (func(), func()) {
		letters, done := make(chan letter, mailboxSize), make(chan struct{})
		go lockedAdder(letters, done)
		return s.round(func() (func(note), func(note) int) {
			answer := make(chan int, 1)
			return func(n note) { letters <- letter{note: n} }, func(n note) int { letters <- letter{n, answer}; return <-answer }
		}), func() { close(letters); <-done }
	}}
	return actorRow(where, name, s.senders*max(s.tells, 1), ours, lockedPeer, s.toProto())
}

// headline is a row with higher targets: a multiple of Proto.Actor's speed for either
// placement, and if pinned six times that of locked goroutines.
func (s sending) headline(where placement, name string, unpinnedGoal, pinnedGoal float64) row {
	r := s.row(where, name)
	switch where {
	case unpinned:
		r.targets = []target{timesBest(unpinnedGoal)}
	case pinned:
		r.targets = []target{timesBest(6)}
		r = r.alsoAgainst(s.toProto(), pinnedGoal)
	}
	return r
}

func spawnRow(where placement) row {
	ours := where.withActors(func(home actor.Option) (func(), func()) {
		return func() {
			r := must(actor.Spawn(background, newAdder, 0, home))
			expect(must(r.Ask(background, note{Amount: 1})), 1)
			check(r.Stop(background))
		}, nil
	})
	r := actorRow(where, "spawn, ask and stop", 1, ours, plain(locked, func() {
		letters, answer, done := make(chan letter, 1), make(chan int, 1), make(chan struct{})
		go lockedAdder(letters, done)
		letters <- letter{note{Amount: 1, Last: true}, answer}
		expect(<-answer, 1)
		close(letters)
		<-done
	}), contender{"Proto.Actor", func() (func(), func()) {
		root := protoSystem().Root
		return func() {
			pid := root.Spawn(protoAdder)
			expect(protoAsk(pid, note{Amount: 1, Last: true}), any(1))
			protoStopping(pid)()
		}, nil
	}})
	if where == pinned {
		r.targets = []target{timesBest(0.8)}
	}
	return r
}

func actorRows() (rows []row) {
	tell, ask := sending{1, sized(20_000)}, sending{1, 0}
	for _, where := range []placement{unpinned, pinned} {
		idle := ask.row(where, "Ask after 1 ms idle")
		idle.latency, idle.gap = true, time.Millisecond
		rows = append(rows,
			tell.headline(where, "Tell", 2, 1.3),
			ask.headline(where, "Ask", 4, 2.8),
			sending{64, sized(500)}.row(where, "Tell from 64 senders"),
			idle,
			onOneProcessor(ask.row(where, "Ask")),
			ringRow(where, 2), ringRow(where, max(sized(100), 3)),
			spawnRow(where),
		)
	}
	return append(rows,
		tell.row(groupOfOne, "Tell"), ask.row(groupOfOne, "Ask"),
		ringRow(groupOfOne, max(sized(100), 3)), ringRow(groupOfTwo, 2), ringRow(groupOfTwo, max(sized(100), 3)),
		spawnRow(groupOfTwo),
	)
}
