package main

import (
	"context"
	"runtime"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/actor"
)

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

// mailboxSize is Cloister's default, which the channels of locked goroutines are given too.
const mailboxSize = 1024

// A letter is a note for a locked goroutine, with a channel for the answer if it wants one.
type letter struct {
	note
	answer chan int
}

// lockedAdder runs until its channel is closed, and then closes done.
func lockedAdder(letters <-chan letter, done chan<- struct{}) {
	runtime.LockOSThread()
	defer close(done)
	sum := 0
	for l := range letters {
		if sum += l.Amount; l.Last {
			l.answer <- sum
		}
	}
}
