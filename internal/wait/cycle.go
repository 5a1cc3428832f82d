package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// ErrDeadlock ends a wait that is part of a cycle.
var ErrDeadlock = errors.New("actor: deadlock")

// CutShort reports whether err ended a wait under ctx in order to break a cycle.
func CutShort(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && errors.Is(err, ErrDeadlock)
}

// A Goal is a Condition that parties may be responsible for.
type Goal interface {
	Condition
	// Stuck reports whether the goal is out of reach, given which parties will never
	// move again. A goal that depends on something unknown is not.
	Stuck(stuck Probe) bool
}

// A Probe reports whether a party, which may be nil, is stuck.
type Probe func(*Party) bool

// A Rank orders waits by the harm in cutting them short. Of the waits in a
// cycle, the lowest ends with ErrDeadlock.
type Rank uint8

// The ranks, from least harm to most.
const (
	ForHelp  Rank = iota // the caller can do the work itself
	ForRoom              // the message can go in over the bound
	ForStop              // the stop goes on without the caller
	ForReply             // the caller gets an error
	ForPool              // a Map fails, or a pool stops without the caller
	ForChild             // the caller must outlast what it has started
)

// graph guards every Party's edge. Only waits that park take it.
//
// Invariant: no party is stuck. A set of parties becomes stuck through the wait that
// is added last, and that wait cuts others short until it is free. Whoever changes which
// parties a goal depends on calls Recheck.
var graph sync.Mutex

type edge struct {
	waiter  *Waiter
	goal    Goal
	rank    Rank
	verdict error // set when this wait is cut short
}

func (p *Party) beginWait(w *Waiter, g Goal, rank Rank) {
	graph.Lock()
	defer graph.Unlock()
	p.edge = &edge{waiter: w, goal: g, rank: rank}
	p.untie()
}

// Recheck breaks any cycle through p that has closed without a new wait.
func (p *Party) Recheck() {
	graph.Lock()
	defer graph.Unlock()
	if p.edge != nil {
		p.untie()
	}
}

// untie cuts waits short until p is free. The caller holds graph.
func (p *Party) untie() {
	for knot := p.knot(); knot != nil; knot = p.knot() {
		victim := slices.MinFunc(knot.parties, func(a, b *Party) int { return cmp.Compare(a.edge.rank, b.edge.rank) })
		victim.edge.verdict = fmt.Errorf("%w: %s each wait for the next; have one of them not wait, with Tell or future.Then",
			ErrDeadlock, knot.cycleFrom(victim))
		victim.edge.waiter.Wake()
	}
}

func (p *Party) blocked() bool {
	if p == nil || p.edge == nil || p.edge.verdict != nil {
		return false
	}
	// Room that is there now can be taken by another sender, which would close the
	// cycle without adding an edge. So a wait for room counts until it ends.
	return p.edge.rank == ForRoom || !p.edge.goal.Ready()
}

// A knot is parties that are stuck on one another.
type knot struct {
	parties []*Party          // in the order met
	next    map[*Party]*Party // one that each is stuck on
	free    map[*Party]bool
}

// knot returns the parties that p is stuck among, p first, or nil. The search takes a
// party that it is still examining to be stuck, so it starts again whenever that
// proves wrong.
func (p *Party) knot() *knot {
	if p.edge.verdict != nil || !p.edge.goal.Stuck((*Party).blocked) {
		return nil // nearly always, whoever it waits for is running
	}
	k := &knot{free: map[*Party]bool{}}
	for {
		known := len(k.free)
		k.parties, k.next = nil, map[*Party]*Party{}
		if !k.stuck(p) {
			return nil
		}
		if len(k.free) == known {
			return k
		}
	}
}

func (k *knot) stuck(p *Party) bool {
	if k.free[p] {
		return false
	}
	if _, met := k.next[p]; met {
		return true
	}
	k.next[p] = p
	k.parties = append(k.parties, p)
	stuck := p.blocked() && p.edge.goal.Stuck(func(q *Party) bool {
		stuck := k.stuck(q)
		if stuck {
			k.next[p] = q
		}
		return stuck
	})
	if !stuck {
		k.free[p] = true
	}
	return stuck
}

func (k *knot) cycleFrom(p *Party) string {
	var names []string
	for seen := map[*Party]bool{}; !seen[p]; p = k.next[p] {
		seen[p] = true
		names = append(names, p.Owner.String())
	}
	return strings.Join(append(names, p.Owner.String()), " -> ")
}

func (p *Party) endWait() error {
	graph.Lock()
	defer graph.Unlock()
	verdict := p.edge.verdict
	p.edge = nil
	return verdict
}
