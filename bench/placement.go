package main

import (
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
)

// A placement is where Cloister's workers or actors run. It decides their peers: the
// Go libraries if unpinned, and if pinned, goroutines that are locked to threads.
type placement string

const (
	unpinned placement = "Unpinned"
	pinned   placement = "Pinned"
	// A group is for actors only.
	groupOfOne placement = "One-thread group"
	groupOfTwo placement = "Two-thread group"
)

// locked names the peer of the pinned rows.
const locked = "locked goroutines"

func (where placement) group(name string) string { return string(where) + " " + name }

func inBothPlacements(suite func(placement) []row) func() []row {
	return func() []row { return append(suite(unpinned), suite(pinned)...) }
}

// usualTargets are those of a row, with tasks of length d, that has none of its own.
func (where placement) usualTargets(d time.Duration) []target {
	if where == pinned && d >= 20*time.Microsecond {
		return []target{timesBest(1), cpuAtMost(1.25)}
	}
	return []target{timesBest(1)}
}

func (where placement) newPool(workers int, opts ...threadpool.Option) *threadpool.Pool {
	if where == unpinned {
		opts = append([]threadpool.Option{threadpool.WithoutPinning()}, opts...)
	}
	return must(threadpool.New(workers, opts...))
}

// withPool is a Cloister contender that has a pool of two workers.
func (where placement) withPool(prepare func(p *threadpool.Pool) (run func()), opts ...threadpool.Option) contender {
	return contender{"Cloister", func() (func(), func()) {
		p := where.newPool(2, opts...)
		return prepare(p), p.Close
	}}
}

// actorOption returns the option that places an actor, and a function to call once
// those actors have stopped.
func (where placement) actorOption() (home actor.Option, done func()) {
	switch where {
	case pinned:
		return nil, func() {}
	case unpinned:
		return actor.WithoutPinning(), func() {}
	}
	g := must(actor.NewGroup(map[placement]int{groupOfOne: 1, groupOfTwo: 2}[where]))
	return actor.WithGroup(g), func() { check(g.Close(background)) }
}

// withActors is a Cloister contender whose setup is given the option that places an actor.
func (where placement) withActors(prepare func(home actor.Option) (run, done func())) contender {
	return contender{"Cloister", func() (func(), func()) {
		home, closeHome := where.actorOption()
		run, done := prepare(home)
		return run, func() {
			if done != nil {
				done()
			}
			closeHome()
		}
	}}
}
