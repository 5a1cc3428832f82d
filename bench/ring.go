package main

import (
	"context"
	"runtime"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/transfer"
)

// A ring is actors that each pass a count, less one, to the next. Whoever gets 0
// says so. Unlike Savina's it outlives a run, so starting its threads is not timed.
type ring[A any] struct {
	members []A
	done    chan struct{}
}

// maxTokens is how many counts a ring can carry at once.
const maxTokens = 64

func newRing[A any](size int) *ring[A] {
	return &ring[A]{make([]A, size), make(chan struct{}, maxTokens)}
}

// pass is the turn of member i, which has received left.
func (r *ring[A]) pass(i, left int, send func(to A, left int)) {
	if left == 0 {
		r.done <- struct{}{}
	} else {
		send(r.members[(i+1)%len(r.members)], left-1)
	}
}

type relay = *actor.Ref[int, struct{}]

type ringMember struct {
	Ring  transfer.Shared[*ring[relay]]
	Index int
}

func newRingMember(_ context.Context, m ringMember) (actor.Actor[int, struct{}], error) {
	return m, nil
}

func (m ringMember) Receive(ctx context.Context, left int) (struct{}, error) {
	m.Ring.Value().pass(m.Index, left, func(to relay, left int) { check(to.Tell(ctx, left)) })
	return struct{}{}, nil
}

// cloisterRing returns a function that sends tokens around a ring, so many hops each.
func cloisterRing(home actor.Option, size int) (circulate func(tokens, hops int), stop func()) {
	r := newRing[relay](size)
	for i := range size {
		r.members[i] = must(actor.Spawn(background, newRingMember, ringMember{transfer.Share(r), i}, home))
	}
	return func(tokens, hops int) {
		for range tokens {
			check(r.members[0].Tell(background, hops))
		}
		for range tokens {
			<-r.done
		}
	}, stopping(r.members...)
}

func ringRow(where placement, size int) row {
	hops := max(500, 2*size)
	ours := where.withActors(func(home actor.Option) (func(), func()) {
		circulate, stop := cloisterRing(home, size)
		return func() { circulate(1, hops) }, stop
	})
	lockedPeer := contender{locked, func() (func(), func()) {
		r := newRing[chan int](size)
		for i := range size {
			r.members[i] = make(chan int, 1)
			go func() {
				runtime.LockOSThread()
				for left := range r.members[i] {
					r.pass(i, left, func(to chan int, left int) { to <- left })
				}
			}()
		}
		return func() { r.members[0] <- hops; <-r.done }, func() {
			for _, ch := range r.members {
				close(ch)
			}
		}
	}}
	protoPeer := contender{"Proto.Actor", func() (func(), func()) {
		r, root := newRing[*proto.PID](size), protoSystem().Root
		for i := range size {
			r.members[i] = root.Spawn(proto.PropsFromFunc(func(c proto.Context) {
				if left, ok := c.Message().(int); ok {
					r.pass(i, left, func(to *proto.PID, left int) { c.Send(to, left) })
				}
			}))
		}
		return func() { root.Send(r.members[0], hops); <-r.done }, protoStopping(r.members...)
	}}
	return actorRow(where, "ring of "+count(size)+", per hop", hops, ours, lockedPeer, protoPeer)
}
