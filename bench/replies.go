package main

import (
	"context"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/router"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
)

func init() { register(43, actorCallRows) }

type (
	adderRef = actor.Ref[note, int]
	handler  = actor.Func[note, int]
)

// counterpart sets one of an unpinned actor's calls beside the way to do the same in Proto.Actor.
func counterpart(name string, ops int, ours, theirs func() (run, done func())) row {
	return row{
		group: "Unpinned actor calls", name: name, ops: ops, targets: []target{timesBest(2)},
		ours: contender{"Cloister", ours}, peers: []contender{{"Proto.Actor", theirs}},
	}
}

// relayRow times a request to an actor that has an adder behind it.
func relayRow(name string, ours func(context.Context, *adderRef) (actor.Actor[note, int], error), theirs func(c proto.Context, n note, adder *proto.PID)) row {
	return counterpart(name, 1, func() (func(), func()) {
		adder := must(actor.Spawn(background, newAdder, 0, actor.WithoutPinning()))
		relay, sum := must(actor.Spawn(background, ours, adder, actor.WithoutPinning())), 0
		return func() { sum++; expect(must(relay.Ask(background, note{Amount: 1})), sum) }, stopping(relay, adder)
	}, func() (func(), func()) {
		root := protoSystem().Root
		adder := root.Spawn(protoAdder)
		relay := root.Spawn(proto.PropsFromFunc(func(c proto.Context) {
			if n, ok := c.Message().(note); ok {
				theirs(c, n, adder)
			}
		}))
		return protoCounting(relay), protoStopping(relay, adder)
	})
}

// protoCounting asks an adder to add one.
func protoCounting(pid *proto.PID) func() {
	sum := 0
	return func() { sum++; expect(protoAsk(pid, note{Amount: 1, Last: true}), any(sum)) }
}

func newForwarder(_ context.Context, adder *adderRef) (actor.Actor[note, int], error) {
	return handler(func(ctx context.Context, n note) (int, error) { return 0, actor.Forward(ctx, adder, n) }), nil
}

func newReenterer(_ context.Context, adder *adderRef) (actor.Actor[note, int], error) {
	return handler(func(ctx context.Context, n note) (int, error) {
		reply := must(actor.Defer[int](ctx))
		return 0, actor.Reenter(ctx, must(adder.Request(ctx, n)), func(_ context.Context, sum int, _ error) { check(reply.Complete(sum)) })
	}), nil
}

func newChainer(_ context.Context, adder *adderRef) (actor.Actor[note, int], error) {
	return handler(func(ctx context.Context, n note) (int, error) {
		reply := must(actor.Defer[int](ctx))
		future.Then(must(adder.Request(ctx, n)), func(sum int) (int, error) { return 0, reply.Complete(sum) })
		return 0, nil
	}), nil
}

func protoReenter(c proto.Context, n note, adder *proto.PID) {
	c.ReenterAfter(c.RequestFuture(adder, n, time.Minute), func(sum any, _ error) { c.Respond(sum) })
}

// holdingRow times requests that an actor holds back until the last of a batch has come.
func holdingRow(name string, ours func(context.Context, int) (actor.Actor[note, int], error), theirs proto.Producer) row {
	const batch = 100
	return counterpart(name, batch, func() (func(), func()) {
		r, replies := must(actor.Spawn(background, ours, 0, actor.WithoutPinning())), make([]*future.Future[int], batch)
		return func() {
			for i := range replies {
				replies[i] = must(r.Request(background, note{ID: i, Last: i == batch-1}))
			}
			for _, reply := range replies {
				expect(must(reply.Await(background)), 1)
			}
		}, stopping(r)
	}, func() (func(), func()) {
		root := protoSystem().Root
		pid, replies := root.Spawn(proto.PropsFromProducer(theirs)), make([]*proto.Future, batch)
		return func() {
			for i := range replies {
				replies[i] = root.RequestFuture(pid, note{ID: i, Last: i == batch-1}, time.Minute)
			}
			for _, reply := range replies {
				expect(must(reply.Result()), any(1))
			}
		}, protoStopping(pid)
	})
}

func newDeferrer(context.Context, int) (actor.Actor[note, int], error) {
	var held []*actor.Reply[int]
	return handler(func(ctx context.Context, n note) (int, error) {
		if held = append(held, must(actor.Defer[int](ctx))); n.Last {
			for _, reply := range held {
				check(reply.Complete(1))
			}
			held = held[:0]
		}
		return 0, nil
	}), nil
}

