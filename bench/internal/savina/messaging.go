package savina

import "math"

// The benchmarks here time the sending of messages, in several patterns.

// pingPong has one actor send n pings to another, each after the last was answered.
func pingPong(n int) Benchmark {
	type ping struct{ from address[int] }
	return Benchmark{"ping-pong, per message", 2 * n, constant(n), func(lib *Library, t turn, finish func(int)) {
		answered := 0
		ponger := spawn(lib, t, func(t turn, p ping) {
			answered++
			p.from.tell(t, answered)
		})
		var me address[int]
		spawn(lib, t, func(t turn, pongs int) {
			if pongs == 0 {
				me = self[int](t)
			}
			if pongs < n {
				ponger.tell(t, ping{me})
			} else {
				finish(pongs)
			}
		}).tell(t, 0)
	}}
}

// threadRing passes a token around a ring of actors. The result is where it stops.
func threadRing(size, hops int) Benchmark {
	return Benchmark{"thread ring, per hop", hops, constant(hops % size), func(lib *Library, t turn, finish func(int)) {
		ring := make([]address[int], size)
		for i := range ring {
			ring[i] = spawn(lib, t, func(t turn, left int) {
				if left == 0 {
					finish(i)
				} else {
					ring[(i+1)%size].tell(t, left-1)
				}
			})
		}
		ring[0].tell(t, hops)
	}}
}

// counting has one actor send n increments to another, and then ask for the count.
func counting(n int) Benchmark {
	type request struct{ retrieve bool }
	return Benchmark{"counting, per message", n, constant(n), func(lib *Library, t turn, finish func(int)) {
		count := 0
		counter := spawn(lib, t, func(_ turn, r request) {
			if r.retrieve {
				finish(count)
			} else {
				count++
			}
		})
		for range n {
			counter.tell(t, request{})
		}
		counter.tell(t, request{retrieve: true})
	}}
}

// trifle is the small computation of the fork-join benchmarks. It returns 1.
func trifle(angle float64) int {
	sin := math.Sin(angle)
	return int(math.Ceil(sin * sin))
}

// forkJoinThroughput sends n messages to each of some workers, in rotation.
func forkJoinThroughput(workers, n int) Benchmark {
	return Benchmark{"fork-join throughput, per message", workers * n, constant(workers * n), func(lib *Library, t turn, finish func(int)) {
		total := collect(lib, t, workers, finish)
		all := define(lib, func() behavior[float64] {
			handled := 0
			return func(t turn, angle float64) {
				if handled += trifle(angle); handled == n {
					total.tell(t, handled)
				}
			}
		}).spawnMany(t, workers)
		for range n {
			for _, w := range all {
				w.tell(t, 37.2)
			}
		}
	}}
}

// chameneos has creatures go to a mall, which pairs them off for n meetings. Two that
// meet both take the third colour. The result is the meetings that they all counted.
func chameneos(creatures, n int) Benchmark {
	const (
		start = iota
		meet
		change
		closed
	)
	type note struct {
		what, colour int
		from         address[note]
	}
	return Benchmark{"chameneos, per meeting", n, constant(2 * n), func(lib *Library, t turn, finish func(int)) {
		total, left := collect(lib, t, creatures, finish), n
		var waiting address[note]
		mall := spawn(lib, t, func(t turn, m note) {
			switch {
			case left == 0:
				m.from.tell(t, note{what: closed})
			case waiting == address[note]{}:
				waiting = m.from
			default:
				waiting.tell(t, m)
				waiting, left = address[note]{}, left-1
			}
		})
		creature := define(lib, func() behavior[note] {
			var me address[note]
			var colour, meetings int
			return func(t turn, m note) {
				switch m.what {
				case start:
					me, colour = self[note](t), m.colour
				case meet:
					colour, meetings = (6-colour-m.colour)%3, meetings+1
					m.from.tell(t, note{what: change, colour: colour})
				case change:
					colour, meetings = m.colour, meetings+1
				case closed:
					total.tell(t, meetings)
					return
				}
				mall.tell(t, note{meet, colour, me})
			}
		})
		for i := range creatures {
			creature.spawn(t).tell(t, note{what: start, colour: i % 3})
		}
	}}
}

// big has each actor ping n others, chosen at random, each after the last has answered.
func big(actors, n int) Benchmark {
	const (
		start = iota
		ping
		pong
	)
	type note struct{ what, from int }
	return Benchmark{"big, per message", 2 * actors * n, constant(actors * n), func(lib *Library, t turn, finish func(int)) {
		total, all := collect(lib, t, actors, finish), make([]address[note], actors)
		for me := range all {
			random, pinged, pongs := seeded(me), 0, 0
			all[me] = spawn(lib, t, func(t turn, m note) {
				if m.what == ping {
					all[m.from].tell(t, note{pong, me})
					return
				}
				if m.what == pong && m.from == pinged {
					pongs++
				}
				if pongs == n {
					total.tell(t, pongs)
					return
				}
				pinged = random.IntN(actors)
				all[pinged].tell(t, note{ping, me})
			})
		}
		for _, a := range all {
			a.tell(t, note{what: start})
		}
	}}
}
