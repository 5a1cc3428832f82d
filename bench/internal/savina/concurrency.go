package savina

// The benchmarks here are classic problems of sharing a resource.

// dictionary has workers make n requests each, one at a time, of the actor that owns
// a map. One in ten is a write. The result is the replies that held the right value.
func dictionary(workers, n int) Benchmark {
	const keys = 4096
	type entry struct{ key, value int }
	type request struct {
		entry
		write bool
		from  address[entry]
	}
	return Benchmark{"concurrent dictionary, per request", workers * n, constant(workers * n), func(lib *Library, t turn, finish func(int)) {
		total, values := collect(lib, t, workers, finish), map[int]int{}
		owner := spawn(lib, t, func(t turn, r request) {
			if r.write {
				values[r.key] = r.value
			}
			r.from.tell(t, entry{r.key, values[r.key]})
		})
		for id := range workers {
			// No two workers use one key, so each knows what it should read.
			var me address[entry]
			random, written, sent, right := seeded(id), make([]int, keys/workers), 0, 0
			spawn(lib, t, func(t turn, reply entry) {
				if sent == 0 {
					me = self[entry](t)
				} else if reply.value == written[reply.key/workers] {
					right++
				}
				if sent++; sent > n {
					total.tell(t, right)
					return
				}
				slot, write := random.IntN(len(written)), random.IntN(10) == 0
				if write {
					written[slot] = sent
				}
				owner.tell(t, request{entry{slot*workers + id, sent}, write, me})
			}).tell(t, entry{})
		}
	}}
}

// boundedBuffer has producers make n items each, and as many consumers take them,
// through a manager that makes producers wait while its buffer is full.
func boundedBuffer(pairs, capacity, n int) Benchmark {
	// An offer is from a producer, with an item, or from a consumer, with the last
	// item that it took, if any.
	type offer struct {
		item     int
		produced bool
		from     address[int]
	}
	items := pairs * n
	return Benchmark{"bounded buffer, per item", items, constant(triangle(items + 1)), func(lib *Library, t turn, finish func(int)) {
		var buffer []int
		var producers, consumers []address[int] // those that wait
		consumed, sum := 0, 0
		manager := spawn(lib, t, func(t turn, o offer) {
			if o.produced {
				buffer, producers = append(buffer, o.item), append(producers, o.from)
			} else {
				consumers = append(consumers, o.from)
				consumed, sum = consumed+min(o.item, 1), sum+o.item
			}
			for len(buffer) > 0 && len(consumers) > 0 {
				consumers[0].tell(t, buffer[0])
				buffer, consumers = buffer[1:], consumers[1:]
			}
			for len(buffer) < capacity && len(producers) > 0 {
				producers[0].tell(t, 0)
				producers = producers[1:]
			}
			if !o.produced && consumed == items && len(consumers) == pairs {
				finish(sum)
			}
		})
		consumer := define(lib, func() behavior[int] {
			return func(t turn, item int) { manager.tell(t, offer{item, false, self[int](t)}) }
		})
		for id := range pairs {
			consumer.spawn(t).tell(t, 0)
			made := 0
			spawn(lib, t, func(t turn, _ int) {
				if made++; made <= n {
					manager.tell(t, offer{id*n + made, true, self[int](t)})
				}
			}).tell(t, 0)
		}
	}}
}

// philosophers eat n meals each. They ask an arbitrator for both forks, and ask again
// if it refuses. The result is the meals that the arbitrator saw end.
func philosophers(seats, n int) Benchmark {
	type request struct {
		seat     int
		finished bool
		from     address[bool]
	}
	return Benchmark{"dining philosophers, per meal", seats * n, constant(seats * n), func(lib *Library, t turn, finish func(int)) {
		total := collect(lib, t, seats, finish)
		taken, meals := make([]bool, seats), make([]int, seats)
		arbitrator := spawn(lib, t, func(t turn, r request) {
			left, right := &taken[r.seat], &taken[(r.seat+1)%seats]
			switch {
			case r.finished:
				*left, *right = false, false
				if meals[r.seat]++; meals[r.seat] == n {
					total.tell(t, meals[r.seat])
				}
			case *left || *right:
				r.from.tell(t, false)
			default:
				*left, *right = true, true
				r.from.tell(t, true)
			}
		})
		for seat := range seats {
			eaten := 0
			spawn(lib, t, func(t turn, granted bool) {
				if granted {
					eaten++
					arbitrator.tell(t, request{seat: seat, finished: true})
				}
				if eaten < n {
					arbitrator.tell(t, request{seat: seat, from: self[bool](t)})
				}
			}).tell(t, false)
		}
	}}
}

// bank has a teller order n payments between accounts. An account that is paying
// puts other work aside until the payee has confirmed. Money only goes to an account
// with a higher number, so they cannot deadlock. The result is the sum that was paid.
func bank(accounts, n int) Benchmark {
	const (
		pay = iota
		deposit
		confirm
	)
	type order struct {
		what, amount int
		other        address[order]
	}
	return Benchmark{"bank, per transaction", n, constant(triangle(n)), func(lib *Library, t turn, finish func(int)) {
		teller := collect(lib, t, n, finish)
		all := define(lib, func() behavior[order] {
			var backlog []order
			balance, paying := 0, false
			handle := func(t turn, o order) {
				if paying = o.what == pay; paying {
					balance -= o.amount
					o.other.tell(t, order{deposit, o.amount, self[order](t)})
				} else {
					balance += o.amount
					o.other.tell(t, order{what: confirm, amount: o.amount})
				}
			}
			return func(t turn, o order) {
				switch {
				case o.what == confirm:
					teller.tell(t, o.amount)
					for paying = false; !paying && len(backlog) > 0; backlog = backlog[1:] {
						handle(t, backlog[0])
					}
				case paying:
					backlog = append(backlog, o)
				default:
					handle(t, o)
				}
			}
		}).spawnMany(t, accounts)
		random := seeded(0)
		for amount := range n {
			payer := random.IntN(accounts - 1)
			payee := payer + 1 + random.IntN(accounts-payer-1)
			all[payer].tell(t, order{pay, amount, all[payee]})
		}
	}}
}
