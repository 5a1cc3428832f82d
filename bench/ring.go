package main

import (
	"context"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/transfer"
)

// A ring is actors that each pass a count, less one, to the next. Whoever gets 0
// says so.
type ring[A any] struct {
	members []A
	done    chan struct{}
}

type seat struct {
	Ring  transfer.Shared[*ring[*actor.Ref[int, struct{}]]]
	Index int
}

func newRelay(_ context.Context, s seat) (actor.Actor[int, struct{}], error) {
	r := s.Ring.Value()
	next := (s.Index + 1) % len(r.members)
	return actor.Func[int, struct{}](func(ctx context.Context, left int) (none struct{}, _ error) {
		if left == 0 {
			r.done <- none
			return none, nil
		}
		return none, r.members[next].Tell(ctx, left-1)
	}), nil
}

func ringRow(name string, l lodging, size int) row {
	const hops = 1000
	return row{
		group: "Actor", name: name + ", " + l.String(), ops: hops,
		ours: l.contender(func(home actor.Option) (func(), func()) {
			r := &ring[*actor.Ref[int, struct{}]]{make([]*actor.Ref[int, struct{}], size), make(chan struct{}, 1)}
			for i := range size {
				r.members[i] = must(actor.Spawn(background, newRelay, seat{transfer.Share(r), i}, home))
			}
			return func() { check(r.members[0].Tell(background, hops)); <-r.done }, stopping(r.members...)
		}),
		peers: []contender{{"Proto.Actor", func() (func(), func()) {
			r, root := &ring[*proto.PID]{make([]*proto.PID, size), make(chan struct{}, 1)}, protoSystem().Root
			for i := range size {
				r.members[i] = root.Spawn(proto.PropsFromFunc(func(c proto.Context) {
					if left, ok := c.Message().(int); ok && left == 0 {
						r.done <- struct{}{}
					} else if ok {
						c.Send(r.members[(i+1)%size], left-1)
					}
				}))
			}
			return func() { root.Send(r.members[0], hops); <-r.done }, protoStopping(r.members...)
		}}},
	}
}