// newProtoHolder keeps the senders. It stands in for a stash too, since Proto.Actor's own gives
// messages back only after a restart, and without their senders.
func newProtoHolder() proto.Actor {
	var held []*proto.PID
	return proto.ReceiveFunc(func(c proto.Context) {
		if n, ok := c.Message().(note); ok {
			if held = append(held, c.Sender()); n.Last {
				for _, sender := range held {
					c.Send(sender, 1)
				}
				held = held[:0]
			}
		}
	})
}

func newStasher(context.Context, int) (actor.Actor[note, int], error) {
	owed := 0
	return handler(func(ctx context.Context, n note) (int, error) {
		switch {
		case n.Last:
			owed = n.ID
			return 1, actor.UnstashAll(ctx)
		case owed == 0:
			return 0, actor.Stash(ctx)
		}
		owed--
		return 1, nil
	}), nil
}

type addOne struct{ actor.Returns[int] }

func newCounter(context.Context, int) (actor.Actor[any, any], error) {
	sum := 0
	return actor.Func[any, any](func(context.Context, any) (any, error) { sum++; return sum, nil }), nil
}

func callRow() row {
	return counterpart("Call", 1, func() (func(), func()) {
		r, sum := must(actor.Spawn(background, newCounter, 0, actor.WithoutPinning())), 0
		return func() { sum++; expect(must(actor.Call(background, r, addOne{})), sum) }, stopping(r)
	}, func() (func(), func()) {
		pid := protoSystem().Root.Spawn(protoAdder)
		return protoCounting(pid), protoStopping(pid)
	})
}

// protoTelling sends notes to pid, and waits until the adders behind it have them.
func protoTelling(tells int, to *proto.PID, adders ...*proto.PID) func() {
	root := protoSystem().Root
	return func() {
		for range tells {
			root.Send(to, note{Amount: 1})
		}
		for _, pid := range adders {
			protoAsk(pid, note{Last: true})
		}
	}
}

func idleTimeoutRow() row {
	s := sending{1, sized(20_000)}
	return counterpart("Tell with an idle timeout", s.tells, func() (func(), func()) {
		r := must(actor.Spawn(background, newAdder, 0, actor.WithoutPinning(), actor.WithIdleTimeout(time.Hour)))
		return s.round(func() (func(note), func(note) int) {
			return func(n note) { check(r.Tell(background, n)) }, func(n note) int { return must(r.Ask(background, n)) }
		}), stopping(r)
	}, func() (func(), func()) {
		pid := protoSystem().Root.Spawn(protoAdder.Clone(proto.WithOnInit(func(c proto.Context) { c.SetReceiveTimeout(time.Hour) })))
		return protoTelling(s.tells, pid, pid), protoStopping(pid)
	})
}

func topicRow() row {
	subscribers, notes := sized(100), 200
	return counterpart("Publish, for each of "+count(subscribers)+" subscribers", subscribers*notes, func() (func(), func()) {
		topic, adders := actor.NewTopic[note](), make([]*adderRef, subscribers)
		for i := range adders {
			adders[i] = must(actor.Spawn(background, newAdder, 0, actor.WithoutPinning()))
			must(actor.Subscribe(topic, adders[i]))
		}
		return func() {
			for range notes {
				check(topic.Publish(background, note{Amount: 1}))
			}
			for _, r := range adders {
				expect(must(r.Ask(background, note{}))%notes, 0)
			}
		}, stopping(adders...)
	}, func() (func(), func()) {
		root, adders := protoSystem().Root, make([]*proto.PID, subscribers)
		for i := range adders {
			adders[i] = root.Spawn(protoAdder)
		}
		group := root.Spawn(router.NewBroadcastGroup(adders...))
		return protoTelling(notes, group, adders...), func() { root.Stop(group); protoStopping(adders...)() }
	})
}

// propsRow sends through Proto.Actor on both sides, so it has no target: it shows what a typed
// actor adds.
func propsRow() row {
	spawning := func(props *proto.Props) func() (func(), func()) {
		return func() (func(), func()) {
			pid := protoSystem().Root.Spawn(props)
			return protoCounting(pid), protoStopping(pid)
		}
	}
	r := counterpart("a plain request to typed Props", 1, spawning(must(actor.Props(newAdder, 0, actor.WithoutPinning()))), spawning(protoAdder))
	r.targets = nil
	return r
}

func actorCallRows() []row {
	return []row{
		callRow(),
		relayRow("Forward", newForwarder, func(c proto.Context, _ note, adder *proto.PID) { c.Forward(adder) }),
		relayRow("Defer and Reenter", newReenterer, protoReenter),
		relayRow("Defer and Then", newChainer, protoReenter),
		holdingRow("Defer and Complete", newDeferrer, newProtoHolder),
		holdingRow("Stash and UnstashAll", newStasher, newProtoHolder),
		idleTimeoutRow(), topicRow(), propsRow(),
	}
}
