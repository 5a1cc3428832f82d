package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/actor"
)

func init() { register(40, actorRows) }

// A note is the small struct that the actors are sent. One that is Last is answered.
type note struct {
	ID, Amount int
	Last       bool
}

func newAdder(context.Context, int) (actor.Actor[note, int], error) {
	sum := 0
	return actor.Func[note, int](func(_ context.Context, n note) (int, error) {
		sum += n.Amount
		return sum, nil
	}), nil
}

var protoAdder = proto.PropsFromProducer(func() proto.Actor {
	sum := 0
	return proto.ReceiveFunc(func(c proto.Context) {
		if n, ok := c.Message().(note); ok {
			if sum += n.Amount; n.Last {
				c.Respond(sum)
			}
		}
	})
})

func protoAsk(pid *proto.PID, msg any) any {
	return must(protoSystem().Root.RequestFuture(pid, msg, time.Minute).Result())
}

// A lodging is where a row's actors live: threads of their own if it is 0, or else
// a group of that many.
type lodging int

func (l lodging) String() string {
	switch l {
	case 0:
		return "own threads"
	case 1:
		return "1 shared thread"
	}
	return fmt.Sprint(int(l), " shared threads")
}

// contender gives prepare the option that lodges an actor.
func (l lodging) contender(prepare func(home actor.Option) (run, done func())) contender {
	return contender{"Cloister", func() (func(), func()) {
		if l == 0 {
			return prepare(nil)
		}
		g := must(actor.NewGroup(int(l)))
		run, _ := prepare(actor.WithGroup(g))
		return run, func() { check(g.Close(background)) }
	}}
}

func stopping[M, R any](refs ...*actor.Ref[M, R]) func() {
	return func() {
		for _, r := range refs {
			check(r.Stop(background))
		}
	}
}

func protoStopping(pids ...*proto.PID) func() {
	return func() {
		for _, pid := range pids {
			check(protoSystem().Root.StopFuture(pid).Wait())
		}
	}
}

// sendRow has each of some senders send tells notes, and then ask for the sum.
func sendRow(name string, l lodging, senders, tells int, targets ...target) row {
	round := func(tell, ask func(note)) func() {
		return together(slices.Repeat([]func(){func() {
			for i := range tells {
				tell(note{ID: i, Amount: 1})
			}
			ask(note{Last: true})
		}}, senders))
	}
	return row{
		group: "Actor", name: name + ", " + l.String(), ops: senders * max(tells, 1), targets: targets,
		ours: l.contender(func(home actor.Option) (func(), func()) {
			r := must(actor.Spawn(background, newAdder, 0, home))
			return round(func(n note) { check(r.Tell(background, n)) }, func(n note) { must(r.Ask(background, n)) }), stopping(r)
		}),
		peers: []contender{{"Proto.Actor", func() (func(), func()) {
			root := protoSystem().Root
			pid := root.Spawn(protoAdder)
			return round(func(n note) { root.Send(pid, n) }, func(n note) { protoAsk(pid, n) }), protoStopping(pid)
		}}},
	}
}

func spawnRow(l lodging) row {
	return row{
		group: "Actor", name: "spawn, ask and stop, " + l.String(), ops: 1,
		ours: l.contender(func(home actor.Option) (func(), func()) {
			return func() {
				r := must(actor.Spawn(background, newAdder, 0, home))
				must(r.Ask(background, note{}))
				check(r.Stop(background))
			}, nil
		}),
		peers: []contender{plain("Proto.Actor", func() {
			pid := protoSystem().Root.Spawn(protoAdder)
			protoAsk(pid, note{Last: true})
			protoStopping(pid)()
		})},
	}
}

func actorRows() []row {
	return []row{
		sendRow("Tell", 0, 1, 20_000, timesBest(2), allocsAtMost(0)),
		sendRow("Ask", 0, 1, 0, timesBest(4)),
		sendRow("Tell", 1, 1, 20_000),
		sendRow("Ask", 1, 1, 0),
		sendRow("Tell from 64 senders", 0, 64, 1000),
		sendRow("Tell from 64 senders", 1, 64, 1000),
		ringRow("ping-pong", 0, 2), ringRow("ping-pong", 1, 2), ringRow("ping-pong", 2, 2),
		ringRow("ring of 100", 0, 100), ringRow("ring of 100", 1, 100), ringRow("ring of 100", 2, 100),
		spawnRow(0), spawnRow(2),
	}
}
